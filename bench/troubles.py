"""Edits that turn the healthy recording into a Cluster in trouble."""

import json

from bench.front import CORDONED
from cnpg_unstick.cnpg import phases
from cnpg_unstick.sandbox.model.documents import Json


def _primary(cluster: Json, pods: list[Json]) -> Json:
    return next(pod for pod in pods if pod["metadata"]["name"] == cluster["status"]["currentPrimary"])


def _give_another_image(cluster: Json, pod: Json) -> None:
    image = cluster["status"]["image"]
    pod.update(json.loads(json.dumps(pod).replace(image, f"{image}.99")))


def _strand(cluster: Json, pod: Json) -> None:
    """On an image that cannot be pulled, and that the spec no longer names."""
    _give_another_image(cluster, pod)
    status = pod["status"]
    status["phase"] = "Pending"
    next(each for each in status["conditions"] if each["type"] == "Ready")["status"] = "False"
    status["containerStatuses"][0] |= {"ready": False, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    cluster["status"]["instancesStatus"]["healthy"].remove(pod["metadata"]["name"])
    cluster["status"]["readyInstances"] -= 1
    cluster["status"]["phase"] = "Waiting for the instances to become active"


def standby_on_a_cordoned_node(_: Json, pods: list[Json]) -> None:
    pods[-1]["spec"]["nodeName"] = CORDONED


def stranded_standby_on_a_cordoned_node(cluster: Json, pods: list[Json]) -> None:
    standby_on_a_cordoned_node(cluster, pods)
    _strand(cluster, pods[-1])
    cluster["metadata"]["annotations"]["cnpg-unstick.io/repair"] = "replicas"


def stranded_primary(cluster: Json, pods: list[Json]) -> None:
    """With no standby to fail over to."""
    pods[:] = [primary := _primary(cluster, pods)]
    names = [primary["metadata"]["name"]]
    cluster["spec"]["instances"] = 1
    cluster["status"] |= {"instances": 1, "readyInstances": 1, "instanceNames": names}
    cluster["status"]["instancesStatus"] = {"healthy": names.copy()}
    _strand(cluster, primary)


def awaited_switchover(cluster: Json, pods: list[Json]) -> None:
    _give_another_image(cluster, _primary(cluster, pods))
    cluster["spec"]["primaryUpdateStrategy"] = "supervised"
    cluster["status"]["phase"] = phases.WAITING_FOR_USER
