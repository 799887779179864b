"""A few facts about a Cluster or pod: enough to tell that it needs no reconcile, and little to keep."""

import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.filling import made_a_second_database
from cnpg_unstick.cnpg.operator import RESTARTED_AT, operator_outage, plugin_without_pods
from cnpg_unstick.cnpg.parameters import ill_formed
from cnpg_unstick.cnpg.unrecoverable import MARK
from cnpg_unstick.diagnosis.checks import reconciling
from cnpg_unstick.diagnosis.reported import Risk, risks_in
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.instance import Filler, Instance, PgStatus
from cnpg_unstick.model.policy import PREFIX, parse_policy
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.scheduling import Placement
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.sources.cluster import read_cluster
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.pod import bootstrap_image, metrics_scheme, read_filler, status_scheme

STALLED = PREFIX + "Stalled"
REPAIRING = PREFIX + "Repairing"
AT_RISK = PREFIX + "AtRisk"

_OWNERS_WAITS = ("cnpg.io/reconciliationLoop", "cnpg.io/fencedInstances", "cnpg.io/hibernation")
_TRUE_WHEN_WELL = ("Ready", "ContinuousArchiving", "ConsistentSystemID")
_ANY_TIME = datetime.min.replace(tzinfo=UTC)  # only the operator's Lease and the logs are held against it
_NOTHING: Mapping[str, Any] = {}
_ANYWHERE = Placement()


@dataclass(frozen=True, slots=True)
class ClusterSummary:
    model: Cluster  # for the checks. Blank if the object is not valid
    fingerprint: int  # changes when something that bears on a verdict does, and not when we report
    calm: bool = False
    still_reported: bool = False  # our conditions say more than that an earlier stall is over
    stalled_for: str = ""  # the reason of our condition, while that is True
    risks: tuple[Risk, ...] = ()  # that our condition names
    wanted: int = 0  # what each pod's `made_from` should be
    settings: int = 0  # changes with `spec.postgresql`
    seen_at: float = field(default_factory=time.monotonic, compare=False)


@dataclass(frozen=True, slots=True)
class PodSummary:
    fingerprint: int
    up: bool
    made_from: int = 0
    bootstrap_image: str | None = None
    node: str = ""
    address: str = ""
    status_scheme: str = "https"
    metrics_scheme: str = "http"
    marked: bool = False  # as unrecoverable
    filler: Filler | None = None
    seen_at: float = field(default_factory=time.monotonic, compare=False)


@dataclass(frozen=True, slots=True)
class Member:
    """Of a fleet."""

    summary: ClusterSummary
    pods: Mapping[str, PodSummary]

    @property
    def cluster(self) -> Cluster:
        return self.summary.model

    @property
    def ready_since(self) -> datetime | None:
        ready = self.cluster.conditions.get("Ready")
        return ready.changed_at if ready else None

    @property
    def pods_to_poll(self) -> list[str]:
        """A primary reports on all its standbys. That of a replica cluster reports on none."""
        return [name for name in self.pods if self.cluster.is_replica or name == self.cluster.current_primary]

    def instance(self, name: str, status: PgStatus | None = None) -> Instance:
        pod = self.pods[name]
        return Instance(
            name=name,
            ready=pod.up,
            address=pod.address,
            status_scheme=pod.status_scheme,
            metrics_scheme=pod.metrics_scheme,
            status=status,
        )

    def is_at_rest(self, operator: Operator | None) -> bool:
        """A healthy phase, ready pods that are all up to date, and plugins that run."""
        pods, wanted = self.pods.values(), self.summary.wanted
        if not (
            self.summary.calm and all(pod.up and not pod.marked and pod.made_from == wanted for pod in pods)
        ):
            return False
        if any(
            pod.filler and made_a_second_database(pod.filler, self.cluster.backup.initdb_at) for pod in pods
        ):
            return False
        if operator and plugin_without_pods(operator, self.cluster.needed_plugins):
            return False
        images = {pod.bootstrap_image for pod in pods} | ({operator.bootstrap_image} if operator else set())
        return self.cluster.updates_in_place or len(images) <= 1

    def is_quiet(self, operator: Operator | None, now: datetime) -> bool:
        """Every pod is there, nothing is left to do, and the operator would do it if there were."""
        is_whole = len(self.pods) == self.cluster.instances
        return is_whole and self.is_at_rest(operator) and not (operator and operator_outage(operator, now))


Members = Mapping[str, Member]


def summarize_cluster(body: Mapping[str, Any]) -> ClusterSummary:
    try:
        return _summarize(fields_of("Cluster", body))
    except BadObjectError:  # its reconcile will name the fault
        names = {key: body["metadata"][key] for key in ("namespace", "name")}
        blank = read_cluster({"metadata": names, "spec": {"instances": 0}})
        return ClusterSummary(blank, hash(repr(body)))


