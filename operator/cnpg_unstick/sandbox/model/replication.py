"""WAL flowing to the standbys, under a client that writes whenever it can."""

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.history import WritePause
from cnpg_unstick.sandbox.model.instance import REPLICATING, Stage, exceeds

WAL_BYTES_PER_SECOND = 2**16


def step(cluster: Cluster) -> None:
    """Work out who streams, and whether the client can commit."""
    primary = cluster.primary
    sending = primary.stage in REPLICATING or primary.stage is Stage.DEMOTING
    sending = sending and cluster.reached(cluster.promoted_at + cluster.durations.reconnection)
    for standby in cluster.instances.values():
        pod = standby.pod
        listening = pod is not None and pod.stage in REPLICATING and not standby.faults.disconnected
        standby.streaming = sending and listening and not standby.leads and standby.lost_wal_since is None
        if pod and standby.streaming:
            standby.timeline, standby.primary_limits = primary.timeline, primary.primary_limits
            needed, standby.unread_limits = (standby.unread_limits, standby.primary_limits), ()
            standby.replay_paused |= any(exceeds(limits, pod.limits) for limits in needed)
    _ship(cluster)

    if _commits_succeed(cluster):
        cluster.write_pause = None
    elif cluster.write_pause is None:
        cluster.write_pause = WritePause(cluster.now)
        cluster.history.write_pauses.append(cluster.write_pause)
    cluster.history.most_down = max(cluster.history.most_down, len(cluster.down))


def flow(cluster: Cluster, until: float) -> None:
    """Let time pass in which nothing but the WAL moves."""
    if cluster.write_pause:
        cluster.write_pause.seconds = until - cluster.write_pause.start
    else:
        primary = cluster.primary
        primary.received += (until - cluster.now) * WAL_BYTES_PER_SECOND
        cluster.acknowledged = primary.replayed = primary.received
    _ship(cluster)
    cluster.now = until


def _ship(cluster: Cluster) -> None:
    position = cluster.primary.received
    for standby in cluster.instances.values():
        if standby.streaming:
            standby.received = position
            if not standby.replay_paused:
                standby.replayed = position - standby.faults.replay_lag


def _commits_succeed(cluster: Cluster) -> bool:
    primary = cluster.primary
    pod = primary.pod
    # Clients come through a Service, which goes by readiness and the role label.
    if not (pod and pod.configuration and primary.up and pod.role == "primary"):
        return False
    quorum = pod.configuration.quorum
    if quorum is None or cluster.is_replica:
        return True
    confirming = sum(each.streaming and name in quorum.names for name, each in cluster.instances.items())
    return confirming >= quorum.number
