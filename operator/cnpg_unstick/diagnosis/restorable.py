"""The check `restorable`. It is a reading of what the objects say, and no restore drill."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from cnpg_unstick.cnpg.backups import A_MOMENT, Ledger
from cnpg_unstick.cnpg.parameters import archive_timeout
from cnpg_unstick.diagnosis.checks import seems_to_hang
from cnpg_unstick.model.backups import SNAPSHOT, RecoveryWindow
from cnpg_unstick.model.check import Check, Result, failed, passed, skipped, unknown
from cnpg_unstick.model.instance import PgStatus
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.units import format_time

NOT_CONFIGURED = skipped("No backup is configured.")

_SLACK = 12  # times `stall-after`: an hour, by default
_TO_READ_AND_TO_SWITCH = timedelta(seconds=30)
_SEGMENT = re.compile("[0-9A-F]{8}([0-9A-F]{16})")


def ledger_of(snapshot: Snapshot) -> Ledger:
    backups = snapshot.backups and sorted(
        snapshot.backups, key=lambda b: (b.created_at or snapshot.now, b.name)
    )
    return Ledger(
        now=snapshot.now,
        setup=snapshot.cluster.backup,
        schedules=snapshot.schedules,
        stored=snapshot.stored_backups,
        has_seen_store=snapshot.cluster.backup.store in (snapshot.object_stores or ()),
        backups=None if backups is None else tuple(backups),
        slack=max(_SLACK * snapshot.policy.stall_after, A_MOMENT),
    )


def is_in_use(snapshot: Snapshot) -> bool:
    """Otherwise no backup could be taken, and nothing is written that one would lack."""
    cluster = snapshot.cluster
    is_off = snapshot.is_being_deleted or cluster.is_hibernating or "*" in cluster.fenced
    return bool(cluster.current_primary) and not is_off


def needs_backups(snapshot: Snapshot) -> bool:
    """They are many, and the records of a sound Cluster say enough, once it has more than one."""
    ledger = replace(ledger_of(snapshot), backups=None, slack=A_MOMENT)
    window = ledger.window
    is_thin = bool(ledger.methods) and (window is None or window.first_backup == window.last_backup)
    return is_in_use(snapshot) and (is_thin or any(ledger.warning_signs()))


def why_not_judged(snapshot: Snapshot) -> str | None:
    if Subject.SCHEDULES in snapshot.gaps:
        return snapshot.why_unknown(Subject.SCHEDULES)
    is_lacking = snapshot.backups is None and needs_backups(snapshot)
    return snapshot.why_unknown(Subject.BACKUPS) if is_lacking else None


def recovery_window(snapshot: Snapshot, archiving: Check) -> RecoveryWindow | None:
    ledger, status = ledger_of(snapshot), _archivers_status(snapshot)
    if (window := ledger.window) is None or ledger.is_unlisted:
        return None
    if status and _awaited(ledger, status, window):
        return None
    is_whole = archiving.result is Result.PASS and not _doubt_of_the_wal(snapshot, ledger, window)
    end = _all_archived_to(snapshot, status) if status and is_whole else None
    return replace(window, restorable_to=end) if end and end > window.first_backup else window


def _all_archived_to(snapshot: Snapshot, status: PgStatus) -> datetime | None:
    """Not the time of the last upload: what was written during that is in the next file."""
    timeout = archive_timeout(snapshot.cluster.postgres.parameters)
    if timeout is None or status.waiting_wal_files or not status.is_primary:
        return None
    return snapshot.now - timeout - _TO_READ_AND_TO_SWITCH


def _archivers_status(snapshot: Snapshot) -> PgStatus | None:
    return snapshot.primary.status if snapshot.primary and snapshot.cluster.has_archive else None


def last_backup(window: RecoveryWindow) -> str:
    return f"The last base backup is of {format_time(window.last_backup)}"


def restorable(snapshot: Snapshot, archiving: Check) -> Check:
    ledger = ledger_of(snapshot)
    # Only its schedule shows that a plugin which archives nothing takes backups.
    may_be_by_plugin = ledger.setup.plugins and Subject.SCHEDULES in snapshot.gaps
    if not (ledger.methods or ledger.impossible or may_be_by_plugin):
        return NOT_CONFIGURED
    if not is_in_use(snapshot):
        return skipped("The database is not running.")
    if why := why_not_judged(snapshot):
        return unknown(why)
    if (window := ledger.window) is None:
        return _without_a_backup(snapshot, ledger)
    last = last_backup(window)
    if ledger.lacks_wal or archiving.fails:
        return failed(f"{last}, and WAL is not being archived.")
    if ledger.forgotten_since() or (ledger.schedules and not ledger.working):
        return failed(f"{last}, and no schedule takes another.")
    if any(map(ledger.overdue_since, ledger.working)):
        return failed(f"{last}, which is older than its schedule promises.")
    if why := _unproven(snapshot, ledger, window):
        return unknown(why)
    return passed(f"{last}{', and WAL is archived' if snapshot.cluster.has_archive else ''}.")


def _without_a_backup(snapshot: Snapshot, ledger: Ledger) -> Check:
    if ledger.without_any_since() or not ledger.methods:
        return failed("There is no base backup.")
    if ledger.taken and (due := ledger.first_due_at()):
        return unknown(f"There is no base backup yet. It has until {format_time(due + ledger.slack)}.")
    if Subject.OBJECT_STORES in snapshot.gaps:
        return unknown(snapshot.why_unknown(Subject.OBJECT_STORES))
    return unknown("Nothing that was read shows whether there is a base backup.")


def _unproven(snapshot: Snapshot, ledger: Ledger, window: RecoveryWindow) -> str | None:
    if ledger.schedules is None:
        return f"Nothing shows whether backups go on. {snapshot.why_unknown(Subject.SCHEDULES)}"
    if ledger.is_unlisted:
        if Subject.OBJECT_STORES in snapshot.gaps:
            return snapshot.why_unknown(Subject.OBJECT_STORES)
        setup = ledger.setup
        return (
            f"A Backup has completed, but ObjectStore {setup.store} lists none under the name {setup.server}."
        )
    if not snapshot.cluster.has_archive:
        snapshots = ledger.taken_by(SNAPSHOT) if SNAPSHOT in ledger.methods else None
        is_a_snapshot = snapshots and snapshots.last == window.last_backup
        return None if is_a_snapshot else "A base backup needs WAL, and this Cluster archives none."
    return _doubt_of_the_wal(snapshot, ledger, window)


def _doubt_of_the_wal(snapshot: Snapshot, ledger: Ledger, window: RecoveryWindow) -> str | None:
    if (status := _archivers_status(snapshot)) is None:
        return "Only the primary's /pg/status shows whether WAL is archived, and there is none."
    if wal := _awaited(ledger, status, window):
        return f"No base backup can be restored until {wal} is archived."
    if seems_to_hang(snapshot, status):
        return f"{status.waiting_wal_files} WAL files wait, and the archiver has finished none for a minute."
    changed_at = snapshot.cluster.primary_changed_at
    if changed_at and changed_at > window.last_backup and not snapshot.all_up:
        # Only a former primary archives what it had left, as it rejoins.
        return (
            "The primary has changed since the last base backup, and an instance is away. It may hold WAL that "
            "is in no archive."
        )
    return None


def _awaited(ledger: Ledger, status: PgStatus, window: RecoveryWindow) -> str | None:
    """A backup that is taken on a standby ends in the file that the primary still writes to, if idle for days."""
    completed = [
        b for method in ledger.methods for b in ledger.own(method) if b.completed and not b.is_snapshot
    ]
    is_the_only = window.first_backup == window.last_backup and len(completed) == 1
    needed = _SEGMENT.fullmatch(completed[0].end_wal) if is_the_only else None
    if needed and (archived := _SEGMENT.fullmatch(status.archived_wal)):
        return f"WAL file {needed[0]}" if archived[1] < needed[1] else None
    if status.archived_at and status.archived_at >= window.first_backup:
        return None
    return f"WAL file {needed[0]}" if needed else "the next WAL file"