def _summarize(cluster: Fields) -> ClusterSummary:
    metadata, spec, status = cluster["metadata"], cluster["spec"], cluster["status"]
    model = read_cluster(cluster.data)
    annotations = model.annotations
    conditions = [(c.text("type"), c.text("status")) for c in status.each("conditions")]
    fingerprint = (
        [metadata.data.get(key) for key in ("uid", "generation", "deletionTimestamp")],
        annotations,
        {key: value for key, value in status.data.items() if key != "conditions"},
        [condition for condition in conditions if condition[0] not in (STALLED, REPAIRING, AT_RISK)],
    )
    return ClusterSummary(
        fingerprint=hash(repr(fingerprint)),
        calm=_is_calm(model) and not status.integer("jobCount"),
        model=_slim(model),
        still_reported=status.condition(STALLED).text("reason", "Resolved") != "Resolved",
        stalled_for=model.conditions[STALLED].reason if model.condition_is(STALLED, "True") else "",
        risks=risks_in(model.conditions.get(AT_RISK)),
        wanted=hash((status.text("image"), annotations.get(RESTARTED_AT))),
        settings=hash(repr(spec.data.get("postgresql"))),
    )


def _is_calm(cluster: Cluster) -> bool:
    """The Cluster object alone shows neither work under way nor any trouble."""
    has_work = (
        cluster.phase != phases.HEALTHY
        or cluster.ready_instances != cluster.instances
        or cluster.current_primary != cluster.target_primary
        or cluster.resizing_pvcs
        or any(cluster.annotations.get(key, "") not in ("", "[]", "off", "enabled") for key in _OWNERS_WAITS)
    )
    return not (
        has_work
        or reconciling(Snapshot(now=_ANY_TIME, cluster=cluster)).fails
        or any(cluster.condition_is(kind, "False") for kind in _TRUE_WHEN_WELL)
        or cluster.unheard
        or sum(cluster.reported_primary.values()) > 1
        or ill_formed(cluster.postgres.parameters)
        or has_bad_annotations(cluster.annotations)
    )


def _slim(cluster: Cluster) -> Cluster:
    """Without the large parts that no check reads. Most of a fleet's parameters are alike, and are kept once."""
    parameters = {sys.intern(name): sys.intern(value) for name, value in cluster.postgres.parameters.items()}
    return replace(
        cluster,
        postgres=replace(cluster.postgres, parameters=parameters),
        conditions={k: v for k, v in cluster.conditions.items() if not k.startswith(PREFIX)},
        resource_version="",
        annotations=_NOTHING,
        pod_fields=_NOTHING,
        resources=_NOTHING,
        placement=_ANYWHERE,
        topology=None,
    )


def has_bad_annotations(annotations: Mapping[str, str]) -> bool:
    ours = any(key.lower().startswith(PREFIX) for key in annotations)
    return ours and bool(parse_policy(annotations, {}, waivable=WAIVABLE).problems)


def summarize_pod(body: Mapping[str, Any]) -> PodSummary:
    pod = fields_of("Pod", body)
    try:
        metadata, spec, status = pod["metadata"], pod["spec"], pod["status"]
        up = status.condition("Ready").text("status") == "True" and "deletionTimestamp" not in metadata
        postgres = next((c for c in spec.each("containers") if c.text("name") == "postgres"), Fields({}, ""))
        bootstrap = bootstrap_image(spec)
        states = [container.data.get("state") for container in status.each("containerStatuses")]
        return PodSummary(
            fingerprint=hash(
                repr((metadata.text("uid"), metadata.mapping("labels"), status.text("phase"), states))
            ),
            up=up,
            made_from=hash((postgres.text("image"), metadata["annotations"].data.get(RESTARTED_AT))),
            bootstrap_image=bootstrap and sys.intern(bootstrap),
            node=sys.intern(spec.text("nodeName")),
            address=status.text("podIP"),
            status_scheme=status_scheme(postgres),
            metrics_scheme=metrics_scheme(postgres),
            filler=read_filler(spec, status),
            marked=MARK in metadata["annotations"],
        )
    except BadObjectError:
        return PodSummary(hash(repr(body)), up=False)


def owner_key(pod: Mapping[str, Any]) -> str:
    metadata = pod["metadata"]
    return f"{metadata['namespace']}/{metadata.get('labels', {}).get('cnpg.io/cluster', '')}"


def operator_for(namespace: str, operators: Iterable[Operator]) -> Operator | None:
    in_charge = [operator for operator in operators if operator.watches(namespace)]
    return in_charge[0] if len(in_charge) == 1 else None
