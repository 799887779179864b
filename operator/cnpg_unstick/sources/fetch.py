"""The live reads that take more than one list or a GET by name."""

import re
from collections import defaultdict
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from cnpg_unstick.cnpg.pod_spec import POSTGRES
from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import SMALL_PAGE, ApiError, Json, Query, each_if_defined, each_item
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.policy import Policy
from cnpg_unstick.model.related import Job
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.sources.archive_logs import lines_in, logs_about_the_archive
from cnpg_unstick.sources.controllers import homes_of_controllers, strictest
from cnpg_unstick.sources.logs import operator_lines
from cnpg_unstick.sources.objects import Objects, PartlyReadError
from cnpg_unstick.sources.related import cluster_named_by, read_job, read_pvc
from cnpg_unstick.sources.scheduling import read_node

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


async def _trimmed_list(
    reader: "Access", subject: Subject, path: str, query: Query | None = None
) -> list[Json]:
    return [reader.trim(subject, body) async for body in each_item(reader.api, path, query, SMALL_PAGE)]


async def naming_the_cluster(
    subject: Subject, resource: resources.Resource, reader: "Access", bundle: Objects
) -> list[Json]:
    """No label or field selector picks those of one Cluster, so one list serves its whole namespace."""
    path = resource.path(bundle.cluster.namespace)

    async def read() -> dict[str, list[Json]]:
        by_cluster = defaultdict(list)
        async for body in each_if_defined(reader.api, path):
            by_cluster[cluster_named_by(body)].append(reader.trim(subject, body))
        return by_cluster

    try:
        return (await reader.share(bundle, subject, path, read)).get(bundle.cluster.name, [])
    except ApiError as error:
        if error.not_passed_on or subject is Subject.BACKUPS:
            raise
        # The other kinds show only risks, and a stall must be reported without them.
        raise PartlyReadError(error.message) from error


async def events(reader: "Access", bundle: Objects) -> list[Json]:
    """Of the Cluster, and of whatever of its own is in trouble."""
    cluster = bundle.cluster
    selectors = [f"reason=UpgradingInstance,involvedObject.name={cluster.name}"]
    if cluster.updates_in_place:
        selectors.append(f"reason=InstanceManagerUpgradeFailed,involvedObject.name={cluster.name}")
    of_the_namespace = []
    if bundle.objects.get(Subject.JOBS):
        of_the_namespace.append("reason=FailedCreate,involvedObject.kind=Job")
    if "projectedVolumeTemplate" in cluster.pod_fields:  # a running pod shows that a source of it is gone
        of_the_namespace.append("reason=FailedMount")
    ready = {pod.name for pod in bundle.pods if pod.ready}
    troubled = [name for name in cluster.instance_names if name not in ready]
    troubled += [job.pod for job in _unfinished_jobs(bundle) if job.pod and not job.running]
    if any(line.get("sign") == Sign.NO_SPACE for line in bundle.objects.get(Subject.INSTANCE_LOGS, ())):
        troubled.append(cluster.current_primary)  # its PVC may have grown since
    names = [*dict.fromkeys((*troubled, *cluster.resizing_pvcs))][:_MOST_SUSPECTS]
    selectors += [f"involvedObject.name={name}" for name in names]
    path = resources.EVENTS.path(cluster.namespace)

    async def read(selector: str) -> list[Json]:
        return await _trimmed_list(reader, Subject.EVENTS, path, {"fieldSelector": selector})

    return await reader.joined(
        *map(read, selectors),
        *(reader.share(bundle, Subject.EVENTS, (path, s), partial(read, s)) for s in of_the_namespace),
    )


def _unfinished_jobs(bundle: Objects) -> list[Job]:
    jobs = (read_job(body, bundle.objects.get(Subject.PODS, ())) for body in bundle.owned(Subject.JOBS))
    return [job for job in jobs if not job.complete]


