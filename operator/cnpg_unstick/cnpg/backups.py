"""What a Cluster's schedules promise, and what its records show. `LastBackupSucceeded` is never asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cnpg_unstick.cnpg.cron import next_run
from cnpg_unstick.model.backups import (
    PLUGIN,
    SNAPSHOT,
    BackupSetup,
    BaseBackups,
    RecoveryWindow,
    Schedule,
    together,
)
from cnpg_unstick.model.related import Backup

A_MOMENT = timedelta(minutes=1)  # for the operator to act on a schedule

_A_DAY = timedelta(days=1)
_LISTED_WITHIN = timedelta(hours=1)  # the plugin lists its archive twice as often, by default
_NOT_MADE_UP_FOR = timedelta(minutes=65)  # so that one that fails hourly does not come and go
_OLDEST_WITHOUT_A_SCHEDULE = timedelta(days=35)
_DONE, _UNDER_WAY = ("completed", "failed"), ("started", "running", "finalizing")


def is_under_way(backup: Backup) -> bool:
    return backup.phase in _UNDER_WAY


@dataclass(frozen=True, slots=True, kw_only=True)
class Ledger:
    """It needs no pod, and can do without the Backups, so a few lists give one for each Cluster of a fleet."""

    now: datetime
    setup: BackupSetup
    schedules: tuple[Schedule, ...] | None
    stored: BaseBackups | None  # as the ObjectStore lists them
    has_seen_store: bool = False
    backups: tuple[Backup, ...] | None = None  # oldest first
    slack: timedelta = A_MOMENT  # by which anything may be late

    @property
    def methods(self) -> list[str]:
        """Those that the Cluster is set up for."""
        by_plugin = any(s.method == PLUGIN and self.can_run(s) for s in self.schedules or ())
        return [
            *self.setup.built_in,
            *[PLUGIN] * bool(self.setup.store or self.setup.plugin_archives or by_plugin),
        ]

    def can_run(self, schedule: Schedule) -> bool:
        if schedule.method == PLUGIN:
            return schedule.plugin in self.setup.plugins
        return schedule.method in self.setup.built_in

    @property
    def working(self) -> list[Schedule]:
        return [each for each in self.schedules or () if self.can_run(each) and not each.suspended]

    @property
    def impossible(self) -> list[Schedule]:
        return [each for each in self.schedules or () if not (self.can_run(each) or each.suspended)]

    @property
    def suspended(self) -> list[Schedule]:
        """Unless another has taken their place."""
        return [] if self.working else [each for each in self.schedules or () if each.suspended]

    @property
    def _initdb_at(self) -> datetime | None:
        """Unless the node's clock was wrong."""
        return self.setup.initdb_at if self.setup.initdb_at and self.setup.initdb_at <= self.now else None

    def _recorded(self, method: str) -> BaseBackups | None:
        return self.stored if method == PLUGIN else self.setup.built_in[method]

    def _is_of_other_data(self, ended_at: datetime | None) -> bool:
        return bool(ended_at and self._initdb_at and ended_at < self._initdb_at)

    @property
    def superseded_at(self) -> datetime | None:
        """When a major upgrade, or a new Cluster of this name, made backups that are still recorded useless."""
        records = filter(None, map(self._recorded, self.methods))
        return self._initdb_at if any(self._is_of_other_data(each.last) for each in records) else None

    def own(self, method: str) -> list[Backup]:
        """An earlier Cluster of the same name may have left some, and so may an earlier major version."""
        born = max(filter(None, (self.setup.created_at, self._initdb_at)), default=None)
        return [
            b
            for b in self.backups or ()
            if b.method == method and not (born and b.created_at and b.created_at < born)
        ]

    def taken_by(self, method: str) -> BaseBackups | None:
        """None if nothing tells."""
        record = self._recorded(method)
        if record and self._is_of_other_data(record.first or record.last):
            last = None if self._is_of_other_data(record.last) else record.last
            record = replace(record, first=last, last=last)
        ended = [at for b in self.own(method) if b.completed and (at := b.stopped_at or b.created_at)]
        if record and not record.last and method == PLUGIN and not record.failed_at:
            # The archive was listed and is empty, so older ones went elsewhere, as under another serverName.
            ended = [at for at in ended if self.now - at < _LISTED_WITHIN]
        if ended:  # a Backup may outlive its data, so the record says which is the oldest
            record = record or BaseBackups()
            return replace(
                record, first=record.first or max(ended), last=max(record.last or ended[0], *ended)
            )
        has_seen_all = self.has_seen_store and self.schedules is not None and self.backups is not None
        return record or (BaseBackups() if has_seen_all else None)

    @property
    def taken(self) -> BaseBackups | None:
        records = [self.taken_by(method) for method in self.methods]
        known = together(filter(None, records))
        return known if known.last or (records and all(records)) else None

    @property
    def window(self) -> RecoveryWindow | None:
        taken = self.taken
        return RecoveryWindow(taken.first or taken.last, taken.last) if taken and taken.last else None

    @property
    def is_unlisted(self) -> bool:
        """Only a Backup object tells of the last one, which may have gone to another store or serverName."""
        by_plugin = self.taken_by(PLUGIN) if self.setup.store else None
        is_last = by_plugin and self.window and by_plugin.last == self.window.last_backup
        return bool(is_last) and not (self.stored and self.stored.last)

    @property
    def lacks_wal(self) -> bool:
        """A snapshot has the WAL that it needs. A base backup in an object store does not."""
        return self.setup.skips_archiving and bool(self.working) and SNAPSHOT not in self.methods

    def _longest(self, method: str) -> timedelta | None:
        spans = (b.stopped_at - b.started_at for b in self.own(method) if b.stopped_at and b.started_at)
        return max(spans, default=None)

    def _past(self, moment: datetime | None) -> datetime | None:
        return moment + self.slack if moment and moment <= self.now - self.slack else None

    def first_due_at(self) -> datetime | None:
        """A new Cluster has until its schedule's first run, but not more than a day."""
        if (born := self.setup.in_use_since) is None:
            return None
        born = max(born, self._initdb_at or born)
        if any(is_under_way(backup) for method in self.methods for backup in self.own(method)):
            return born + 2 * _A_DAY
        if self.superseded_at:  # it is not empty, as a new one is
            return born
        runs = (next_run(each.cron, max(born, each.created_at or born)) for each in self.working)
        return min(min(filter(None, runs), default=born), born + _A_DAY)

    def without_any_since(self) -> datetime | None:
        taken = self.taken
        return self._past(self.first_due_at()) if taken and not taken.last else None

    def overdue_since(self, schedule: Schedule) -> datetime | None:
        """Once a second run has come, or a day has passed since the first, and a backup has had time to end."""
        if (taken := self.taken_by(schedule.method)) is None:
            return None
        moments = (taken.last, schedule.created_at, self.setup.woken_at, self._initdb_at)
        start = max(filter(None, moments), default=None)
        if start is None or (first := next_run(schedule.cron, start)) is None or first > self.now:
            return None
        second = min(next_run(schedule.cron, first) or first + _A_DAY, first + _A_DAY)
        longest = self._longest(schedule.method)
        if longest is None and any(map(is_under_way, self.own(schedule.method))):
            longest = _A_DAY / 2
        return self._past(second + 2 * (longest or timedelta()))

    def forgotten_since(self) -> datetime | None:
        """With no schedule, something else may take them, at a pace that nothing states."""
        window = self.window
        if (
            self.schedules != ()
            or window is None
            or self.now - window.last_backup < _OLDEST_WITHOUT_A_SCHEDULE
        ):
            return None
        return self._past(window.last_backup + _OLDEST_WITHOUT_A_SCHEDULE)

    def missed_since(self, schedule: Schedule) -> datetime | None:
        """The operator has not made the Backup that is due. Its own time for that allows for its time zone."""
        due = next_run(schedule.cron, schedule.checked_at) if schedule.checked_at else None
        return self._past(max(due, schedule.next_at or due)) if due else None

    def blocker(self, schedule: Schedule) -> Backup | None:
        """A schedule waits for each Backup of its own, and a Backup for the one under way, or else the oldest."""
        waiting = [backup for backup in self.backups or () if backup.phase not in _DONE]
        if not (any(backup.schedule == schedule.name for backup in waiting) and self.missed_since(schedule)):
            return None
        first = next(filter(is_under_way, waiting), waiting[0])
        longest = self._longest(first.method)
        may_take = timedelta() if not is_under_way(first) else _A_DAY if longest is None else 3 * longest
        began = first.started_at or first.created_at
        return first if began and self.now - began >= may_take + self.slack else None

    def failures(self, method: str) -> list[Backup]:
        """Since the last success. A single one counts if a schedule made it, and nothing soon made up for it."""
        taken, own = self.taken_by(method), self.own(method)
        successes = (backup.created_at for backup in own if backup.completed)
        since = max(filter(None, (*successes, self.setup.woken_at)), default=None)
        failed = [
            b for b in own if b.phase == "failed" and b.created_at and not (since and b.created_at <= since)
        ]
        if taken and taken.last and not any(backup.completed for backup in own):
            failed = [b for b in failed if b.created_at and b.created_at > taken.last]
        has_lasted = any(backup.schedule and self._past(backup.created_at) for backup in failed)
        return failed if len(failed) > 1 or has_lasted else []

    def warning_signs(self) -> Iterator[tuple[str, datetime | None]]:
        """Whatever makes the Backups worth reading, with when it began if it may yet grow into a risk."""
        yield from ((f"impossible {each.name}", None) for each in self.impossible)
        yield from ((f"suspended {each.name}", None) for each in self.suspended)
        if self.lacks_wal:
            yield "no WAL", None
        if not self.methods:
            return
        taken = self.taken or BaseBackups()
        failed_at = max(filter(None, (taken.failed_at, self.setup.failed_at)), default=None)
        if failed_at and not (taken.last and taken.last >= failed_at):
            yield "failed", taken.last or self.setup.in_use_since
            if self.now - failed_at > _NOT_MADE_UP_FOR:
                yield "failed long ago", None
        # Another plugin keeps no record but the Backups, so its silence is no sign.
        is_recorded = self.setup.store or self.setup.built_in
        dated = {
            "none": self._past(self.first_due_at()) if is_recorded and not taken.last else None,
            "forgotten": self.forgotten_since(),
            **{f"missed {each.name}": self.missed_since(each) for each in self.working},
            **{f"overdue {each.name}": self.overdue_since(each) for each in self.working},
        }
        yield from ((sign, since) for sign, since in dated.items() if since)
