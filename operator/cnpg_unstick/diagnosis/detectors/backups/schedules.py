"""The ways in which base backups stop, under a healthy phase."""

from collections.abc import Iterator
from datetime import datetime

from cnpg_unstick.cnpg.backups import Ledger, is_under_way
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.detectors.backups import cures
from cnpg_unstick.diagnosis.detectors.backups.pending import backups_awaiting_switchover
from cnpg_unstick.diagnosis.evidence import proven_by
from cnpg_unstick.diagnosis.restorable import is_in_use, ledger_of, needs_backups, why_not_judged
from cnpg_unstick.model.advice import Advice
from cnpg_unstick.model.backups import PLUGIN, Schedule
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.related import Backup
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


@detector(
    reads=(Subject.SCHEDULES, Subject.OBJECT_STORES),
    also_reads=lambda snapshot: [Subject.BACKUPS] if needs_backups(snapshot) else [],
    when_quiet=True,
)
def lapses(snapshot: Snapshot) -> Iterator[Finding]:
    if not is_in_use(snapshot) or why_not_judged(snapshot):
        return
    ledger = ledger_of(snapshot)
    causes = [*_of_the_setup(snapshot, ledger), *_of_the_runs(snapshot, ledger)]
    yield from causes
    if since := ledger.without_any_since():
        yield _risk(
            Reason.NO_BASE_BACKUP,
            snapshot.ref,
            since,
            "There is no base backup, so this Cluster could not be restored. Archived WAL is of no use without one.",
            () if causes else cures.begin_backups(snapshot, ledger),
            *_superseded(ledger),
            confidence=proven_by(ledger.stored),
        )
    elif since := ledger.forgotten_since():
        message = f"No ScheduledBackup names this Cluster. {_last(ledger)}"
        yield _risk(
            Reason.BACKUP_OVERDUE, snapshot.ref, since, message, cures.begin_backups(snapshot, ledger)
        )


def _risk(
    reason: Reason,
    subject: Ref,
    since: datetime | None,
    message: str,
    advice: Advice,
    *evidence: str,
    confidence: Confidence = Confidence.PROVEN,
) -> Finding:
    return Finding(
        reason=reason,
        subject=subject,
        confidence=confidence,
        onset=AtOnce(since),
        message=message.strip(),
        evidence=evidence,
        advice=advice,
    )


def _superseded(ledger: Ledger) -> Iterator[str]:
    if at := ledger.superseded_at:
        yield (
            f"A major upgrade or initdb made this database at {format_time(at)}. The backups from before then "
            "restore nothing that was written since."
        )


def _ref(schedule: Schedule) -> Ref:
    return Ref("ScheduledBackup", schedule.name)


def _last(ledger: Ledger, method: str | None = None) -> str:
    taken = ledger.taken_by(method) if method else ledger.taken
    return f"The last base backup is of {format_time(taken.last)}." if taken and taken.last else ""


def _of_the_setup(snapshot: Snapshot, ledger: Ledger) -> Iterator[Finding]:
    for schedule in ledger.impossible:
        way = f"the plugin {excerpt(schedule.plugin, 80)}" if schedule.method == PLUGIN else schedule.method
        message = f"ScheduledBackup {schedule.name} uses {way}, which this Cluster lacks, so each of its Backups fails."
        advice = cures.correct_method(snapshot, ledger, schedule)
        yield _risk(Reason.BACKUP_METHOD_MISSING, _ref(schedule), schedule.created_at, message, advice)
    for schedule in ledger.suspended:
        message = f"ScheduledBackup {schedule.name} is suspended, and no other takes backups. {_last(ledger)}"
        advice = cures.resume(schedule)
        yield _risk(Reason.SCHEDULE_SUSPENDED, _ref(schedule), schedule.checked_at, message, advice)
    if ledger.lacks_wal:
        message = (
            "The annotation cnpg.io/skipWalArchiving keeps WAL out of the archive, and a restore needs it."
        )
        yield _risk(Reason.ARCHIVING_SKIPPED, snapshot.ref, None, message, cures.ARCHIVE_AGAIN)


def _of_the_runs(snapshot: Snapshot, ledger: Ledger) -> Iterator[Finding]:
    """A schedule is merely overdue only where no cause is known."""
    failing = {method: failures for method in ledger.methods if (failures := ledger.failures(method))}
    for method, failures in failing.items():
        yield _failing(snapshot, ledger, method, failures)
    blockers: dict[str, Finding] = {}
    for schedule in ledger.working:
        if backup := ledger.blocker(schedule):
            blockers.setdefault(backup.name, _blocked(snapshot, ledger, schedule, backup))
        elif schedule.method not in failing and ledger.window and (since := ledger.overdue_since(schedule)):
            last = _last(ledger, schedule.method) or "None of its Backups has completed."
            message = f"The backups of ScheduledBackup {schedule.name} are older than it promises. {last}"
            advice = cures.look_into(snapshot, ledger, schedule)
            yield _risk(Reason.BACKUP_OVERDUE, _ref(schedule), since, message, advice)
    yield from blockers.values()


def _failing(snapshot: Snapshot, ledger: Ledger, method: str, failures: list[Backup]) -> Finding:
    latest, count = failures[-1], len(failures)
    which = f"The last {count} Backups have" if count > 1 else "The last Backup has"
    return _risk(
        Reason.BACKUPS_FAILING,
        snapshot.ref,
        failures[0].created_at,
        f"{which} failed, by the method {method}. {_last(ledger, method)}",
        cures.mend_failure(snapshot, ledger, latest),
        f"Backup {latest.name} says: {latest.error or 'no error'}",
    )


def _blocked(snapshot: Snapshot, ledger: Ledger, schedule: Schedule, backup: Backup) -> Finding:
    awaits_switchover = backup.name in backups_awaiting_switchover(snapshot)
    return _risk(
        Reason.SCHEDULE_BLOCKED,
        Ref("Backup", backup.name),
        backup.created_at,
        f'Backup {backup.name} stays in the phase "{backup.phase}", so ScheduledBackup {schedule.name} makes no '
        f"other. {_last(ledger, schedule.method)}",
        () if awaits_switchover else cures.unblock(snapshot, ledger, backup),
        confidence=proven_by(not is_under_way(backup)),
    )
