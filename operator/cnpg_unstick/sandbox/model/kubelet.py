"""Starts a pod's containers, probes them, and ends them."""

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.instance import PENDING, Instance, Pod, Stage


def step(cluster: Cluster, instance: Instance, pod: Pod) -> None:
    if pod.deleted_at is not None:
        if cluster.reached(pod.deleted_at + _shutdown_time(cluster, instance, pod)):
            instance.pod = None
    elif pod.stage in PENDING or pod.stage is Stage.CRASHED:
        _start_container(cluster, pod)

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


def _start_container(cluster: Cluster, pod: Pod) -> None:
    environment = cluster.environment
    if not cluster.waited(pod, cluster.durations.pod_initialization):
        return
    if pod.stage in PENDING and pod.template.image in environment.missing_images:
        if pod.stage is not Stage.IMAGE_MISSING:
            pod.enter(Stage.IMAGE_MISSING, cluster.now)
    elif not pod.ever_ran and pod.manager.version in environment.crashing_releases:
        if pod.stage is not Stage.CRASHED:
            pod.restarts += 1
            pod.exit_container(cluster.now, down_for=0)
    else:
        pod.restarts += pod.stage is Stage.CRASHED
        pod.started_at = cluster.now
        pod.enter(Stage.STARTING, cluster.now)
