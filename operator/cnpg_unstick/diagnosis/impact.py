"""How bad it is at this moment, whatever the cause."""

from cnpg_unstick.diagnosis.archiving import archiving_fails
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Impact


def impact_of(snapshot: Snapshot) -> Impact | None:
    cluster, primary = snapshot.cluster, snapshot.primary
    is_turned_off = snapshot.is_being_deleted or cluster.is_hibernating
    if is_turned_off or Subject.PODS in snapshot.gaps or cluster.is_fenced(cluster.current_primary):
        return None
    if primary is None or not primary.up or cluster.target_primary != primary.name:
        return Impact.DOWN
    if _commits_wait(snapshot, primary):
        return Impact.DOWN
    working = [_works(snapshot, standby) for standby in snapshot.standbys]
    if sum(each is not False for each in working) < cluster.instances - 1 or archiving_fails(snapshot):
        return Impact.DEGRADED
    return None if None in working else Impact.NONE


def _works(snapshot: Snapshot, standby: Instance) -> bool | None:
    if not standby.up or (standby.status and standby.status.replay_paused):
        return False
    return snapshot.is_connected(standby)


def _commits_wait(snapshot: Snapshot, primary: Instance) -> bool:
    """Standbys outside the Cluster are not reported, so with any of those it cannot be told."""
    sync = snapshot.cluster.postgres.synchronous
    if not (sync and sync.required) or sync.names_before or sync.names_after or snapshot.cluster.is_replica:
        return False
    if primary.status is None:
        return len(snapshot.standbys) < sync.number
    return sum(link.streaming for link in primary.status.standbys.values()) < sync.number
