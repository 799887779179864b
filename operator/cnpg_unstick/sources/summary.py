"""A few facts about a Cluster or pod: enough to tell that it needs no reconcile, and little to keep."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import RESTARTED_AT, operator_outage, plugin_without_pods
from cnpg_unstick.cnpg.parameters import ill_formed
from cnpg_unstick.cnpg.unrecoverable import MARK
from cnpg_unstick.diagnosis.checks import reconciling
from cnpg_unstick.diagnosis.reported import Risk, risks_in
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.policy import PREFIX, parse_policy
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.scheduling import Placement
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.repair.guards.table import WAIVABLE
from cnpg_unstick.sources.cluster import read_cluster
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.pod import bootstrap_image, status_scheme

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
    fingerprint: int  # changes when something that bears on a verdict does, and not when we report
    calm: bool
    model: Cluster | None = None  # for the checks. None: the object is not valid
    still_reported: bool = False  # our conditions say more than that an earlier stall is over
    stalled_for: str = ""  # the reason of our condition, while that is True
    risks: tuple[Risk, ...] = ()  # that our condition names
    instances: int = 0
    ready_since: datetime | None = None
    wanted: int = 0  # what each pod's `made_from` should be
    updates_in_place: bool = False
    primary: str = ""
    healthy_names: tuple[str, ...] = ()
    should_take_writes: bool = False
    standbys_for_a_commit: int = 0
    is_replica: bool = False
    plugins: tuple[str, ...] = ()
    object_stores: tuple[str, ...] = ()
    pvc_sizes: tuple[tuple[str, str | None], ...] = ()  # that the operator grows PVCs to, by their suffix
    settings: int = 0  # changes with `spec.postgresql`


@dataclass(frozen=True, slots=True)
class PodSummary:
    fingerprint: int
    up: bool
    made_from: int = 0
    bootstrap_image: str | None = None
    node: str = ""
    address: str = ""
    status_scheme: str = "https"
    marked: bool = False  # as unrecoverable


def summarize_cluster(body: Mapping[str, Any]) -> ClusterSummary:
    try:
        return _summarize(fields_of("Cluster", body))
    except BadObjectError:  # its reconcile will name the fault
        return ClusterSummary(hash(repr(body)), calm=False)


def _summarize(cluster: Fields) -> ClusterSummary:
    metadata, spec, status = cluster["metadata"], cluster["spec"], cluster["status"]
    model = read_cluster(cluster.data)
    annotations, sync = model.annotations, model.postgres.synchronous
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
        instances=model.instances,
        ready_since=status.condition("Ready").time("lastTransitionTime"),
        wanted=hash((status.text("image"), annotations.get(RESTARTED_AT))),
        updates_in_place=model.updates_in_place,
        primary=model.current_primary,
        healthy_names=model.healthy_names,
        should_take_writes=bool(model.current_primary) and not (model.is_hibernating or model.deleting),
        standbys_for_a_commit=sync.number if sync and sync.required and not model.is_replica else 0,
        is_replica=model.is_replica,
        plugins=model.needed_plugins,
        object_stores=model.object_stores,
        pvc_sizes=tuple((s.suffix, s.size if model.resizes_in_use else None) for s in model.storage),
        settings=hash(repr(spec.data.get("postgresql"))),
    )


def _is_calm(cluster: Cluster) -> bool:
    """The Cluster object alone shows neither work under way nor any trouble."""
    has_work = (
        cluster.phase != phases.HEALTHY
        or cluster.ready_instances != cluster.instances
        or cluster.current_primary != cluster.target_primary
        or cluster.resizing_claims
        or any(cluster.annotations.get(key, "") not in ("", "[]", "off", "enabled") for key in _OWNERS_WAITS)
    )
    return not (
        has_work
        or reconciling(Snapshot(now=_ANY_TIME, cluster=cluster)).fails
        or any(cluster.condition_is(kind, "False") for kind in _TRUE_WHEN_WELL)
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
        marked = MARK in metadata["annotations"]
        states = [container.data.get("state") for container in status.each("containerStatuses")]
        return PodSummary(
            fingerprint=hash(
                repr(
                    (
                        metadata.text("uid"),
                        metadata.mapping("labels"),
                        up,
                        status.text("phase"),
                        states,
                        marked,
                    )
                )
            ),
            up=up,
            made_from=hash((postgres.text("image"), metadata["annotations"].data.get(RESTARTED_AT))),
            bootstrap_image=bootstrap and sys.intern(bootstrap),
            node=sys.intern(spec.text("nodeName")),
            address=status.text("podIP"),
            status_scheme=status_scheme(postgres),
            marked=marked,
        )
    except BadObjectError:
        return PodSummary(hash(repr(body)), up=False)


def owner_key(pod: Mapping[str, Any]) -> str:
    metadata = pod["metadata"]
    return f"{metadata['namespace']}/{metadata.get('labels', {}).get('cnpg.io/cluster', '')}"


def is_quiet(
    cluster: ClusterSummary, pods: Iterable[PodSummary], operator: Operator | None, now: datetime
) -> bool:
    """Nothing is left to do, and the operator would do it if there were."""
    return is_at_rest(cluster, pods, operator) and not (operator and operator_outage(operator, now))


def is_at_rest(cluster: ClusterSummary, pods: Iterable[PodSummary], operator: Operator | None) -> bool:
    """A healthy phase, ready pods that are all up to date, and plugins that run."""
    pods = list(pods)
    if not cluster.calm or not all(
        pod.up and not pod.marked and pod.made_from == cluster.wanted for pod in pods
    ):
        return False
    if operator and plugin_without_pods(operator, cluster.plugins):
        return False
    images = {pod.bootstrap_image for pod in pods} | ({operator.bootstrap_image} if operator else set())
    return cluster.updates_in_place or len(images) <= 1


def operator_for(namespace: str, operators: Iterable[Operator]) -> Operator | None:
    in_charge = [operator for operator in operators if operator.watches(namespace)]
    return in_charge[0] if len(in_charge) == 1 else None
