"""The live reads that take more than one list or a GET by name."""

from datetime import datetime
from typing import TYPE_CHECKING

from cnpg_unstick.cnpg.pod_spec import POSTGRES
from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import ApiError, Json, each_item, list_items
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.policy import Policy
from cnpg_unstick.model.related import Job
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.sources.archive_logs import lines_in, logs_about_the_archive
from cnpg_unstick.sources.controllers import homes_of_controllers, strictest
from cnpg_unstick.sources.logs import operator_lines
from cnpg_unstick.sources.objects import Objects, PartlyReadError
from cnpg_unstick.sources.related import cluster_named_by, read_job, read_pvc

if TYPE_CHECKING:  # it imports asyncio, which a command on files does without
    from cnpg_unstick.sources.access import Access

_OPERATOR_LOG_LINES = 2000
_INSTANCE_LOG_LINES = 1000
_MOST_LOGS = 6
_MOST_SUSPECTS = 4
_NO_SUCH_LOG = (400, 404)  # the container has not run, or its pod is gone


async def own_namespace(reader: "Access", bundle: Objects) -> list[Json]:
    """With no controller to be found, a pause on the operator's Namespace holds a terminal all the same."""
    if reader.reach.own_namespace:
        return await reader.by_name(resources.NAMESPACES, None, [reader.reach.own_namespace])
    deployments, leases = await reader.search_for_controllers()
    beside_the_operator = [b for b in bundle.objects.get(Subject.OPERATOR, ()) if b["kind"] == "Deployment"]
    homes = homes_of_controllers(
        bundle.cluster.namespace, [*(deployments or ()), *beside_the_operator], leases or ()
    )
    found, unseen = [], None
    if not homes and deployments is None and leases is None:
        unseen = "to find the controller, you need the right to list Deployments or Leases in all namespaces"
    for name in sorted(homes or {operator.namespace for operator in bundle.operators}):
        try:
            found += await reader.by_name(resources.NAMESPACES, None, [name])
        except ApiError as error:
            if not error.will_recur:
                raise
            unseen = error.message
    if unseen:
        raise PartlyReadError(unseen, strictest(found))
    return strictest(found)


async def backups(reader: "Access", bundle: Objects) -> list[Json]:
    try:
        return await list_items(reader.api, resources.BACKUPS.path(bundle.cluster.namespace))
    except ApiError as error:
        if error.status == 404:
            return []  # without their CRD there are none
        raise


async def naming_the_cluster(resource: resources.Resource, reader: "Access", bundle: Objects) -> list[Json]:
    """They show only risks, and a stall must be reported without them."""
    try:
        bodies = each_item(reader.api, resource.path(bundle.cluster.namespace))
        return [body async for body in bodies if cluster_named_by(body) == bundle.cluster.name]
    except ApiError as error:
        if error.status == 404:
            return []  # without their CRD there are none
        if error.not_passed_on:
            raise
        raise PartlyReadError(error.message) from error


async def events(reader: "Access", bundle: Objects) -> list[Json]:
    """Of the Cluster, and of whatever of its own is in trouble."""
    cluster = bundle.cluster
    selectors = [f"reason=UpgradingInstance,involvedObject.name={cluster.name}"]
    if cluster.updates_in_place:
        selectors.append(f"reason=InstanceManagerUpgradeFailed,involvedObject.name={cluster.name}")
    if bundle.objects.get(Subject.JOBS):
        selectors.append("reason=FailedCreate,involvedObject.kind=Job")
    if "projectedVolumeTemplate" in cluster.pod_fields:  # a running pod shows that a source of it is gone
        selectors.append("reason=FailedMount")
    ready = {pod.name for pod in bundle.pods if pod.ready}
    troubled = [name for name in cluster.instance_names if name not in ready]
    troubled += [job.pod for job in _unfinished_jobs(bundle) if job.pod and not job.running]
    if any(line.get("sign") == Sign.NO_SPACE for line in bundle.objects.get(Subject.INSTANCE_LOGS, ())):
        troubled.append(cluster.current_primary)  # its PVC may have grown since
    names = [*dict.fromkeys((*troubled, *cluster.resizing_claims))][:_MOST_SUSPECTS]
    selectors += [f"involvedObject.name={name}" for name in names]
    path = resources.EVENTS.path(cluster.namespace)
    return await reader.lists((path, {"fieldSelector": selector}) for selector in selectors)


def _unfinished_jobs(bundle: Objects) -> list[Job]:
    jobs = (read_job(body, bundle.objects.get(Subject.PODS, ())) for body in bundle.owned(Subject.JOBS))
    return [job for job in jobs if not job.complete]


