"""Prometheus metrics. Those of Clusters are read off the current state, so a series goes when its Cluster does."""

from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cnpg_unstick import __version__
from cnpg_unstick.cnpg.operator import manager_version
from cnpg_unstick.cnpg.releases import Version
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.model.backups import RecoveryWindow
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.step import REPAIR_ACTIONS
from cnpg_unstick.model.verdict import Impact, Kind, State
from cnpg_unstick.repair.remedies.supervised import switchover_due

_OF_CLUSTER = ["namespace", "cluster"]
_OUTCOMES = ("started", "refused", "completed", "failed")


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterMetrics:
    state: State
    reason: str = ""
    impact: Impact | None = None
    since: datetime | None = None
    repairing: str | None = None
    lost_nodes: tuple[str, ...] = ()
    refusing: tuple[str, ...] = ()
    managers: tuple[Version | None, ...] = ()
    switchover_due: datetime | None = None
    troubles: tuple[tuple[Kind, str], ...] = ()  # the stalls and waits, with their reasons
    risks: tuple[str, ...] = ()
    was_never_up: bool = False


def summarize(outcome: Outcome) -> ClusterMetrics:
    verdict = outcome.decision.verdict
    return ClusterMetrics(
        state=verdict.state,
        reason=verdict.reason or "",
        impact=verdict.impact,
        since=verdict.since,
        repairing=verdict.repairing,
        lost_nodes=verdict.lost_nodes,
        refusing=tuple(objection.guard for objection in verdict.blocked_by),
        managers=tuple(map(manager_version, outcome.snapshot.instances)),
        switchover_due=switchover_due(outcome.snapshot, verdict),
        troubles=tuple((each.kind, each.reason) for each in verdict.findings if each.kind is not Kind.RISK),
        was_never_up=not outcome.snapshot.cluster.current_primary,
    )


@dataclass(frozen=True, kw_only=True)
class Gauges(Collector):
    clusters: Callable[[], Iterable[tuple[str, ClusterMetrics]]]
    leading: Callable[[], bool]
    watch_ages: Callable[[], Mapping[str, float]]
    queue_depth: Callable[[], int]
    operators_up: Callable[[], Mapping[str, bool]] = dict  # by namespace
    recovery_windows: Callable[[], Mapping[str, RecoveryWindow]] = dict

    def collect(self) -> Iterator[Metric]:
        leading = self.leading()
        yield GaugeMetricFamily("cnpg_unstick_leader", "Whether this replica leads", value=leading)
        yield GaugeMetricFamily(
            "cnpg_unstick_queue_depth", "Clusters waiting for a look", value=self.queue_depth()
        )
        ages = GaugeMetricFamily(
            "cnpg_unstick_watch_age_seconds", "Since a watch was last opened", labels=["resource"]
        )
        for resource, age in self.watch_ages().items():
            ages.add_metric([resource], age)
        yield ages
        operators = GaugeMetricFamily(
            "cnpg_unstick_operator_up", "Whether CloudNativePG's operator is at work", labels=["namespace"]
        )
        for namespace, is_up in self.operators_up().items():
            operators.add_metric([namespace], is_up)
        yield operators
        clusters = list(self.clusters()) if leading else []
        yield from _of_clusters(clusters)
        yield from _of_findings(clusters)
        last_backup = _family("cnpg_unstick_last_backup_timestamp_seconds", "When the last base backup ended")
        for key, window in self.recovery_windows().items() if leading else ():
            last_backup.add_metric(key.split("/"), window.last_backup.timestamp())
        yield last_backup


def _family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, meaning, labels=[*_OF_CLUSTER, *labels])


