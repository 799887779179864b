"""No one instance is settled as the primary: TwoPrimaries, FailoverDenied, PromotionStuck and DemotionStuck."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.evidence import log_of, operator_says, proven_by, quote_operator
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import logs, look
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason


@detector(confirms_with=LOGS, when_quiet=True)
def two_primaries(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, primaries = snapshot.cluster, snapshot.acting_primaries
    if len(primaries) < 2:
        return
    old = next(name for name in primaries if name != cluster.target_primary)
    log = log_of(snapshot, old)
    yield Finding(
        reason=Reason.TWO_PRIMARIES,
        subject=pod_ref(old),
        confidence=proven_by(all(i.status for i in snapshot.instances if i.name in primaries)),
        onset=FirstSeen(),
        message=f"{listed(primaries)} each run as a primary, and the operator does nothing until {old} steps down. "
        f"Writes that reach {old} are missing from {cluster.target_primary}.",
        interim=f"Waiting for {old} to step down.",
        evidence=log.quote(log.last(Sign.UNAUTHORIZED, Sign.MANAGER_FAILS)),
        advice=advise(
            f"Keep clients away from {old}, and save the rows that only it holds: a restart rewinds it, and they are "
            "lost. Its manager probably cannot reach the API server.",
            logs(old),
        ),
    )


def _awaits_failover(snapshot: Snapshot) -> bool:
    """The primary is down and no failover has begun, though there is a standby for one."""
    cluster, primary = snapshot.cluster, snapshot.primary
    is_settled = cluster.current_primary and cluster.current_primary == cluster.target_primary
    is_away = not (primary and primary.ready) and not cluster.is_fenced(cluster.current_primary)
    return bool(is_settled) and is_away and any(standby.up for standby in snapshot.standbys)


@detector(also_reads=lambda snapshot: [Subject.OPERATOR_LOG] if _awaits_failover(snapshot) else [])
def failover_denied(snapshot: Snapshot) -> Iterator[Finding]:
    if not _awaits_failover(snapshot):
        return
    line = operator_says(snapshot, "Strong consistency check failed", "Quorum check failed")
    if line is None:
        return
    cluster, primary = snapshot.cluster, snapshot.primary
    began = cluster.primary_failing_since or (primary.ready_changed_at if primary else None)
    away = sorted((*snapshot.missing, *(i.name for i in snapshot.instances if not i.up)))
    yield Finding(
        reason=Reason.FAILOVER_DENIED,
        subject=snapshot.ref,
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(began) if began else FirstSeen(),
        message=f"The primary, {cluster.current_primary}, is down, and failover quorum forbids a failover: the "
        "standbys that answer may lack committed writes.",
        evidence=quote_operator(snapshot, line),
        advice=advise(
            f"Promote nothing: that can lose commits. Bring back any of {listed(away)}. See what holds them up.",
            look("describe", "pods", "-l", f"cnpg.io/cluster={cluster.name}"),
        ),
    )


@detector(confirms_with=LOGS)
def promotion_stuck(snapshot: Snapshot) -> Iterator[Finding]:
    name = snapshot.cluster.current_primary
    if not (snapshot.cluster.awaits_promotion and snapshot.primary):
        return
    log = log_of(snapshot, name)
    line = log.last(Sign.PROMOTION_WAITS)
    yield Finding(
        reason=Reason.PROMOTION_STUCK,
        subject=pod_ref(name),
        confidence=proven_by(line),
        onset=FirstSeen(),
        message=f"{name} has not accepted the promotion token. It has not yet replayed up to the point that the "
        "token names, or the token is from another demotion.",
        evidence=log.quote(line),
        advice=advise(
            "Compare spec.replica.promotionToken with status.demotionToken of the former primary cluster, and check "
            "that its last WAL has arrived. A promotion without the token can lose writes.",
            logs(name),
        ),
    )


@detector(confirms_with=LOGS, without_pods=True, when_quiet=True)
def demotion_stuck(snapshot: Snapshot) -> Iterator[Finding]:
    name = snapshot.cluster.current_primary
    if not snapshot.cluster.becoming_replica:
        return
    log = log_of(snapshot, name)
    yield Finding(
        reason=Reason.DEMOTION_STUCK,
        subject=pod_ref(name),
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message="The Cluster has not finished turning into a replica cluster. The operator keeps it fenced until "
        f"{name} has stopped and archived its last WAL.",
        evidence=log.quote(log.cause),
        advice=advise(f"Do not lift the fence. See whether {name} can archive.", logs(name)),
    )
