"""Tells a standby whose replay has stopped from one that is only slow."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Replay, Snapshot

_TOO_LONG = timedelta(seconds=45)  # by default a query may hold replay up for 30 s


def _behind_since(snapshot: Snapshot, standby: Instance) -> datetime | None:
    """When the primary wrote the first record that it has yet to replay. The figure lingers once it has caught up."""
    link = snapshot.replication(standby)
    if standby.status and link and link.streaming and link.replay_lag > _TOO_LONG and snapshot.lag(standby):
        return snapshot.now - link.replay_lag
    return None


def replay_stuck_since(snapshot: Snapshot, standby: Instance) -> datetime | None:
    began = _behind_since(snapshot, standby)
    if began is None or standby.name in snapshot.seen_replaying:
        return None
    seen = snapshot.history.lagging.get(standby.name) if snapshot.history else None
    since = max(began, seen.moved_at) if seen and seen.moved_at else began
    return since if snapshot.now - since > _TOO_LONG else None


def lagging(snapshot: Snapshot, earlier: Mapping[str, Replay]) -> dict[str, Replay]:
    found = {}
    for standby in snapshot.standbys:
        if _behind_since(snapshot, standby) and standby.status and (lsn := standby.status.lsn):
            before = earlier.get(standby.name, Replay(lsn))
            found[standby.name] = before if lsn == before.lsn else Replay(lsn, snapshot.now)
    return found
