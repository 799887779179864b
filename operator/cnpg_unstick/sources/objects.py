"""One Cluster's objects as JSON, and what a source must know of them to find its own."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from cnpg_unstick.cnpg.pod_parts import stale_parts
from cnpg_unstick.cnpg.recipe import parse_custom_conf
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources import related
from cnpg_unstick.sources.cluster import read_cluster
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.pg_status import read_pg_status
from cnpg_unstick.sources.pod import read_pod
from cnpg_unstick.sources.related import is_controlled_by

_KINDS_WITH_EVENTS = {Subject.PODS: "Pod", Subject.JOBS: "Job", Subject.PVCS: "PersistentVolumeClaim"}


class PartlyReadError(Exception):
    """A gap, beside what was found all the same. `failed`: it is more than a right that is withheld."""

    def __init__(self, cause: str, found: Sequence[Json] = (), *, failed: bool = False) -> None:
        super().__init__(cause)
        self.found, self.failed = list(found), failed


@dataclass(kw_only=True)
class Objects:
    body: Json  # the Cluster
    objects: dict[Subject, list[Json]] = field(default_factory=dict)
    gaps: dict[Subject, str] = field(default_factory=dict)
    # Live reads that were tried and gave nothing, by pod or Subject. A right that is withheld is only a gap.
    failures: dict[str, str] = field(default_factory=dict)
    answers: dict[str, Json | str] = field(default_factory=dict)  # of /pg/status by pod; text is an error
    files: dict[str, str] = field(default_factory=dict)  # custom.conf by pod
    kubernetes: tuple[int, int] | None = None
    nodes: tuple[Node, ...] | None = None  # its Nodes, if they were read once for many Clusters
    every_node: Sequence[tuple[Node, Json]] = ()  # as a shared list gave them
    # Worked out before redaction took the pods' environment away.
    stale_parts: dict[str, tuple[Part, ...] | None] = field(default_factory=dict)
    # By the monotonic clock: a reading made for another Cluster will do if it began after this.
    share_since: float = inf
    shared_at: dict[tuple[Need, Hashable], float] = field(default_factory=dict)  # when each one used began

    @cached_property
    def cluster(self) -> Cluster:
        return read_cluster(self.body)

    @cached_property
    def pods(self) -> list[Instance]:
        """Without their answers. Jobs and poolers have pods with the Cluster's label too."""
        instances = (b for b in self.owned(Subject.PODS) if _is_instance(b, self.cluster.uid))
        pods = sorted(map(read_pod, instances), key=lambda pod: (len(pod.name), pod.name))
        stale = stale_parts(self.cluster, pods) | self.stale_parts
        return [_with_stale_parts(pod, stale[pod.name]) for pod in pods]

    @property
    def instances(self) -> tuple[Instance, ...]:
        """The pods with their answers."""
        return tuple(_with_answers(p, self.answers.get(p.name), self.files.get(p.name)) for p in self.pods)

    def put(self, subject: Subject, found: list[Json] | str) -> None:
        """Text says why it could not be read."""
        if isinstance(found, str):
            self.objects.pop(subject, None)
            self.gaps[subject] = found
        else:
            self.objects[subject] = found
            self.gaps.pop(subject, None)

    @property
    def operators(self) -> list[Operator]:
        """Those that watch its namespace."""
        found = operators_in(self.objects.get(Subject.OPERATOR, []))
        return [operator for operator in found if operator.watches(self.cluster.namespace)]

    def owned(self, subject: Subject) -> list[Json]:
        return [b for b in self.objects.get(subject, ()) if is_controlled_by(b, self.cluster.name)]

    def uids(self, *subjects: Subject) -> dict[str, str]:
        """Of the Cluster and of its objects of these kinds, by name."""
        owned = (
            fields_of("object", body)["metadata"] for each in subjects for body in self.objects.get(each, ())
        )
        return {self.cluster.name: self.cluster.uid} | {each.text("name"): each.text("uid") for each in owned}

    def subjects_of_events(self) -> dict[tuple[str, str], str]:
        """UIDs by kind and name: a pod and its PVC share a name. That of a pod that is gone is unknown."""
        known = {
            (kind, name): uid
            for subject, kind in _KINDS_WITH_EVENTS.items()
            for name, uid in self.uids(subject).items()
        }
        pvcs = {("PersistentVolumeClaim", name): "" for name in self.cluster.resizing_pvcs}
        pods = {("Pod", name): "" for name in self.cluster.instance_names}
        return pvcs | pods | known | {("Cluster", self.cluster.name): self.cluster.uid}


def _is_instance(pod: Json, cluster_uid: str) -> bool:
    metadata = fields_of("Pod", pod)["metadata"]
    owners = {owner.text("uid") for owner in metadata.each("ownerReferences")}
    is_ours = not owners or not cluster_uid or cluster_uid in owners
    return is_ours and metadata["labels"].text("cnpg.io/podRole") == "instance"


def _with_stale_parts(pod: Instance, parts: tuple[Part, ...] | None) -> Instance:
    return pod if parts == () else replace(pod, template=replace(pod.template, stale_parts=parts))


def _with_answers(pod: Instance, answer: Json | str | None, file: str | None) -> Instance:
    settings = None if file is None else parse_custom_conf(file)
    if not isinstance(answer, dict):
        return replace(pod, status_error=answer and excerpt(answer, 300), settings=settings)
    try:
        return replace(pod, status=read_pg_status(answer), settings=settings)
    except BadObjectError as error:
        return replace(pod, status_error=f"the answer makes no sense: {error}")


def operators_in(objects: list[Json]) -> list[Operator]:
    deployments, leases, pods = (
        [b for b in objects if b.get("kind") == kind] for kind in ("Deployment", "Lease", "Pod")
    )
    return related.read_operators(deployments, leases, pods)