async def own_nodes(reader: "Access", bundle: Objects) -> list[Json]:
    """Those of its pods are never shared. Any others that were read for it stay."""
    names, path = {pod.node for pod in bundle.pods if pod.node}, resources.NODES.path()
    selectors = ({"fieldSelector": f"metadata.name={name}"} for name in sorted(names))
    own = await reader.joined(*(_trimmed_list(reader, Subject.NODES, path, each) for each in selectors))
    if not bundle.every_node:
        return own
    found = [each for each in bundle.every_node if each[0].name not in names]
    found = sorted((*found, *((read_node(body), body) for body in own)), key=lambda each: each[0].name)
    bundle.nodes = tuple(node for node, _ in found)
    return [body for _, body in found]


def volume_names(bundle: Objects) -> list[str]:
    return [volume for pvc in bundle.objects.get(Subject.PVCS, ()) if (volume := read_pvc(pvc).volume)]


async def volumes(reader: "Access", bundle: Objects) -> list[Json]:
    """They matter only to a pod that has to move, and then so does every node."""

    async def read() -> list[tuple[Node, Json]]:
        bodies = await _trimmed_list(reader, Subject.NODES, resources.NODES.path())
        return [(read_node(body), body) for body in bodies]

    async def every_node() -> list[Json]:
        bundle.every_node, bundle.nodes = (), None
        bundle.every_node = await reader.share(bundle, Subject.VOLUMES, None, read)
        return await own_nodes(reader, bundle)

    await reader.put(bundle, Subject.NODES, every_node())
    return [await reader.api.get(resources.VOLUMES.path(name=name)) for name in volume_names(bundle)]


async def webhooks(reader: "Access", bundle: Objects) -> list[Json]:
    """What a webhook is blamed for may be the API server's own doing, if that is old."""
    answer = await reader.share(bundle, Subject.WEBHOOKS, "version", partial(reader.api.get, "/version"))
    version = re.match(r"v(\d+)\.(\d+)", answer.get("gitVersion", ""))
    bundle.kubernetes = (int(version[1]), int(version[2])) if version else None
    read = partial(_trimmed_list, reader, Subject.WEBHOOKS, resources.WEBHOOKS.path())
    return await reader.share(bundle, Subject.WEBHOOKS, None, read)


async def operator_log(reader: "Access", bundle: Objects) -> list[Json]:
    operator = next(iter(bundle.operators), None)
    if operator is None or (leader := operator.leader) is None:
        raise ApiError(404, "cannot tell which of the operator's pods is the leader")

    async def read() -> dict[str, list[Json]]:
        return operator_lines(
            await reader.pods.tail(operator.namespace, leader, "manager", _OPERATOR_LOG_LINES)
        )

    try:
        lines = await reader.share(bundle, Subject.OPERATOR_LOG, (operator.namespace, leader), read)
    except ApiError as error:
        if error.not_passed_on:
            raise
        # The kubelet serves it, and a stall must be reported even with that node gone.
        raise PartlyReadError(error.message, failed=_has_failed(error)) from error
    return lines.get(bundle.cluster.key, [])


def _has_failed(log_read: ApiError) -> bool:
    return log_read.status not in (*_NO_SUCH_LOG, 403)


async def instance_logs(reader: "Access", bundle: Objects) -> list[Json]:
    import asyncio  # not above: a command on files loads this module too, and it costs a tenth of a second

    if not reader.reach.instance_logs:
        raise ApiError(403, "the chart's rights.logs is off")
    wanted = _logs_worth_reading(bundle, reader.api.now())[:_MOST_LOGS]
    wanted += logs_about_the_archive(bundle, _unfinished_jobs(bundle))
    reads = (
        reader.pods.tail(bundle.cluster.namespace, pod, container, _INSTANCE_LOG_LINES, previous=old)
        for pod, container, old in wanted
    )
    tails = await asyncio.gather(*reads, return_exceptions=True)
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
