"""The one definition of a Cluster that works. The checks read symptoms, and know no cause and no operator version."""

from collections.abc import Mapping
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import has_unknown_phase, operator_outage
from cnpg_unstick.cnpg.operator_log import latest_line_on_hooks
from cnpg_unstick.cnpg.parameters import archive_timeout
from cnpg_unstick.cnpg.waits import what_keeps_a_pod_away
from cnpg_unstick.diagnosis.certificates import certificates
from cnpg_unstick.diagnosis.evidence import last_event, log_of
from cnpg_unstick.diagnosis.lag import replay_stuck_since
from cnpg_unstick.diagnosis.replica_cluster import follows_its_source
from cnpg_unstick.diagnosis.space import has_room
from cnpg_unstick.model.check import Check, CheckName, Result, failed, passed, skipped, unknown
from cnpg_unstick.model.instance import Instance, PgStatus
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import Impact

ARCHIVING = "ContinuousArchiving"
FEW_WAL_FILES = 10

_LATELY = timedelta(minutes=1)
_STILL_FULL = timedelta(minutes=2)  # autovacuum meets a full disk again every minute


def checks_of(snapshot: Snapshot) -> dict[CheckName, Check]:
    of_the_database = {
        CheckName.WRITABLE: writable,
        CheckName.REPLICATING: replicating,
        CheckName.ARCHIVING: archiving,
    }
    instead = _not_to_be_judged(snapshot)
    results = {name: instead or check(snapshot) for name, check in of_the_database.items()}
    return results | {
        CheckName.RECONCILING: reconciling(snapshot),
        CheckName.STORAGE: instead or storage(snapshot),
        CheckName.CERTIFICATES: certificates(snapshot),
    }


def _not_to_be_judged(snapshot: Snapshot) -> Check | None:
    cluster = snapshot.cluster
    if snapshot.is_being_deleted or cluster.is_hibernating or cluster.is_fenced(cluster.current_primary):
        return skipped("The owner has turned the database off.")
    return unknown(snapshot.why_unknown(Subject.PODS)) if Subject.PODS in snapshot.gaps else None


def impact_of(snapshot: Snapshot, checks: Mapping[CheckName, Check]) -> Impact | None:
    """How bad it is at this moment."""
    if _not_to_be_judged(snapshot):
        return None
    if checks[CheckName.WRITABLE].fails or not snapshot.primary_is_up:
        return Impact.DOWN
    if checks[CheckName.REPLICATING].fails or checks[CheckName.ARCHIVING].fails:
        return Impact.DEGRADED
    return None if checks[CheckName.REPLICATING].result is Result.UNKNOWN else Impact.NONE


def _no_answer(pod: Instance) -> Check:
    return unknown(
        f"There is no /pg/status from {pod.name}{f': {pod.status_error}' if pod.status_error else '.'}"
    )


def _primary_away(snapshot: Snapshot) -> Check:
    cluster, primary = snapshot.cluster, snapshot.primary
    name = cluster.current_primary
    if not name:
        return failed("There is no primary yet.")
    if cluster.is_changing_primary:
        return failed(f"The primary is changing from {name} to {cluster.target_primary or 'none'}.", name)
    if primary is None:
        return failed(f"The primary, {name}, has no pod.", name)
    return failed(
        f"The primary, {name}, is not ready.", name, began=primary.deletion_began or primary.ready_changed_at
    )


def writable(snapshot: Snapshot) -> Check:
    primary = snapshot.primary
    if snapshot.cluster.is_replica:
        return skipped("It is a replica cluster.")
    if primary is None or not snapshot.primary_is_up:
        return _primary_away(snapshot)
    if commits_wait(snapshot, primary):
        return failed("Commits wait for synchronous standbys that do not stream.")
    if line := refused_write(snapshot):
        return failed(f"A volume of {primary.name} is full.", primary.name, began=line.first_at)
    if primary.status is None:
        return _no_answer(primary)
    if not primary.status.is_primary or primary.status.lsn is None:
        return failed(f"PostgreSQL on {primary.name} does not answer as a primary.", primary.name)
    return passed(f"The primary, {primary.name}, is ready and answers.")


