"""SwitchoverBlocked: the primary should move, and does not."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.diagnosis.detector import LOGS, detector, reading
from cnpg_unstick.diagnosis.detectors.replication.streaming import cannot_follow
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.progress import is_replaying
from cnpg_unstick.diagnosis.rebuild import FOR_A_REBUILD
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import logs, look
from cnpg_unstick.model.finding import Finding, FirstSeen, Onset, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_size
from cnpg_unstick.model.verdict import Confidence, Reason

_FAILOVER_MARKER = "pending"


@detector(reads=(Subject.NODES,), confirms_with=LOGS)
def never_promotes(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    current, target = cluster.current_primary, cluster.target_primary
    if not (target and cluster.is_changing_primary):
        return
    chosen = snapshot.instance(target)
    if chosen and is_replaying(chosen):
        yield _replaying(snapshot, chosen)
        return
    if target == _FAILOVER_MARKER:
        message = f"A failover from {current} has begun, and waits until no standby receives WAL from it."
        awaited = current
    else:
        message = f"{target} was asked to take over from {current}, and has not been promoted."
        awaited = current if chosen and chosen.status and chosen.status.receiving_wal else target
    pod, log = snapshot.instance(awaited), log_of(snapshot, awaited)
    receivers = [i.name for i in snapshot.standbys if i.status and i.status.receiving_wal]
    node = snapshot.node_of(pod)
    if pod and node and not (node.ready or pod.up):
        return  # the node is the cause
    evidence = [f"It waits for {current} to shut down."] if awaited == current else []
    if pod is None:
        evidence.append(f"{awaited} has no pod, and the operator creates none during a switchover.")
        where = look("get", "events", f"--field-selector=involvedObject.name={awaited}")
    elif pod.trouble and pod.trouble.kind != "crash":
        evidence.append(f"{awaited}: {pod.trouble.detail}.")
        where = look("describe", "pod", awaited)
    else:
        evidence += log.quote(log.after(Sign.ACCEPTING).cause)
        where = logs(awaited)
    advice = advise(f"Delete no pod, and promote nothing. See what {awaited} waits for.", where)
    if target == _FAILOVER_MARKER and pod and receivers:
        evidence.append(f"{listed(receivers)} can still reach its WAL senders, so PostgreSQL runs there.")
        advice += advise(
            f"If it hangs, as on storage that does not answer, stop it for certain: end its processes on node "
            f"{pod.node}, or power that node off. The failover then goes on. Forcing the pod away stops nothing."
        )
    yield Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        subject=pod_ref(awaited),
        confidence=Confidence.PROVEN,
        onset=_onset(snapshot),
        message=message,
        evidence=tuple(evidence),
        advice=advice,
    )


def _onset(snapshot: Snapshot) -> Onset:
    """In a failover the operator rewrites the target's timestamp at every loop."""
    cluster, primary = snapshot.cluster, snapshot.primary
    if cluster.phase != phases.FAILOVER and cluster.target_primary != _FAILOVER_MARKER:
        return SinceLastProgress(cluster.target_changed_at)
    down_since = primary.ready_changed_at if primary and not primary.ready else None
    return SinceLastProgress(down_since) if down_since else FirstSeen()


def _replaying(snapshot: Snapshot, target: Instance) -> Finding:
    status, log = target.status, log_of(snapshot, target.name)
    left = format_size((status.received_lsn or 0) - (status.lsn or 0)) if status else "some"
    message = f"{target.name} is replaying the WAL that it has received, and takes over when it has finished."
    return Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        subject=pod_ref(target.name),
        confidence=Confidence.PROVEN,
        onset=_onset(snapshot),
        message=message,
        interim=message,
        evidence=(f"{left}B are left.", *log.quote(log.last(Sign.REPLAYING))),
        advice=advise(
            "Wait. Remove no pod and promote nothing: a restart sets replay back, and another standby may have "
            "more to replay. Follow it.",
            logs(target.name),
        ),
    )


@detector(confirms_with=reading(Subject.INSTANCE_LOGS, *FOR_A_REBUILD), when_quiet=True)
def no_target(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, primary, standbys = snapshot.cluster, snapshot.primary, snapshot.standbys
    if cluster.supervised or cluster.restarts_primary or not (snapshot.all_up and primary and standbys):
        return
    if not why_outdated(snapshot, primary) or any(why_outdated(snapshot, standby) for standby in standbys):
        return
    # The operator picks the most advanced standby, and tries no other.
    target = max(standbys, key=lambda standby: (standby.status and standby.status.lsn) or 0)
    if target.status is None or target.status.receiving_wal or cannot_follow(snapshot, target, FirstSeen()):
        return
    log = log_of(snapshot, target.name)
    yield Finding(
        reason=Reason.SWITCHOVER_BLOCKED,
        subject=pod_ref(target.name),
        confidence=Confidence.LIKELY,
        onset=FirstSeen(),
        message=f"Only the primary is left to update, but {target.name}, which would take over, is not streaming.",
        evidence=log.quote(log.last(Sign.CANNOT_CONNECT)),
        advice=advise(f"Promote nothing. See why {target.name} does not stream.", logs(target.name)),
    )