def _of_clusters(clusters: Iterable[tuple[str, ClusterMetrics]]) -> Iterable[Metric]:
    state = _family("cnpg_unstick_cluster_state", "1 for a Cluster's state and reason", "state", "reason")
    impact = _family("cnpg_unstick_cluster_impact", "1 for what the trouble means to clients", "impact")
    since = _family("cnpg_unstick_cluster_state_since_timestamp_seconds", "When that state began")
    instances = _family("cnpg_unstick_cluster_instances", "Instances by manager version", "manager_version")
    lost = _family("cnpg_unstick_node_lost", "1 for each lost node that holds a Cluster up", "node")
    repair = _family("cnpg_unstick_repair_state", "1 for the reason of the Repairing condition", "reason")
    refusing = _family(
        "cnpg_unstick_guard_refusing", "1 for each guard that refuses a step of the plan", "guard"
    )
    due = _family("cnpg_unstick_switchover_due_timestamp_seconds", "By when a held switchover should be made")
    for key, summary in clusters:
        cluster = key.split("/")
        state.add_metric([*cluster, summary.state, summary.reason], 1)
        if summary.impact and (summary.state, summary.impact) != (State.HEALTHY, Impact.NONE):
            impact.add_metric([*cluster, summary.impact], 1)
        if summary.since:
            since.add_metric(cluster, summary.since.timestamp())
        if summary.switchover_due:
            due.add_metric(cluster, summary.switchover_due.timestamp())
        for version, count in Tally(summary.managers).items():
            instances.add_metric([*cluster, str(version or "unknown")], count)
        for node in summary.lost_nodes:
            lost.add_metric([*cluster, node], 1)
        if summary.repairing:
            repair.add_metric([*cluster, summary.repairing], 1)
        for guard in summary.refusing:
            refusing.add_metric([*cluster, guard], 1)
    return state, impact, since, instances, lost, repair, refusing, due


def _of_findings(clusters: Iterable[tuple[str, ClusterMetrics]]) -> Iterable[Metric]:
    finding = _family(
        "cnpg_unstick_finding", "1 for each reason that is found in a Cluster", "kind", "reason"
    )
    never_up = _family("cnpg_unstick_cluster_never_up", "1 for a Cluster that has had no primary yet")
    for key, summary in clusters:
        cluster = key.split("/")
        for labels in dict.fromkeys((*summary.troubles, *((Kind.RISK, reason) for reason in summary.risks))):
            finding.add_metric([*cluster, *labels], 1)
        if summary.was_never_up:
            never_up.add_metric(cluster, 1)
    return finding, never_up


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("cnpg_unstick_build_info", "1 for this version", ["version"], registry=registry).labels(
            __version__
        ).set(1)
        self._requests = Counter(
            "cnpg_unstick_api_requests_total",
            "Requests by status; 0 is no answer",
            ["method", "code"],
            registry=registry,
        )
        self._steps = Counter(
            "cnpg_unstick_steps_total", "Repair steps", ["action", "outcome"], registry=registry
        )
        self._durations = Histogram(
            "cnpg_unstick_step_duration_seconds",
            "From taking a step to seeing it done",
            ["action"],
            buckets=(5, 10, 15, 20, 30, 45, 60, 120, 300, 600),
            registry=registry,
        )
        for action in REPAIR_ACTIONS:  # from zero, or `increase` would miss each first step
            self._durations.labels(action)
            for outcome in _OUTCOMES:
                self._steps.labels(action, outcome)

    def count_request(self, method: str, status: int) -> None:
        self._requests.labels(method, status).inc()

    def count_abandoned(self, record: Record) -> None:
        if record.in_flight:
            self._steps.labels(record.in_flight.step.action, "failed").inc()

    def count_steps(self, outcome: Outcome) -> None:
        before, after = outcome.snapshot.record, outcome.record
        if step := outcome.decision.step:
            self._steps.labels(step.action, "started" if outcome.taken else "refused").inc()
        if not (before and after and before.in_flight):
            return
        action = before.in_flight.step.action
        if after.stage is Stage.FAILED and before.stage is not Stage.FAILED:
            self._steps.labels(action, "failed").inc()
        for claimed in after.steps:
            if claimed.at == before.in_flight.at and claimed.done_at:
                self._steps.labels(action, "completed").inc()
                self._durations.labels(action).observe((claimed.done_at - claimed.at).total_seconds())
