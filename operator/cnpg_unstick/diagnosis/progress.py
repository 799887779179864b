"""When a Cluster last moved. Slow is not stuck."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from cnpg_unstick.cnpg.filling import JOIN, name_of
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.lag import lagging
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import OF_THE_ARCHIVE, Sign
from cnpg_unstick.model.related import Job
from cnpg_unstick.model.snapshot import History, Snapshot

# SQLSTATE 57P03 says so in any language.
_RECOVERING = ("57p03", "is starting up", "is not yet accepting connections", "consistent recovery state")
_STILL_AT_WORK = timedelta(minutes=2)  # since its last line of progress
_SEGMENT = 16 * 2**20
_LAST_CHECKPOINT = timedelta(minutes=1)
_CRASH_LOOP = 3  # restarts
_FIRST_RESTART_WITHIN = timedelta(minutes=1)


def last_progress(snapshot: Snapshot, *, counting_edits: bool = True) -> datetime:
    """The latest sign of movement, and no earlier than the trouble began."""
    moments = (*_moments(snapshot), snapshot.cluster.spec_changed_at if counting_edits else None)
    return min(max(filter(None, moments), default=snapshot.now), snapshot.now)


def _moments(snapshot: Snapshot) -> Iterator[datetime | None]:
    cluster = snapshot.cluster
    yield from (cluster.created_at, cluster.primary_changed_at, cluster.woken_at, snapshot.progress_at)
    if cluster.condition_is("Ready", "False"):
        yield cluster.conditions["Ready"].changed_at
    for instance in snapshot.instances:
        yield instance.deletion_began
        yield instance.filler.done_at if instance.filler else None
        if instance.ready:
            yield instance.ready_changed_at
        if not why_outdated(snapshot, instance):
            yield instance.created_at
    yield from (job.changed_at for job in snapshot.jobs or ())
    yield from (event.last_at for event in snapshot.events or () if event.reason == "UpgradingInstance")
    if snapshot.history:
        yield snapshot.history.progress_at
    if snapshot.record and snapshot.record.steps:
        yield snapshot.record.steps[-1].at


def work_under_way(snapshot: Snapshot) -> str | None:
    """Something that rightly takes long, and is going on right now."""
    for instance in snapshot.instances:
        if is_shutting_down(snapshot, instance):
            return f"{instance.name} is shutting down, and is within its time for that."
        if _is_restarting_in_place(snapshot, instance):
            return f"{instance.name} is shutting down, and waits for its clients to leave."
        if is_recovering(snapshot, instance):
            return f"{instance.name} is recovering its data."
        if instance.filling and is_being_filled(snapshot, instance):
            return f"The {name_of(instance.filling)} of {instance.name} is running."
    for job in snapshot.jobs or ():
        if is_advancing(snapshot, job):
            return f"Job {job.name} is running."
    return None


def is_shutting_down(snapshot: Snapshot, pod: Instance) -> bool:
    """Only its kubelet enforces the deadline, so that has to be seen alive."""
    if pod.deletion_deadline is None or pod.deletion_deadline <= snapshot.now:
        return False
    node = snapshot.node_of(pod)
    return node.ready if node else bool(pod.status or pod.postgres_answers or pod.has_no_socket)


def _is_restarting_in_place(snapshot: Snapshot, instance: Instance) -> bool:
    """In a switchover it does not wait for clients, and `switchoverDelay` is an hour."""
    if instance.ready or instance.ready_changed_at is None or snapshot.cluster.is_changing_primary:
        return False
    deadline = instance.ready_changed_at + snapshot.cluster.smart_shutdown + _LAST_CHECKPOINT
    return "is shutting down" in instance.connection_error and snapshot.now < deadline


def is_recovering(snapshot: Snapshot, instance: Instance) -> bool:
    """Within `startDelay`, which the kubelet enforces, or for as long as its log shows that it advances."""
    if instance.ready or instance.running_since is None or _keeps_restarting(instance):
        return False
    says_so = instance.status.rewinding if instance.status else says_it_recovers(instance)
    if says_so and snapshot.now - instance.running_since <= snapshot.cluster.start_delay:
        return True
    log = log_of(snapshot, instance.name)
    lines = (log if says_so else log.after(Sign.STARTING)).all(Sign.REPLAYING if says_so else Sign.REWINDING)
    positions = {
        line.text.rpartition(" ")[2] for line in lines if snapshot.now - line.first_at < _STILL_AT_WORK
    }
    return len(positions) > (1 if says_so else 0) and not log.faults


def may_be_rewinding(snapshot: Snapshot, pod: Instance) -> bool:
    """Silence proves nothing. During a rewind the manager answers with a status, and never with an error."""
    if pod.status:
        return pod.status.rewinding
    if pod.ready or pod.running_since is None or pod.has_no_socket or pod.postgres_answers:
        return False
    of_this_run = (line for line in log_of(snapshot, pod.name).lines if line.at >= pod.running_since)
    latest = [line.sign for line in of_this_run if line.sign not in (Sign.EXTENT, *OF_THE_ARCHIVE)][-1:]
    return latest in ([], [Sign.REWINDING])


def says_it_recovers(instance: Instance) -> bool:
    error = (instance.status_error or "").lower()
    return "shutting down" not in error and any(words in error for words in _RECOVERING)


def is_advancing(snapshot: Snapshot, job: Job) -> bool:
    is_running = job.running and not (job.complete or job.failure)
    return is_running and _fills(snapshot, job.name, is_join=job.role == JOIN)


def is_being_filled(snapshot: Snapshot, pod: Instance) -> bool:
    """Each attempt of a crash loop also begins well, so after a few, one has to last."""
    filler = pod.filling
    if filler is None or filler.running_since is None or pod.terminating:
        return False
    has_lasted = snapshot.now - filler.running_since > snapshot.policy.stall_after
    is_sound = filler.restarts < _CRASH_LOOP or has_lasted
    return is_sound and _fills(snapshot, pod.name, is_join=filler.task == JOIN)


def _fills(snapshot: Snapshot, source: str, *, is_join: bool) -> bool:
    """A join shows on the primary. Of any other way to fill a volume there is only the log to go by."""
    if is_join:
        return any(i.status and i.status.serving_base_backup for i in snapshot.instances)
    log, recently = log_of(snapshot, source), snapshot.now - snapshot.policy.stall_after
    # The manager's own polling is no progress, and nor is the same segment fetched again.
    moments = [line.at for line in log.all(Sign.WORKING)] + [
        line.first_at for line in log.all(Sign.REPLAYING)
    ]
    return any(at > recently for at in moments) and not any(line.at > recently for line in log.faults)


def is_replaying(standby: Instance) -> bool:
    """It holds more than a segment of WAL that it has yet to apply."""
    status = standby.status
    return bool(
        status and not status.replay_paused and (status.received_lsn or 0) - (status.lsn or 0) > _SEGMENT
    )


def _is_catching_up(snapshot: Snapshot, instance: Instance) -> bool:
    """A standby that is cut off also follows the archive, a segment or two behind, for ever."""
    is_far_behind = snapshot.is_connected(instance) is False and (snapshot.lag(instance) or 0) > 4 * _SEGMENT
    is_chosen = instance.name == snapshot.cluster.target_primary and is_replaying(instance)
    return not instance.ready or is_chosen or is_far_behind


def _keeps_restarting(instance: Instance) -> bool:
    """The count is for the pod's whole life, so it says nothing of the first start since it was last ready."""
    started, unready_since = instance.running_since, instance.ready_changed_at
    is_first_start = started and unready_since and started <= unready_since + _FIRST_RESTART_WITHIN
    return instance.restarts >= _CRASH_LOOP and not is_first_start


