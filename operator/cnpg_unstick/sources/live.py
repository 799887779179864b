"""Fills a Bundle from the API server, one subject at a time, so that a caller reads only what it needs."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import Api, ApiError, Json, get_if_there, list_items
from cnpg_unstick.kube.logs import LogAccess
from cnpg_unstick.kube.pods import PodAccess
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.bundle import Bundle, operators_in
from cnpg_unstick.sources.logs import operator_lines
from cnpg_unstick.sources.record import PLACE_HOLDERS, lease_name
from cnpg_unstick.sources.surroundings import OPERATOR_LEASE, read_claim

_OPERATOR_LABEL = "app.kubernetes.io/name=cloudnative-pg"
_OPERATOR_READING_LASTS = 5.0  # seconds; a step never relies on it
_OPERATOR_SEARCH_LASTS = 60.0
_OPERATOR_LOG_LINES = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Reach:
    namespaces: tuple[str, ...] = ()  # empty: all
    operator_namespace: str | None = None
    own_namespace: str | None = None  # the controller's; for a terminal, presumably the operator's


class NoSuchClusterError(Exception):
    pass


class Reader:
    def __init__(self, api: Api, pods: PodAccess, reach: Reach, logs: LogAccess | None = None) -> None:
        self.api, self._pods, self._reach, self._logs = api, pods, reach, logs
        self._operator: tuple[float, list[Json]] | None = None
        self._operator_homes: tuple[float, list[str]] | None = None
        self._reading_operator = asyncio.Lock()

    async def core(self, namespace: str, name: str) -> Bundle:
        """The Cluster and its pods."""
        selector = {"labelSelector": f"cnpg.io/cluster={name}"}
        pods = await list_items(self.api, resources.PODS.path(namespace), selector)
        # The Cluster comes last, since its primary is the fact that can least afford to be old.
        body = await get_if_there(self.api, resources.CLUSTERS.path(namespace, name))
        if body is None:
            raise NoSuchClusterError(f"There is no Cluster {name} in namespace {namespace}.")
        return Bundle(body=body, objects={Subject.PODS: pods})

    async def survey(self, namespace: str, name: str) -> Bundle:
        """Enough to diagnose most Clusters."""
        # The record comes first: set against pods that are older than itself, its steps would seem undone.
        record = await _or_gap(self._record(namespace, name))
        bundle = await self.core(namespace, name)
        bundle.put(Subject.RECORD, record)
        subjects = (Subject.JOBS, Subject.NAMESPACE, Subject.OPERATOR)
        await all_of(self.add(bundle, *subjects), *(self._ask(bundle, pod) for pod in bundle.pods))
        return bundle

    async def _ask(self, bundle: Bundle, pod: Instance) -> None:
        try:
            asked = pod.address and pod.running_since
            answer = (
                await self._pods.status(bundle.cluster.namespace, pod)
                if asked
                else "its container is not running"
            )
        except ApiError as error:
            answer = error.message
        bundle.answers[pod.name] = answer

    async def add(self, bundle: Bundle, *subjects: Subject) -> None:
        async def fill(subject: Subject) -> None:
            bundle.put(subject, await _or_gap(self._read(subject, bundle)))

        await all_of(*map(fill, subjects))

    def _read(self, subject: Subject, bundle: Bundle) -> Awaitable[list[Json]]:
        cluster = bundle.cluster
        readings: dict[Subject, Callable[[], Awaitable[list[Json]]]] = {
            Subject.RECORD: lambda: self._record(cluster.namespace, cluster.name),
            Subject.NAMESPACE: lambda: self._one(resources.NAMESPACES.path(name=cluster.namespace)),
            Subject.OWN_NAMESPACE: lambda: self._own_namespace(bundle),
            Subject.OPERATOR: self.operator_objects,
            Subject.FLEET: self.place_holders,
            Subject.JOBS: lambda: self._labelled(resources.JOBS, bundle),
            Subject.CLAIMS: lambda: self._labelled(resources.CLAIMS, bundle),
            Subject.BACKUPS: lambda: self._backups(bundle),
            Subject.EVENTS: lambda: self._events(bundle),
            Subject.NODES: lambda: self._own_nodes(bundle),
            Subject.VOLUMES: lambda: self._volumes(bundle),
            Subject.WEBHOOKS: lambda: list_items(self.api, resources.WEBHOOKS.path()),
            Subject.QUOTAS: lambda: list_items(self.api, resources.QUOTAS.path(cluster.namespace)),
            Subject.OBJECT_STORES: lambda: self._object_stores(bundle),
            Subject.OPERATOR_LOG: lambda: self._operator_log(bundle),
        }
        return readings[subject]()

    async def _record(self, namespace: str, cluster: str) -> list[Json]:
        return await self._one(resources.LEASES.path(namespace, lease_name(cluster)))

    async def _one(self, path: str) -> list[Json]:
        body = await get_if_there(self.api, path)
        return [body] if body else []

    async def _lists(self, requests: Iterable[tuple[str, dict[str, str]]]) -> list[Json]:
        return [item for path, query in requests for item in await list_items(self.api, path, query)]

    async def _labelled(self, resource: resources.Resource, bundle: Bundle) -> list[Json]:
        selector = {"labelSelector": f"cnpg.io/cluster={bundle.cluster.name}"}
        return await list_items(self.api, resource.path(bundle.cluster.namespace), selector)

    async def _own_namespace(self, bundle: Bundle) -> list[Json]:
        operators = operators_in(bundle.objects.get(Subject.OPERATOR, []))
        beside_operator = (each.namespace for each in operators if each.watches(bundle.cluster.namespace))
        name = self._reach.own_namespace or next(beside_operator, None)
        return await self._one(resources.NAMESPACES.path(name=name)) if name else []

    async def _backups(self, bundle: Bundle) -> list[Json]:
        try:
            return await list_items(self.api, resources.BACKUPS.path(bundle.cluster.namespace))
        except ApiError as error:
            if error.status == 404:
                return []  # without their CRD there are none
            raise

    async def _object_stores(self, bundle: Bundle) -> list[Json]:
        paths = (
            resources.OBJECT_STORES.path(bundle.cluster.namespace, n) for n in bundle.cluster.object_stores
        )
        return [body for path in paths for body in await self._one(path)]

    async def _operator_log(self, bundle: Bundle) -> list[Json]:
        operators = operators_in(bundle.objects.get(Subject.OPERATOR, []))
        operator = next((each for each in operators if each.watches(bundle.cluster.namespace)), None)
        if self._logs is None or operator is None or operator.leader is None:
            raise ApiError(404, "no pod of the operator is seen to lead")
        try:
            text = await self._logs.tail(operator.namespace, operator.leader, "manager", _OPERATOR_LOG_LINES)
        except ApiError as error:  # the kubelet serves it, and a verdict must not hang on that
            raise ApiError(404, error.message) from error
        return operator_lines(text).get(bundle.cluster.key, [])

    async def _events(self, bundle: Bundle) -> list[Json]:
        selectors = [f"reason=UpgradingInstance,involvedObject.name={bundle.cluster.name}"]
        if bundle.objects.get(Subject.JOBS):
            selectors.append("reason=FailedCreate,involvedObject.kind=Job")
        path = resources.EVENTS.path(bundle.cluster.namespace)
        return await self._lists((path, {"fieldSelector": selector}) for selector in selectors)

    async def _own_nodes(self, bundle: Bundle) -> list[Json]:
        names = sorted({pod.node for pod in bundle.pods if pod.node})
        return await self._lists(
            (resources.NODES.path(), {"fieldSelector": f"metadata.name={n}"}) for n in names
        )

    async def add_every_node(self, bundle: Bundle) -> None:
        bundle.put(Subject.NODES, await _or_gap(list_items(self.api, resources.NODES.path())))
        await self.add(bundle, Subject.VOLUMES)

    async def _volumes(self, bundle: Bundle) -> list[Json]:
        names = filter(None, (read_claim(claim).volume for claim in bundle.objects.get(Subject.CLAIMS, ())))
        return [await self.api.get(resources.VOLUMES.path(name=name)) for name in names]

    async def add_files(self, bundle: Bundle, pods: Sequence[Instance]) -> None:
        try:
            for pod in pods:
                bundle.files[pod.name] = await self._pods.custom_conf(bundle.cluster.namespace, pod)
        except ApiError as error:
            bundle.gaps[Subject.SETTINGS] = excerpt(error.message)

    async def add_kubernetes_version(self, bundle: Bundle) -> None:
        version = re.match(r"v(\d+)\.(\d+)", (await self.api.get("/version")).get("gitVersion", ""))
        bundle.kubernetes = (int(version[1]), int(version[2])) if version else None

    async def place_holders(self) -> list[Json]:
        """The records of the repairs that count towards the cap."""
        selector = {"labelSelector": PLACE_HOLDERS}
        return await self._lists(
            (resources.LEASES.path(n), selector) for n in self._reach.namespaces or [None]
        )

    def forget_operator(self) -> None:
        self._operator = None

    async def operator_objects(self) -> list[Json]:
        """The Deployments and the leader Lease of the operator's namespace. A whole fleet shares one reading."""
        async with self._reading_operator:
            began = self.api.monotonic()
            if self._operator is None or began - self._operator[0] > _OPERATOR_READING_LASTS:
                homes = await self._find_operator()
                self._operator = began, [body for home in homes for body in await self._objects_in(home)]
            return self._operator[1]

    async def _find_operator(self) -> list[str]:
        if self._reach.operator_namespace:
            return [self._reach.operator_namespace]
        began = self.api.monotonic()
        if self._operator_homes is None or began - self._operator_homes[0] > _OPERATOR_SEARCH_LASTS:
            found = await list_items(
                self.api, resources.DEPLOYMENTS.path(), {"labelSelector": _OPERATOR_LABEL}
            )
            self._operator_homes = (
                began,
                sorted({deployment["metadata"]["namespace"] for deployment in found}),
            )
        return self._operator_homes[1]

    async def _objects_in(self, namespace: str) -> list[Json]:
        deployments = await list_items(self.api, resources.DEPLOYMENTS.path(namespace))
        leases = await self._one(resources.LEASES.path(namespace, OPERATOR_LEASE))
        return [{**body, "kind": "Deployment"} for body in deployments] + [
            {**body, "kind": "Lease"} for body in leases
        ]


async def _or_gap(reading: Awaitable[list[Json]]) -> list[Json] | str:
    """A missing right becomes a gap. Any other failure passes, and is no ground for a verdict."""
    try:
        return await reading
    except ApiError as error:
        if not error.will_recur:
            raise
        return excerpt(error.message)


async def all_of(*work: Awaitable[None]) -> None:
    """Lets everything finish before the first failure is raised, so that nothing runs on unowned."""
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
