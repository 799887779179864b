"""The operator discards a standby that is marked unrecoverable, and a Job clones the primary in its place."""

from cnpg_unstick.sandbox.model import phases
from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.history import OPERATOR, Discard
from cnpg_unstick.sandbox.model.instance import Instance

_FIRST_RELEASE = (1, 28)


def reads_marks(cluster: Cluster) -> bool:
    return tuple(map(int, cluster.environment.operator.release.version.split("."))) >= _FIRST_RELEASE


def discard_a_marked_standby(cluster: Cluster) -> bool:
    """A primary is spared, and keeps its mark. The clone takes the old name, as it does from 1.30."""
    spared = (cluster.primary.name, cluster.target)
    marked = (each for each in cluster.instances.values() if each.is_marked and each.name not in spared)
    if not reads_marks(cluster) or (instance := next(marked, None)) is None:
        return False
    history = cluster.history
    marked_at = max(mark.at for mark in history.marks if mark.pod == instance.name)
    has_led = any(each.pod == instance.name and each.at >= marked_at for each in history.promotions)
    history.discards.append(Discard(cluster.now, instance.name, has_led))
    instance.joining_since = cluster.now
    cluster.delete_pod(instance.name, OPERATOR)
    cluster.set_phase(phases.CREATING_REPLICA, f"Creating replica {instance.name}-join")
    return True


def has_joined(cluster: Cluster, instance: Instance) -> bool:
    """The copy takes its time, and begins again if the primary is lost."""
    if instance.joining_since is None:
        return True
    primary = cluster.primary
    if instance.pod or primary.pod is None or not primary.up or instance.faults.disconnected:
        return False
    if not cluster.reached(max(instance.joining_since, primary.pod.ready_since) + cluster.durations.cloning):
        return False
    instance.joining_since = instance.lost_wal_since = None
    instance.leads, instance.timeline = False, primary.timeline
    instance.received = instance.replayed = primary.received
    return True
