"""Moves a Cluster through time, from one thing that happens to the next."""

import math

from cnpg_unstick.sandbox.model import kubelet, manager, reconciler, replication
from cnpg_unstick.sandbox.model.cluster import Cluster


def advance(cluster: Cluster, until: float) -> None:
    """The outcome is the same in one stride as in many, and time at rest costs nothing."""
    if cluster.wake_at > cluster.now + cluster.durations.reaction:
        cluster.reached(cluster.now + cluster.durations.reaction)  # a fault may have been switched since
    while cluster.wake_at <= until:
        replication.flow(cluster, cluster.wake_at)
        _step(cluster)
    replication.flow(cluster, max(until, cluster.now))


def _step(cluster: Cluster) -> None:
    before = _state(cluster)
    cluster.wake_at = math.inf
    reconciler.reconcile(cluster)  # first, so that it learns of the rest one reaction late
    for actor in (kubelet, manager):
        for instance in cluster.instances.values():
            if instance.pod:
                actor.step(cluster, instance, instance.pod)
    replication.step(cluster)
    if _state(cluster) != before:
        cluster.reached(cluster.now + cluster.durations.reaction)
    cluster.at_rest = cluster.wake_at == math.inf


def _state(cluster: Cluster) -> list[object]:
    """Whatever one actor changes and another reads, but the status: writing that wakes the Cluster."""
    return [
        (each.streaming, each.replay_paused, pod.stage, pod.ready, pod.role, pod.manager, pod.configuration)
        for each in cluster.instances.values()
        if (pod := each.pod)
    ]