def remember(earlier: History | None, snapshot: Snapshot) -> History:
    """Folds this reading into the earlier ones."""
    now, fingerprint = snapshot.now, _fingerprint(snapshot)
    pods = frozenset(instance.uid for instance in snapshot.instances)
    behind = (i for i in snapshot.instances if _is_catching_up(snapshot, i))
    replayed = {i.uid: i.status.lsn for i in behind if i.status and i.status.lsn}
    if snapshot.primary and snapshot.primary.status and snapshot.primary.status.serving_base_backup:
        replayed["a clone"] = snapshot.primary.status.base_backup_bytes
    if earlier is None:
        return History(
            fingerprint=fingerprint,
            steady_since=now,
            pods=pods,
            replayed=replayed,
            lagging=lagging(snapshot, {}),
        )
    advanced = any(lsn > earlier.replayed.get(uid, lsn) for uid, lsn in replayed.items())
    # A pod that is gone leaves no time behind in any object.
    vanished = not earlier.pods <= pods
    return History(
        fingerprint=fingerprint,
        steady_since=earlier.steady_since if fingerprint == earlier.fingerprint else now,
        pods=pods,
        replayed=replayed,
        progress_at=now if advanced or vanished else earlier.progress_at,
        replay_advanced_at=now if advanced else earlier.replay_advanced_at,
        lagging=lagging(snapshot, earlier.lagging),
        first_seen=earlier.first_seen,
    )


def steady_for(snapshot: Snapshot) -> timedelta | None:
    """How long readings have been equal. None if there is only this one to go by."""
    return snapshot.now - snapshot.history.steady_since if snapshot.history else None


def has_rested(snapshot: Snapshot) -> bool:
    return (steady_for(snapshot) or timedelta()) >= snapshot.timings.rest


def _fingerprint(snapshot: Snapshot) -> int:
    cluster = snapshot.cluster
    pods = tuple((i.uid, i.up, i.restarts, i.config_hash, i.has_no_socket) for i in snapshot.instances)
    asked = (
        cluster.generation,
        cluster.image,
        cluster.restart_requested_at,
    )  # a catalog changes the image alone
    return hash((asked, cluster.operator_hash, cluster.current_primary, cluster.target_primary, pods))
