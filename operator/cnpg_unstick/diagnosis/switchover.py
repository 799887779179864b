"""SwitchoverBlocked: the primary should move, and does not."""

from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.model.finding import Finding, SinceLastProgress
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason

_FAILOVER_MARKER = "pending"


def never_promotes(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    current, target = cluster.current_primary, cluster.target_primary
    if not current or not target or current == target:
        return None
    if target == _FAILOVER_MARKER:
        message = (
            f"A failover from {current} has begun, and waits for every standby to stop receiving from it."
        )
        witness = current
    else:
        message = f"{target} was asked to take over from {current}, and has not been promoted."
        chosen = snapshot.instance(target)
        witness = current if chosen and chosen.status and chosen.status.receiving_wal else target
    return Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        confidence=Confidence.PROVEN,
        message=message,
        evidence=(f"It waits for {current} to shut down.",) if witness == current else (),
        next_step="Delete no pod. See what it waits for: "
        + snapshot.command("kubectl", "logs", witness, "-c", "postgres"),
        onset=SinceLastProgress(cluster.target_changed_at),
    )


def no_target(snapshot: Snapshot) -> Finding | None:
    cluster, primary, standbys = snapshot.cluster, snapshot.primary, snapshot.standbys
    if cluster.supervised or cluster.restarts_primary or not (snapshot.all_up and primary and standbys):
        return None
    if not why_outdated(snapshot, primary) or any(why_outdated(snapshot, standby) for standby in standbys):
        return None
    # The operator picks the most advanced standby, and tries no other.
    target = max(standbys, key=lambda standby: (standby.status and standby.status.lsn) or 0)
    if target.status is None or target.status.receiving_wal:
        return None
    return Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        confidence=Confidence.LIKELY,
        onset=SinceLastProgress(),
        message=f"Only the primary is left to update, but {target.name}, which would take over, is not streaming.",
        next_step="See why: " + snapshot.command("kubectl", "logs", target.name, "-c", "postgres"),
    )
