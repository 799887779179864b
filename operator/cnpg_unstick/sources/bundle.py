"""One Cluster's objects, still as JSON. Live reads and saved files both fill one, so they cannot disagree."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from cnpg_unstick.cnpg.pod_parts import stale_parts
from cnpg_unstick.cnpg.recipe import parse_custom_conf
from cnpg_unstick.diagnosis.operator_health import operator_outage
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.policy import PREFIX, Policy, parse_policy
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.related import Admission, Operator
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import History, Snapshot, Subject
from cnpg_unstick.model.text import excerpt, listed
from cnpg_unstick.model.verdict import Step
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.sources import related
from cnpg_unstick.sources.cluster import read_cluster
from cnpg_unstick.sources.fields import BadObjectError, fields_of
from cnpg_unstick.sources.pg_status import read_pg_status
from cnpg_unstick.sources.pod import read_pod
from cnpg_unstick.sources.record import LaterRecordError, read_record
from cnpg_unstick.sources.related import is_controlled_by
from cnpg_unstick.sources.table import SOURCES


@dataclass(kw_only=True)
class Bundle:
    body: Json  # the Cluster
    objects: dict[Subject, list[Json]] = field(default_factory=dict)
    gaps: dict[Subject, str] = field(default_factory=dict)
    # Live reads that were tried and gave nothing, by pod or Subject. A right that is withheld is only a gap.
    failures: dict[str, str] = field(default_factory=dict)
    answers: dict[str, Json | str] = field(default_factory=dict)  # of /pg/status by pod; text is an error
    files: dict[str, str] = field(default_factory=dict)  # custom.conf by pod
    admission: dict[str, Admission] = field(default_factory=dict)
    rehearsals: dict[Step, Admission] = field(default_factory=dict)
    logged_refusal: str | None = None
    kubernetes: tuple[int, int] | None = None
    progress_at: datetime | None = None  # what a second reading showed
    now_is_inferred: bool = False  # from the newest time in some files, which may have been saved much later
    operator_seen_at: datetime | None = None  # if its Lease was saved apart from the Cluster
    nodes: tuple[Node, ...] | None = None  # its Nodes, if they were read once for many Clusters
    namespace_budgets: list[Json] | None = None  # not only its own: any may cover its pods
    # Worked out before redaction took the pods' environment away.
    stale_parts: dict[str, tuple[Part, ...] | None] = field(default_factory=dict)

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

    def put(self, subject: Subject, found: list[Json] | str) -> None:
        """Text says why it could not be read."""
        if isinstance(found, str):
            self.objects.pop(subject, None)
            self.gaps[subject] = found
        else:
            self.objects[subject] = found
            self.gaps.pop(subject, None)

    def snapshot(self, now: datetime, history: History | None = None) -> Snapshot:
        cluster, gaps = self.cluster, dict(self.gaps)
        namespace = self._metadata(Subject.NAMESPACE)
        record, is_corrupt = self._record(gaps)
        parsed: Json = {
            source.field: source.parse(bodies, self)
            for subject, bodies in self.objects.items()
            if (source := SOURCES[subject]).field
        }
        return Snapshot(
            now=now,
            cluster=cluster,
            instances=tuple(
                _with_answers(p, self.answers.get(p.name), self.files.get(p.name)) for p in self.pods
            ),
            policy=parse_policy(cluster.annotations, namespace[0] if namespace else {}, waivable=WAIVABLE),
            history=history,
            gaps=gaps,
            operator=self._operator(gaps, now),
            record=record,
            record_is_corrupt=is_corrupt,
            fleet_policy=self._fleet_policy(),
            namespace_labels=namespace[1] if namespace else None,
            namespace_deleting=any(
                "deletionTimestamp" in fields_of("Namespace", body)["metadata"]
                for body in self.objects.get(Subject.NAMESPACE, ())
            ),
            admission=dict(self.admission),
            rehearsals=dict(self.rehearsals),
            logged_refusal=self.logged_refusal,
            kubernetes=self.kubernetes,
            progress_at=self.progress_at,
            **parsed,
        )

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
        """UIDs by kind and name: a pod and its claim share a name. That of a pod that is gone is unknown."""
        known = {
            (str(SOURCES[subject].kind), name): uid
            for subject in (Subject.PODS, Subject.JOBS, Subject.PVCS)
            for name, uid in self.uids(subject).items()
        }
        claims = {("PersistentVolumeClaim", name): "" for name in self.cluster.resizing_claims}
        pods = {("Pod", name): "" for name in self.cluster.instance_names}
        return claims | pods | known | {("Cluster", self.cluster.name): self.cluster.uid}

    def _metadata(self, subject: Subject) -> tuple[dict[str, str], dict[str, str]] | None:
        """A Namespace's annotations and labels."""
        for body in self.objects.get(subject, ()):
            metadata = fields_of("Namespace", body)["metadata"]
            return metadata.mapping("annotations"), metadata.mapping("labels")
        return None

    def _fleet_policy(self) -> Policy | None:
        namespace = self._metadata(Subject.OWN_NAMESPACE)
        if namespace is None or not any(key.lower().startswith(PREFIX) for key in namespace[0]):
            return None
        return parse_policy({}, namespace[0], waivable=WAIVABLE)

    def _record(self, gaps: dict[Subject, str]) -> tuple[Record | None, bool]:
        """And whether one is there that is corrupt."""
        try:
            return next(map(read_record, self.objects.get(Subject.RECORD, ())), None), False
        except BadObjectError as error:
            gaps[Subject.RECORD] = str(error)
            return None, not isinstance(error, LaterRecordError)

    def _operator(self, gaps: dict[Subject, str], now: datetime) -> Operator | None:
        if Subject.OPERATOR not in self.objects:
            return None
        in_charge = self.operators
        if len(in_charge) == 1:
            return _by_its_own_time(in_charge[0], self.operator_seen_at, now)
        candidates = listed(f"{operator.namespace}/{operator.name}" for operator in in_charge)
        problem = (
            f"{candidates} could each be in charge"
            if in_charge
            else "no Deployment of it watches this namespace"
        )
        gaps[Subject.OPERATOR] = f"{problem}; name its namespace with --operator-namespace"
        return None


def _by_its_own_time(operator: Operator, seen_at: datetime | None, now: datetime) -> Operator:
    """A Lease that was held when it was saved has not lapsed just because other files are newer."""
    if seen_at and operator.lease_expires_at and not operator_outage(operator, seen_at):
        return replace(operator, lease_expires_at=max(operator.lease_expires_at, now))
    return operator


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
    deployments = [body for body in objects if body.get("kind") == "Deployment"]
    return related.read_operators(deployments, (body for body in objects if body.get("kind") == "Lease"))
