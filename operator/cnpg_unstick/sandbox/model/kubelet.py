"""Starts a pod's containers, probes them, and ends them."""

import math

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.instance import NO_SPACE, PENDING, Instance, Pod, Stage
from cnpg_unstick.sandbox.model.pod_manifest import memory_limit_of, secrets_of

_KILLED_AFTER = 40  # seconds
_MOST_RESTARTS = 12


def step(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    if instance.node in cluster.environment.silent_nodes:
        return
    if pod.deleted_at is not None:
        if cluster.reached(pod.deleted_at + _shutdown_time(cluster, instance, pod)):
            instance.pod = None
    elif pod.stage is Stage.INITIALIZING and instance.node in cluster.environment.cordoned_nodes:
        pod.stage_ends = None
    elif pod.stage in PENDING or pod.stage is Stage.CRASHED:
        _start_container(cluster, instance, pod)
    elif pod.stage is Stage.RECOVERING and is_starved(cluster, pod):
        _kill_for_memory(cluster, pod)

    passes = pod.stage is Stage.RUNNING
    if passes != pod.ready:
        delay = cluster.durations.turning_ready if passes else cluster.durations.turning_unready
        if cluster.reached(pod.stage_since + delay):
            pod.set_ready(passes, cluster.now)


def _shutdown_time(cluster: Cluster, instance: Instance, pod: Pod) -> float:
    if pod.stage is not Stage.DRAINING:
        return cluster.durations.fast_shutdown
    if instance.leads and cluster.client_connected:
        return float(cluster.spec.get("smartShutdownTimeout", 180)) + cluster.durations.fast_shutdown
    return cluster.durations.standby_shutdown


def is_starved(cluster: Cluster, pod: Pod) -> bool:
    return memory_limit_of(pod.template) in cluster.environment.too_little_memory


def _kill_for_memory(cluster: Cluster, pod: Pod) -> None:
    if cluster.waited(pod, _KILLED_AFTER):
        # The real one never gives up. This one does, so that the Cluster comes to rest.
        back_off = cluster.durations.back_off if pod.restarts < _MOST_RESTARTS else math.inf
        pod.exit_container(cluster.now, down_for=back_off, how=(137, "OOMKilled"))


def _start_container(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    environment = cluster.environment
    if not cluster.waited(pod, cluster.durations.pod_initialization):
        return
    if pod.stage in PENDING and pod.template.image in environment.missing_images:
        if pod.stage is not Stage.IMAGE_MISSING:
            pod.enter(Stage.IMAGE_MISSING, cluster.now)
    elif pod.stage in PENDING and secrets_of(pod.template) & environment.missing_secrets:
        if pod.stage is not Stage.SECRET_MISSING:
            pod.enter(Stage.SECRET_MISSING, cluster.now)
    elif instance.is_full:
        if pod.stage is not Stage.CRASHED or pod.exit != NO_SPACE:  # it stands for a crash loop
            pod.exit_container(cluster.now, down_for=0, how=NO_SPACE)
    elif not pod.ever_ran and pod.manager.version in environment.crashing_releases:
        if pod.stage is not Stage.CRASHED:
            pod.restarts += 1
            pod.exit_container(cluster.now, down_for=0)
    else:
        pod.restarts += pod.stage is Stage.CRASHED
        pod.started_at = cluster.now
        pod.enter(Stage.STARTING, cluster.now)
