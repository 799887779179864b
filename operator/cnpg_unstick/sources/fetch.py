"""The live reads that take more than one list or a GET by name."""

from typing import TYPE_CHECKING

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import ApiError, Json, list_items
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.logs import operator_lines
from cnpg_unstick.sources.related import read_pvc

if TYPE_CHECKING:
    from cnpg_unstick.sources.bundle import Bundle
    from cnpg_unstick.sources.live import Reader

_OPERATOR_LOG_LINES = 2000


async def own_namespace(reader: "Reader", bundle: "Bundle") -> list[Json]:
    name = reader.reach.own_namespace or next((operator.namespace for operator in bundle.operators), None)
    return await reader.by_name(resources.NAMESPACES, None, filter(None, [name]))


async def backups(reader: "Reader", bundle: "Bundle") -> list[Json]:
    try:
        return await list_items(reader.api, resources.BACKUPS.path(bundle.cluster.namespace))
    except ApiError as error:
        if error.status == 404:
            return []  # without their CRD there are none
        raise


async def events(reader: "Reader", bundle: "Bundle") -> list[Json]:
    selectors = [f"reason=UpgradingInstance,involvedObject.name={bundle.cluster.name}"]
    if bundle.objects.get(Subject.JOBS):
        selectors.append("reason=FailedCreate,involvedObject.kind=Job")
    path = resources.EVENTS.path(bundle.cluster.namespace)
    return await reader.lists((path, {"fieldSelector": selector}) for selector in selectors)


async def own_nodes(reader: "Reader", bundle: "Bundle") -> list[Json]:
    names = sorted({pod.node for pod in bundle.pods if pod.node})
    return await reader.lists(
        (resources.NODES.path(), {"fieldSelector": f"metadata.name={n}"}) for n in names
    )


def volume_names(bundle: "Bundle") -> list[str]:
    return [volume for claim in bundle.objects.get(Subject.PVCS, ()) if (volume := read_pvc(claim).volume)]


async def volumes(reader: "Reader", bundle: "Bundle") -> list[Json]:
    """They matter only to a pod that has to move, and then so does every node."""
    await reader.put(bundle, Subject.NODES, list_items(reader.api, resources.NODES.path()))
    return [await reader.api.get(resources.VOLUMES.path(name=name)) for name in volume_names(bundle)]


async def webhooks(reader: "Reader", bundle: "Bundle") -> list[Json]:
    """What a webhook is blamed for may be the API server's own doing, if that is old."""
    await reader.add_kubernetes_version(bundle)
    return await list_items(reader.api, resources.WEBHOOKS.path())


async def operator_log(reader: "Reader", bundle: "Bundle") -> list[Json]:
    operator = next(iter(bundle.operators), None)
    if reader.logs is None or operator is None or operator.leader is None:
        raise ApiError(404, "no pod of the operator is seen to lead")
    try:
        text = await reader.logs.tail(operator.namespace, operator.leader, "manager", _OPERATOR_LOG_LINES)
    except ApiError as error:  # the kubelet serves it, and a verdict must not hang on that
        raise ApiError(404, error.message) from error
    return operator_lines(text).get(bundle.cluster.key, [])