async def own_nodes(reader: "Access", bundle: Objects) -> list[Json]:
    names = sorted({pod.node for pod in bundle.pods if pod.node})
    return await reader.lists(
        (resources.NODES.path(), {"fieldSelector": f"metadata.name={n}"}) for n in names
    )


def volume_names(bundle: Objects) -> list[str]:
    return [volume for pvc in bundle.objects.get(Subject.PVCS, ()) if (volume := read_pvc(pvc).volume)]


async def volumes(reader: "Access", bundle: Objects) -> list[Json]:
    """They matter only to a pod that has to move, and then so does every node."""
    await reader.put(bundle, Subject.NODES, list_items(reader.api, resources.NODES.path()))
    return [await reader.api.get(resources.VOLUMES.path(name=name)) for name in volume_names(bundle)]


async def webhooks(reader: "Access", bundle: Objects) -> list[Json]:
    """What a webhook is blamed for may be the API server's own doing, if that is old."""
    await reader.add_kubernetes_version(bundle)
    return await list_items(reader.api, resources.WEBHOOKS.path())


async def operator_log(reader: "Access", bundle: Objects) -> list[Json]:
    operator = next(iter(bundle.operators), None)
    if reader.logs is None or operator is None or operator.leader is None:
        raise ApiError(404, "cannot tell which of the operator's pods is the leader")
    try:
        text = await reader.logs.tail(operator.namespace, operator.leader, "manager", _OPERATOR_LOG_LINES)
    except ApiError as error:
        if error.not_passed_on:
            raise
        # The kubelet serves it, and a stall must be reported even with that node gone.
        raise PartlyReadError(error.message, failed=_has_failed(error)) from error
    return operator_lines(text).get(bundle.cluster.key, [])


def _has_failed(log_read: ApiError) -> bool:
    return log_read.status not in (*_NO_SUCH_LOG, 403)


async def instance_logs(reader: "Access", bundle: Objects) -> list[Json]:
    import asyncio  # not above: a command on files loads this module too, and it costs a tenth of a second

    logs, namespace = reader.logs, bundle.cluster.namespace
    if logs is None or not reader.reach.instance_logs:
        raise ApiError(403, "the chart's rights.logs is off")
    wanted = _logs_worth_reading(bundle, reader.api.now())[:_MOST_LOGS]
    wanted += logs_about_the_archive(bundle, _unfinished_jobs(bundle))
    tails = await asyncio.gather(
        *(
            logs.tail(namespace, pod, container, _INSTANCE_LOG_LINES, previous=old)
            for pod, container, old in wanted
        ),
        return_exceptions=True,
    )
    errors: list[ApiError] = []
    for tail in tails:
        if isinstance(tail, ApiError) and not tail.not_passed_on:
            errors.append(tail)
        elif isinstance(tail, BaseException):
            raise tail
    found = [
        line
        for (_, container, _), tail in zip(wanted, tails, strict=True)
        if isinstance(tail, str)
        for line in lines_in(container, tail)
    ]
    # The kubelets serve them, and a stall must be reported even with a node gone.
    if failure := next(filter(_has_failed, errors), None):
        raise PartlyReadError(failure.message, found, failed=True)
    if errors and len(errors) == len(tails):
        raise PartlyReadError(errors[0].message)
    return found


def _logs_worth_reading(bundle: Objects, now: datetime) -> list[tuple[str, str, bool]]:
    """Each a pod, a container, and whether it is that container's previous run."""
    cluster = bundle.cluster
    snapshot = Snapshot(now=now, cluster=cluster, instances=bundle.instances, policy=Policy())
    hashes = [pod.config_hash for pod in snapshot.instances]
    wanted = [(job.pod, job.container, False) for job in _unfinished_jobs(bundle) if job.pod]
    for pod in sorted(snapshot.instances, key=lambda pod: (pod is not snapshot.primary, pod.up)):
        is_primary = pod.name in (cluster.current_primary, cluster.target_primary)
        stands_out = len(set(hashes)) > 1 and hashes.count(pod.config_hash) == 1
        is_idle = not snapshot.is_connected(pod) or (pod.status and pod.status.replay_paused)
        if (filler := pod.filling) and (filler.running_since or filler.restarts or pod.trouble):
            wanted.append((pod.name, filler.container, False))
            if filler.restarts and filler.running_since:
                wanted.append((pod.name, filler.container, True))
        if pod.active and (is_primary or not pod.ready or stands_out or is_idle):
            wanted.append((pod.name, POSTGRES, False))
            if pod.restarts and not pod.ready:
                wanted.append((pod.name, POSTGRES, True))
    return wanted
