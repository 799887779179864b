"""Nothing is reconciling the Cluster: the operator is down, or a plugin is, or stops it."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import operator_outage, plugin_outage
from cnpg_unstick.cnpg.operator_log import HOOK_STOPPED, latest_line_on_hooks
from cnpg_unstick.cnpg.waits import log_for_hooks, missing_object_stores
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.evidence import operator_says, proven_by, quote_operator
from cnpg_unstick.model.advice import Advice, Command, Reads, advise
from cnpg_unstick.model.cluster import BARMAN_CLOUD
from cnpg_unstick.model.commands import look, on_operator, operator_logs
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, since_or_first_seen
from cnpg_unstick.model.log import LogLine
from cnpg_unstick.model.related import CrashLoop, Operator
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, Ref, State


@detector(without_pods=True)
def operator_unavailable(snapshot: Snapshot) -> Iterator[Finding]:
    operator = snapshot.operator
    if operator is None or not (outage := operator_outage(operator, snapshot.now)):
        return
    cause, since = outage
    loop = operator.crash_loop if operator.crash_loop and operator.crash_loop.holds_at(snapshot.now) else None
    yield Finding(
        reason=Reason.OPERATOR_UNAVAILABLE,
        subject=Ref("Deployment", operator.name),
        confidence=Confidence.PROVEN,
        onset=since_or_first_seen(since),
        message=f"The operator is not running: {cause}.",
        evidence=(
            *([f"The operator's log ends with: {loop.error}"] if loop and loop.error else ()),
            "Meanwhile there is no failover for any of its Clusters, a deleted pod does not come back, and the "
            "phase is stale.",
        ),
        advice=_bring_it_back(operator, loop),
        meanwhile=State.UNKNOWN,
    )


def _bring_it_back(operator: Operator, loop: CrashLoop | None) -> Advice:
    if loop is None:
        return advise(
            "Delete no pod. Find out why the operator does not run.",
            on_operator(operator, Reads(), "describe"),
        )
    why = (
        "Its ClusterRole is probably of an earlier release than its image. Apply the whole manifest or chart of that "
        "image, or go back to the former image. The refusals are in its log."
        if loop.missing_rights
        else "See what its last run ended with."
    )
    return advise(
        f"Delete no pod. {why}",
        Command(("kubectl", "logs", loop.pod, "--previous"), Reads(), operator.namespace),
    )


@detector(without_pods=True)
def plugin_unavailable(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, cause = snapshot.cluster, plugin_outage(snapshot)
    if cause is None:
        return
    in_phase = cluster.phase in phases.PLUGIN_FAILURE
    yield Finding(
        reason=Reason.PLUGIN_UNAVAILABLE,
        subject=snapshot.ref,
        confidence=proven_by(in_phase),
        onset=SinceLastProgress() if in_phase else FirstSeen(),
        message=f"The operator does nothing for this Cluster until its plugins answer, and {cause}.",
        evidence=(f"The operator says: {cluster.phase_reason}",) if in_phase else (),
        advice=advise(
            f"Delete no pod: it would not come back. Restore {listed(cluster.plugins or ['the plugin'])}. "
            "Its error is in the operator's log.",
            operator_logs(snapshot.operator),
        ),
    )


def _hook_that_stops(snapshot: Snapshot) -> LogLine | None:
    line = latest_line_on_hooks(snapshot)
    is_current = line and line.message == HOOK_STOPPED and operator_says(snapshot, HOOK_STOPPED)
    return line if is_current and line and line.detail in snapshot.cluster.needed_plugins else None


@detector(reads=(Subject.OBJECT_STORES,), also_reads=log_for_hooks, without_pods=True, when_quiet=True)
def hook_stops(snapshot: Snapshot) -> Iterator[Finding]:
    missing, line = missing_object_stores(snapshot), _hook_that_stops(snapshot)
    stops = "stops the operator's loop: there is no failover and no rollout, and no deleted pod comes back."
    if missing or (line and line.detail == BARMAN_CLOUD and snapshot.object_stores is None):
        stores = missing or snapshot.cluster.object_stores
        yield Finding(
            reason=Reason.OBJECT_STORE_MISSING,
            subject=snapshot.ref,
            confidence=proven_by(missing or len(stores) == 1),
            onset=FirstSeen(),
            message=f"ObjectStore {listed(stores)} is missing, so the Barman Cloud plugin {stops}",
            interim=f"The operator waits for ObjectStore {listed(stores)}.",
            evidence=quote_operator(snapshot, line) if line else (),
            advice=advise(
                f"Remove no pod. Restore ObjectStore {listed(stores)}, or take it out of the spec. See which exist.",
                look("get", "objectstores.barmancloud.cnpg.io"),
            ),
        )
    elif line and line.detail != BARMAN_CLOUD:
        yield Finding(
            reason=Reason.PLUGIN_HOOK_STOPPED,
            subject=snapshot.ref,
            confidence=Confidence.PROVEN,
            onset=FirstSeen(),
            message=f"Plugin {line.detail} {stops}",
            evidence=quote_operator(snapshot, line),
            advice=advise(
                "Remove no pod. The plugin's own log says what it waits for. Find the plugin.",
                look("get", "services", "-A", "-l", f"cnpg.io/pluginName={line.detail}"),
            ),
        )
