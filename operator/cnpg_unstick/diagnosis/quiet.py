"""Whether a Cluster that was only polled needs a full reading. The checks decide that, and a few early signs."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta

from cnpg_unstick.model.check import Check, CheckName
from cnpg_unstick.model.instance import PgStatus
from cnpg_unstick.model.snapshot import Snapshot

_WAL_SEGMENT = 16 * 2**20
_WAL_FILES_IN_PASSING = 2  # that wait for the archiver of a busy primary
_A_QUIET_SOURCE = timedelta(minutes=10)  # a busy one archives a file every five, by default


def may_be_stuck(snapshot: Snapshot, checks: Mapping[CheckName, Check]) -> bool:
    fails = any(check.fails for name, check in checks.items() if name.decides_state)
    return fails or any(sign(snapshot) for sign in _EARLY_SIGNS)


def failing_as_risks(checks: Mapping[CheckName, Check]) -> frozenset[CheckName]:
    """They may fail for months, so only a change in them is worth a reading."""
    return frozenset(name for name, check in checks.items() if check.fails and not name.decides_state)


def _answers(snapshot: Snapshot) -> Iterator[PgStatus]:
    return (pod.status for pod in snapshot.instances if pod.status)


def _restart_is_due(snapshot: Snapshot) -> bool:
    return any(status.pending_restart or status.restarting for status in _answers(snapshot))


def _wal_waits(snapshot: Snapshot) -> bool:
    return any(status.waiting_wal_files > _WAL_FILES_IN_PASSING for status in _answers(snapshot))


def _standby_lags(snapshot: Snapshot) -> bool:
    """Only a standby itself says that its replay is paused."""
    return any(
        not link.streaming or (status.lsn or 0) - (link.replay_lsn or 0) > _WAL_SEGMENT
        for status in _answers(snapshot)
        for name, link in status.standbys.items()
        if snapshot.instance(name)
    )


def _replica_cluster_takes_writes(snapshot: Snapshot) -> bool:
    return snapshot.cluster.is_replica and any(status.is_primary for status in _answers(snapshot))


def _source_has_long_been_quiet(snapshot: Snapshot) -> bool:
    """Only a log tells that from a source that is lost."""
    cluster, status = snapshot.cluster, snapshot.primary.status if snapshot.primary else None
    if not cluster.is_replica or status is None or status.receiving_wal:
        return False
    has_restored = status.archived_at is not None and snapshot.now - status.archived_at < _A_QUIET_SOURCE
    return not (cluster.fetches_from_source and has_restored)


# Of trouble that fails no check on what a poll sees. Each costs a reading at every poll while it holds.
_EARLY_SIGNS: tuple[Callable[[Snapshot], bool], ...] = (
    _restart_is_due,
    _wal_waits,
    _standby_lags,
    _replica_cluster_takes_writes,
    _source_has_long_been_quiet,
)
