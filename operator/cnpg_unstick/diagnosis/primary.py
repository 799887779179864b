"""No one instance is settled as the primary: TwoPrimaries, FailoverDenied, PromotionStuck and DemotionStuck."""

from cnpg_unstick.diagnosis.evidence import log_of, operator_says, proven_by, quote_operator
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


def two_primaries(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    # A manager whose PostgreSQL is stopped goes by the files, and gives no position.
    answering = {
        i.name: i.status.is_primary and i.status.lsn is not None for i in snapshot.instances if i.status
    }
    present = {i.name for i in snapshot.instances if i.running_since}
    reported = {name: says for name, says in cluster.reported_primary.items() if name in present}
    primaries = sorted(name for name, says in (reported | answering).items() if says)
    if len(primaries) < 2:
        return None
    old = next(name for name in primaries if name != cluster.target_primary)
    return Finding(
        reason=Reason.TWO_PRIMARIES,
        confidence=proven_by(all(map(answering.get, primaries))),
        onset=FirstSeen(),
        message=f"{listed(primaries)} each run as a primary, and the operator does nothing until {old} steps down. "
        f"Writes that reach {old} are missing from {cluster.target_primary}.",
        interim=f"Waiting for {old} to step down.",
        evidence=log_of(snapshot, old).quote(
            log_of(snapshot, old).last(Sign.UNAUTHORIZED, Sign.MANAGER_FAILS)
        ),
        next_step=f"Keep clients away from {old}, and save what only it holds: once it restarts it is rewound, and "
        "that is gone. Its manager probably cannot reach the API server: " + snapshot.logs(old),
    )


def is_down(snapshot: Snapshot) -> bool:
    """And no failover has begun, though there is a standby for one."""
    cluster, primary = snapshot.cluster, snapshot.primary
    is_settled = cluster.current_primary and cluster.current_primary == cluster.target_primary
    is_away = not (primary and primary.ready) and not cluster.is_fenced(cluster.current_primary)
    return bool(is_settled) and is_away and any(standby.up for standby in snapshot.standbys)


def needs_for_failover(snapshot: Snapshot) -> list[Subject]:
    return [Subject.OPERATOR_LOG] if is_down(snapshot) else []


def failover_denied(snapshot: Snapshot) -> Finding | None:
    if not is_down(snapshot):
        return None
    line = operator_says(snapshot, "Strong consistency check failed", "Quorum check failed")
    if line is None:
        return None
    cluster, primary = snapshot.cluster, snapshot.primary
    began = cluster.primary_failing_since or (primary.ready_changed_at if primary else None)
    away = sorted((*snapshot.missing, *(i.name for i in snapshot.instances if not i.up)))
    return Finding(
        reason=Reason.FAILOVER_DENIED,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(began) if began else FirstSeen(),
        message=f"The primary, {cluster.current_primary}, is down, and failover quorum forbids a failover: the "
        "standbys that answer may lack committed writes.",
        evidence=quote_operator(snapshot, line),
        next_step=f"Bring back any of {listed(away)}. A promotion by hand can lose commits. See what holds them: "
        + snapshot.command("kubectl", "describe", "pods", "-l", f"cnpg.io/cluster={cluster.name}"),
    )


def promotion_stuck(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if not (cluster.awaits_promotion and snapshot.primary):
        return None
    log = log_of(snapshot, cluster.current_primary)
    line = log.last(Sign.PROMOTION_WAITS)
    return Finding(
        reason=Reason.PROMOTION_STUCK,
        confidence=proven_by(line),
        onset=FirstSeen(),
        message=f"{cluster.current_primary} has not accepted the promotion token: it has yet to replay up to the "
        "point that the token names, or the token is of another demotion.",
        evidence=log.quote(line),
        next_step="Compare spec.replica.promotionToken with status.demotionToken of the former primary cluster, and "
        "see that its last WAL has arrived. Without the token a promotion can lose writes: "
        + snapshot.logs(cluster.current_primary),
    )


def demotion_stuck(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    if not cluster.becoming_replica:
        return None
    log = log_of(snapshot, cluster.current_primary)
    return Finding(
        reason=Reason.DEMOTION_STUCK,
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message="The Cluster has not finished turning into a replica cluster. The operator keeps it fenced until "
        f"{cluster.current_primary} has stopped and archived its last WAL.",
        evidence=log.quote(log.cause),
        next_step="Leave the fence alone. See whether it can archive: "
        + snapshot.logs(cluster.current_primary),
    )
