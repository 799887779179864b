"""SwitchoverBlocked: the primary should move, and does not."""

from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.progress import is_replaying
from cnpg_unstick.diagnosis.replication import cannot_follow
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import format_size
from cnpg_unstick.model.verdict import Confidence, Reason

_FAILOVER_MARKER = "pending"


def never_promotes(snapshot: Snapshot) -> Finding | None:
    cluster = snapshot.cluster
    current, target = cluster.current_primary, cluster.target_primary
    if not current or not target or current == target:
        return None
    chosen = snapshot.instance(target)
    if chosen and is_replaying(chosen):
        return _replaying(snapshot, chosen)
    if target == _FAILOVER_MARKER:
        message = (
            f"A failover from {current} has begun, and waits for every standby to stop receiving from it."
        )
        witness = current
    else:
        message = f"{target} was asked to take over from {current}, and has not been promoted."
        witness = current if chosen and chosen.status and chosen.status.receiving_wal else target
    pod, log = snapshot.instance(witness), log_of(snapshot, witness)
    evidence = [f"It waits for {current} to shut down."] * (witness == current)
    if pod is None:
        evidence.append(f"{witness} has no pod, and the operator makes none in mid-switchover.")
        look = snapshot.command("kubectl", "get", "events", f"--field-selector=involvedObject.name={witness}")
    elif pod.trouble and pod.trouble.kind != "crash":
        evidence.append(f"{witness}: {pod.trouble.detail}.")
        look = snapshot.describe("pod", witness)
    else:
        evidence += log.quote(log.after(Sign.ACCEPTING).cause)
        look = snapshot.logs(witness)
    return Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        confidence=Confidence.PROVEN,
        message=message,
        evidence=tuple(evidence),
        next_step="Delete no pod, and promote nothing. See what it waits for: " + look,
        onset=SinceLastProgress(cluster.target_changed_at),
    )


def _replaying(snapshot: Snapshot, target: Instance) -> Finding:
    status, log = target.status, log_of(snapshot, target.name)
    left = format_size((status.received_lsn or 0) - (status.lsn or 0)) if status else "some"
    message = f"{target.name} is replaying the WAL that it has received, and takes over once it is through."
    return Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        confidence=Confidence.PROVEN,
        message=message,
        interim=message,
        evidence=(f"{left}B are left.", *log.quote(log.last(Sign.REPLAYING))),
        next_step="Wait. Remove no pod and promote nothing: a restart sets replay back, and another "
        "standby may have more to do. To follow it: " + snapshot.logs(target.name),
        onset=SinceLastProgress(snapshot.cluster.target_changed_at),
    )


def no_target(snapshot: Snapshot) -> Finding | None:
    cluster, primary, standbys = snapshot.cluster, snapshot.primary, snapshot.standbys
    if cluster.supervised or cluster.restarts_primary or not (snapshot.all_up and primary and standbys):
        return None
    if not why_outdated(snapshot, primary) or any(why_outdated(snapshot, standby) for standby in standbys):
        return None
    # The operator picks the most advanced standby, and tries no other.
    target = max(standbys, key=lambda standby: (standby.status and standby.status.lsn) or 0)
    if target.status is None or target.status.receiving_wal or cannot_follow(snapshot, target, FirstSeen()):
        return None
    log = log_of(snapshot, target.name)
    return Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=f"Only the primary is left to update, but {target.name}, which would take over, is not streaming.",
        evidence=log.quote(log.last(Sign.CANNOT_CONNECT)),
        next_step="Promote nothing. See why: " + snapshot.logs(target.name),
    )
