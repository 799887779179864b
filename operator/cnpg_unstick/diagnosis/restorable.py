"""The check `restorable`. It is a reading of what the objects say, and no restore drill."""

import re
from dataclasses import replace

from cnpg_unstick.cnpg.backups import A_MOMENT, Ledger
from cnpg_unstick.model.backups import SNAPSHOT, RecoveryWindow
from cnpg_unstick.model.check import Check, failed, passed, skipped, unknown
from cnpg_unstick.model.instance import PgStatus
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.units import format_time

NOT_CONFIGURED = skipped("No backup is configured.")

_SLACK = 12  # times `stall-after`: an hour, by default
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


def recovery_window(snapshot: Snapshot) -> RecoveryWindow | None:
    ledger, status = ledger_of(snapshot), _archivers_status(snapshot)
    if (window := ledger.window) and status and _awaited(ledger, status, window):
        return None
    # Behind a backlog, the last file to be archived was written long before.
    if window and status and status.archived_at and not status.waiting_wal_files:
        return replace(window, wal_archived_at=status.archived_at)
    return window


def _archivers_status(snapshot: Snapshot) -> PgStatus | None:
    return snapshot.primary.status if snapshot.primary and snapshot.cluster.has_archive else None


def last_backup(window: RecoveryWindow) -> str:
    return f"The last base backup is of {format_time(window.last_backup)}"


def restorable(snapshot: Snapshot, archiving: Check) -> Check:
    ledger = ledger_of(snapshot)
    if not (ledger.methods or ledger.impossible):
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
    if not snapshot.cluster.has_archive:
        return (
            None
            if SNAPSHOT in ledger.methods
            else "A base backup needs WAL, and no plugin is named its archiver."
        )
    if (status := _archivers_status(snapshot)) is None:
        return "Only the primary's /pg/status shows whether WAL is archived, and there is none."
    if wal := _awaited(ledger, status, window):
        return f"The only base backup cannot be restored until WAL file {wal} is archived."
    return None


def _awaited(ledger: Ledger, status: PgStatus, window: RecoveryWindow) -> str | None:
    """A backup that is taken on a standby ends in the file that the primary still writes to."""
    if window.first_backup != window.last_backup:
        return None
    completed = [
        b for method in ledger.methods for b in ledger.own(method) if b.completed and not b.is_snapshot
    ]
    needed = _SEGMENT.fullmatch(completed[0].end_wal) if len(completed) == 1 else None
    archived = _SEGMENT.fullmatch(status.archived_wal)
    if needed and archived:
        return needed[0] if archived[1] < needed[1] else None
    return (
        needed[0]
        if needed and not (status.archived_at and status.archived_at >= window.last_backup)
        else None
    )
