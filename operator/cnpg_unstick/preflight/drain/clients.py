"""What clients will see of a drain."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.pod_spec import stop_delay
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.preflight.drain.course import Course
from cnpg_unstick.preflight.prediction import Disruption


def disruption_of(*courses: Course) -> Disruption:
    """The worst that any order of evictions brings."""
    if any(course.evicts_primary for course in courses):
        return Disruption.RESTART
    return Disruption.SWITCHOVER if any(course.switches_over for course in courses) else Disruption.NONE


def what_clients_see(snapshot: Snapshot, course: Course) -> Iterator[str]:
    cluster = snapshot.cluster
    if course.evicts_primary:
        yield _evicted_primary(snapshot)
    elif course.switches_over:
        unasked = ", even though the Cluster is supervised" if cluster.supervised else ""
        yield f"The operator switches over from {cluster.current_primary}{unasked}. Clients reconnect once."
    needed = cluster.standbys_for_a_commit
    if course.fewest_standbys < needed and all(len(ending.standbys) >= needed for ending in course.endings):
        yield (
            f"Commits pause while a standby moves: synchronous replication requires {needed}, and fewer would "
            "stream. To avoid that, add an instance, or set postgresql.synchronous.dataDurability: preferred."
        )
    if any(ending.primary != cluster.current_primary for ending in course.endings):
        yield from _of_a_new_primary(snapshot)


def _evicted_primary(snapshot: Snapshot) -> str:
    cluster = snapshot.cluster
    until = "a standby is promoted" if snapshot.standbys else "its pod runs again"
    # The manager skips the smart shutdown where the pod's grace period would not cover it.
    waits = cluster.smart_shutdown.total_seconds() < stop_delay(cluster)
    wait = format_duration(cluster.smart_shutdown)
    longer = f" A client that stays connected adds up to {wait} (smartShutdownTimeout)."
    return (
        f"No budget protects the primary, {cluster.current_primary}, so it can be evicted without a switchover. "
        f"New connections are refused until {until}.{longer if waits else ''}"
    )


def _of_a_new_primary(snapshot: Snapshot) -> Iterator[str]:
    status = snapshot.primary.status if snapshot.primary else None
    if status and status.logical_slots:
        yield (
            f"The new primary lacks logical slot {listed(status.logical_slots)}, unless that is a failover slot "
            "which is synchronized to the standbys."
        )
    if behind := [
        pod.name for pod in snapshot.standbys if (snapshot.lag(pod) or 0) > snapshot.policy.max_lag
    ]:
        yield f"Replay lags on {listed(behind)}. Writes pause until the new primary has caught up."
