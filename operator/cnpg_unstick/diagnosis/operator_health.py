"""OperatorUnavailable and PluginUnavailable: nothing is reconciling the Cluster."""

from datetime import datetime, timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import plugin_outage
from cnpg_unstick.model.finding import Finding, Since, SinceLastProgress
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.snapshot import Snapshot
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
        onset=Since(since) if since else SinceLastProgress(),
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
        onset=SinceLastProgress(),
        message=f"The operator does nothing for this Cluster until its plugins answer, and {cause}.",
        evidence=(f"The operator says: {cluster.phase_reason}",) if in_phase else (),
        next_step=f"Delete no pod: it would not come back. Restore {listed(cluster.plugins or ['the plugin'])}, "
        "and look for its error: " + snapshot.operator_command("logs"),
    )
