"""Nothing is reconciling the Cluster: the operator is down, or a plugin is, or stops it."""

from datetime import datetime, timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import plugin_outage
from cnpg_unstick.cnpg.operator_log import HOOK_STOPPED, last_word_on_hooks
from cnpg_unstick.cnpg.waits import missing_object_stores, plugins_with_unknown_hooks
from cnpg_unstick.diagnosis.evidence import operator_says, proven_by, quote_operator
from cnpg_unstick.model.cluster import BARMAN_CLOUD
from cnpg_unstick.model.finding import Finding, FirstSeen, Since, SinceLastProgress
from cnpg_unstick.model.log import LogLine
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, State

_CLOCK_SLACK = timedelta(seconds=15)


def operator_outage(operator: Operator, now: datetime) -> tuple[str, datetime | None] | None:
    """What is wrong with the operator, and since when."""
    if not operator.available:
        # Scaled to zero it stays `Available`, and only its Lease tells when it left.
        since = operator.lease_expires_at or operator.available_changed_at
        return f"Deployment {operator.namespace}/{operator.name} has no available pod", since
    if operator.lease_expires_at and now > operator.lease_expires_at + _CLOCK_SLACK:
        return f"nobody renews the operator's Lease in {operator.namespace}", operator.lease_expires_at
    return None


def operator_unavailable(snapshot: Snapshot) -> Finding | None:
    outage = snapshot.operator and operator_outage(snapshot.operator, snapshot.now)
    if not outage:
        return None
    cause, since = outage
    return Finding(
        reason=Reason.OPERATOR_UNAVAILABLE,
        confidence=Confidence.PROVEN,
        message=f"The operator is not running: {cause}.",
        evidence=(
            "Meanwhile there is no failover, a deleted pod does not come back, and the phase is stale.",
        ),
        next_step="Delete no pod. Bring the operator back: " + snapshot.operator_command("describe"),
        onset=Since(since) if since else FirstSeen(),
        meanwhile=State.UNKNOWN,
    )


def plugin_unavailable(snapshot: Snapshot) -> Finding | None:
    cluster, cause = snapshot.cluster, plugin_outage(snapshot)
    if cause is None:
        return None
    in_phase = cluster.phase in phases.PLUGIN_FAILURE
    return Finding(
        reason=Reason.PLUGIN_UNAVAILABLE,
        confidence=Confidence.PROVEN if in_phase else Confidence.LIKELY,
        onset=SinceLastProgress() if in_phase else FirstSeen(),
        message=f"The operator does nothing for this Cluster until its plugins answer, and {cause}.",
        evidence=(f"The operator says: {cluster.phase_reason}",) if in_phase else (),
        next_step=f"Delete no pod: it would not come back. Restore {listed(cluster.plugins or ['the plugin'])}, "
        "and look for its error: " + snapshot.operator_command("logs"),
    )


def _hook_that_stops(snapshot: Snapshot) -> LogLine | None:
    word = last_word_on_hooks(snapshot)
    is_current = word and word.message == HOOK_STOPPED and operator_says(snapshot, HOOK_STOPPED)
    return word if is_current and word and word.detail in snapshot.cluster.needed_plugins else None


def needs_for_hooks(snapshot: Snapshot) -> list[Subject]:
    stores_unseen = snapshot.cluster.object_stores and Subject.OBJECT_STORES in snapshot.gaps
    return [Subject.OPERATOR_LOG] if stores_unseen or plugins_with_unknown_hooks(snapshot) else []


def hook_stops(snapshot: Snapshot) -> Finding | None:
    missing, word = missing_object_stores(snapshot), _hook_that_stops(snapshot)
    stops = "stops the operator's loop: there is no failover and no rollout, and no deleted pod comes back."
    if missing or (word and word.detail == BARMAN_CLOUD and snapshot.object_stores is None):
        names = listed(missing or snapshot.cluster.object_stores)
        return Finding(
            reason=Reason.OBJECT_STORE_MISSING,
            confidence=proven_by(missing or len(snapshot.cluster.object_stores) == 1),
            onset=FirstSeen(),
            message=f"ObjectStore {names} is missing, so the Barman Cloud plugin {stops}",
            interim=f"The operator waits for ObjectStore {names}.",
            evidence=quote_operator(snapshot, word) if word else (),
            next_step=f"Remove no pod. Restore ObjectStore {names}, or take it out of the spec. Those that exist: "
            + snapshot.command("kubectl", "get", "objectstores.barmancloud.cnpg.io"),
        )
    if word is None or word.detail == BARMAN_CLOUD:
        return None
    return Finding(
        reason=Reason.PLUGIN_HOOK_STOPPED,
        confidence=Confidence.PROVEN,
        onset=FirstSeen(),
        message=f"Plugin {word.detail} {stops}",
        evidence=quote_operator(snapshot, word),
        next_step="Remove no pod. The plugin's own log says what it waits for. To find it: "
        + snapshot.command("kubectl", "get", "services", "-A", "-l", f"cnpg.io/pluginName={word.detail}"),
    )