def refused_write(snapshot: Snapshot) -> InstanceLine | None:
    """Of a primary that runs on with a full disk."""
    primary = snapshot.cluster.current_primary
    line = log_of(snapshot, primary).after(Sign.ACCEPTING).last(Sign.NO_SPACE)
    if line is None or snapshot.now - line.at > _STILL_FULL or not snapshot.primary_is_up:
        return None
    grown = last_event(snapshot, primary, "FileSystemResizeSuccessful")
    return None if grown and grown.last_at and grown.last_at >= line.at else line


def storage(snapshot: Snapshot) -> Check:
    """The metrics miss what is neither data nor WAL, such as temporary files."""
    primary = snapshot.cluster.current_primary
    return (
        failed(f"A volume of {primary} is full.", primary) if refused_write(snapshot) else has_room(snapshot)
    )


def commits_wait(snapshot: Snapshot, primary: Instance) -> bool:
    """Standbys outside the Cluster are not reported, so with any of those it cannot be told."""
    sync = snapshot.cluster.postgres.synchronous
    if not (sync and sync.required) or sync.names_before or sync.names_after:
        return False
    if primary.status is None:
        return len(snapshot.standbys) < sync.number
    return sum(link.streaming for link in primary.status.standbys.values()) < sync.number


def replicating(snapshot: Snapshot) -> Check:
    cluster, wanted = snapshot.cluster, snapshot.cluster.instances - 1
    source = _follows_its_source(snapshot) if cluster.is_replica else None
    if source and source.fails:
        return source
    works = {standby.name: _works(snapshot, standby) for standby in snapshot.standbys}
    count = sum(each is not False for each in works.values())
    if count < wanted:
        away = (name for name in snapshot.missing if name != cluster.current_primary)
        idle = [*(name for name, each in works.items() if each is False), *away]
        which = f" Not working: {listed(idle)}." if idle else ""
        return failed(f"{count} of {wanted} standbys stream and replay.{which}", *idle)
    if unseen := next((standby for standby in snapshot.standbys if works[standby.name] is None), None):
        return _no_answer(unseen)
    if wanted and not (source and source.result is Result.UNKNOWN):
        return passed(
            f"{wanted} of {wanted} standbys stream and replay.{f' {source.message}' if source else ''}"
        )
    return source or skipped("The spec asks for one instance.")


def _works(snapshot: Snapshot, standby: Instance) -> bool | None:
    """Only the standby itself says whether it replays."""
    if not standby.up or (standby.status and standby.status.replay_paused):
        return False
    if replay_stuck_since(snapshot, standby):
        return False
    is_connected = snapshot.is_connected(standby)
    return None if is_connected and standby.status is None else is_connected


def _follows_its_source(snapshot: Snapshot) -> Check:
    primary = snapshot.primary
    if primary is None or not snapshot.primary_is_up:
        return _primary_away(snapshot)
    if (status := primary.status) is None:
        return _no_answer(primary)
    return follows_its_source(snapshot, primary.name, status)


def archivers_complaint(snapshot: Snapshot) -> tuple[str, ...]:
    cluster = snapshot.cluster
    is_false = cluster.condition_is(ARCHIVING, "False")
    return (f"{ARCHIVING} is False: {cluster.conditions[ARCHIVING].message}",) if is_false else ()


def archiving(snapshot: Snapshot) -> Check:
    cluster, primary = snapshot.cluster, snapshot.primary
    status = primary.status if primary and primary.status and primary.status.is_primary else None
    waiting = status.waiting_wal_files if status else None  # a replica cluster counts none
    # A busy primary that catches up archives all the time.
    is_stuck = (
        status and status.waiting_wal_files > FEW_WAL_FILES and not _has_just_archived(snapshot, status)
    )
    stuck_since = status.archived_at if status and is_stuck else None
    if (complaint := archivers_complaint(snapshot)) and not cluster.postgres.skips_archiving:
        # A plugin is tried though none is named the archiver. No archive is expected, so only a pile of WAL hurts.
        is_unasked = cluster.plugins and not cluster.has_archive
        # The condition changes only with the next file.
        if (waiting or 0) > FEW_WAL_FILES if is_unasked else waiting != 0:
            began = min(filter(None, (cluster.conditions[ARCHIVING].changed_at, stuck_since)), default=None)
            return failed(complaint[0], cluster.current_primary, began=began)
    if is_stuck:  # an attempt that hangs leaves the condition True, until it gives up
        message = f"{waiting} WAL files wait, and the archiver finishes none."
        return failed(message, cluster.current_primary, began=stuck_since)
    if not cluster.has_archive:
        return skipped("No archive is configured.")
    if primary is None or primary.status is None:
        return _no_answer(primary or Instance(name=cluster.current_primary or "a primary"))
    if (
        waiting and status and _last_attempt_failed(status)
    ):  # a manager that is locked out writes no condition
        return failed("PostgreSQL says that its last attempt to archive WAL failed.", cluster.current_primary)
    if waiting and status and (silence := _overdue_for(snapshot, status)):
        message = f"WAL waits, and the archiver has finished no file for {format_duration(silence)}."
        return failed(message, cluster.current_primary)
    return passed(f"WAL files that wait: {waiting or 0}.")


def seems_to_hang(snapshot: Snapshot, status: PgStatus) -> bool:
    """One file may have been finished only just now."""
    has_waited = status.waiting_wal_files > 1 and not _has_just_archived(snapshot, status)
    return has_waited and snapshot.cluster.has_archive


def _overdue_for(snapshot: Snapshot, status: PgStatus) -> timedelta | None:
    """A primary that writes little takes hours to pile up ten files. After an idle spell, this holds for a moment."""
    timeout = archive_timeout(snapshot.cluster.postgres.parameters)
    if not timeout or status.archived_at is None or snapshot.cluster.postgres.skips_archiving:
        return None
    silence = snapshot.now - status.archived_at
    return silence if silence > timeout + _LATELY else None


def _last_attempt_failed(status: PgStatus) -> bool:
    failed_at = status.archiver_failed_at
    return failed_at is not None and (status.archived_at is None or failed_at > status.archived_at)


def _has_just_archived(snapshot: Snapshot, status: PgStatus) -> bool:
    return status.archived_at is not None and snapshot.now - status.archived_at < _LATELY


def reconciling(snapshot: Snapshot) -> Check:
    cluster, operator = snapshot.cluster, snapshot.operator
    if operator and (outage := operator_outage(operator, snapshot.now)):
        return failed(f"The operator is not running: {outage[0]}.", began=outage[1])
    if cluster.is_hibernating or snapshot.is_being_deleted:
        return skipped("The owner has turned the database off.")
    if isinstance(wait := what_keeps_a_pod_away(snapshot), str):
        return failed(f"The operator creates no pod while {wait}.")
    if has_unknown_phase(snapshot):
        return unknown(f'The phase is "{cluster.phase}". Only the notes of this release say what that means.')
    if cluster.phase not in (phases.HEALTHY, *phases.CHOSEN_WAITS):
        return failed(f'The phase is "{cluster.phase}".')
    for subject in (Subject.PODS, Subject.OPERATOR, Subject.JOBS, Subject.PVCS):
        if subject in snapshot.gaps:
            return unknown(snapshot.why_unknown(subject))
    if (
        cluster.object_stores
        and Subject.OBJECT_STORES in snapshot.gaps
        and not latest_line_on_hooks(snapshot)
    ):
        return unknown(snapshot.why_unknown(Subject.OBJECT_STORES))
    return passed("The operator runs, and nothing shows that its loop stops short.")
