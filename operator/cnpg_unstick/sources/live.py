"""Fills a Bundle from the API server, one subject at a time, so that a caller reads only what it needs."""

import asyncio
import re
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import NO_ANSWER, Api, ApiError, Json, get_if_there, list_items
from cnpg_unstick.kube.logs import LogAccess
from cnpg_unstick.kube.pods import MANAGERS_ERROR, PodAccess
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import ALWAYS_READ
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.timings import TIMINGS, Timings
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.controllers import LEADER_LEASE, NAME, NAME_LABEL
from cnpg_unstick.sources.fetch import PartlyReadError
from cnpg_unstick.sources.record import SLOT_HOLDERS, lease_name
from cnpg_unstick.sources.related import OPERATOR_LEASE
from cnpg_unstick.sources.source import Source, Where
from cnpg_unstick.sources.table import SOURCES

T = TypeVar("T")

_OPERATOR_LABEL = "app.kubernetes.io/name=cloudnative-pg"

# Deployments and leader Leases, each None without the right to list them everywhere.
Controllers = tuple[list[Json] | None, list[Json] | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reach:
    namespaces: tuple[str, ...] = ()  # empty: all
    operator_namespace: str | None = None
    own_namespace: str | None = None  # the controller's; a terminal searches for it
    instance_logs: bool = True  # they can hold SQL and data, so the controller reads them only if told to


class NoSuchClusterError(Exception):
    pass


class Reader:
    def __init__(
        self,
        api: Api,
        pods: PodAccess,
        reach: Reach,
        logs: LogAccess | None = None,
        timings: Timings = TIMINGS,
    ) -> None:
        self.api, self.pods, self.reach, self.logs, self.timings = api, pods, reach, logs, timings
        self._operator: tuple[float, list[Json]] | None = None
        self._operator_homes: tuple[float, list[str]] | None = None
        self._reading_operator = asyncio.Lock()
        self._controllers: tuple[float, Controllers] | None = None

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
        record = await _or_gap(self.by_name(resources.LEASES, namespace, [lease_name(name)]))
        bundle = await self.core(namespace, name)
        bundle.put(Subject.RECORD, record)
        subjects = sorted(ALWAYS_READ - {Subject.PODS, Subject.RECORD})
        await all_of(self.add(bundle, *subjects), *(self._ask(bundle, pod) for pod in bundle.pods))
        return bundle

    async def _ask(self, bundle: Bundle, pod: Instance) -> None:
        """Raises if the question never left the API server: that would pass for a pod that is silent."""
        if not (pod.address and pod.running_since):
            bundle.answers[pod.name] = "its container is not running"
            return
        try:
            bundle.answers[pod.name] = await self.pods.status(bundle.cluster.namespace, pod)
        except ApiError as error:
            if error.not_passed_on:
                message = f"cannot ask {pod.name} for /pg/status: {error.message}"
                # Not the proxy's 403 or 404, which would be taken to last.
                status = NO_ANSWER if error.will_recur else error.status
                raise ApiError(status, message, error.retry_after, not_passed_on=True) from error
            bundle.answers[pod.name] = error.message
            if error.status != MANAGERS_ERROR:
                cause = excerpt(error.message).rstrip(".")
                bundle.failures[pod.name] = f"There is no /pg/status from {pod.name}: {cause}."

    async def add(self, bundle: Bundle, *subjects: Subject) -> None:
        await all_of(
            *(self.put(bundle, subject, self._fetch(SOURCES[subject], bundle)) for subject in subjects)
        )

    async def put(self, bundle: Bundle, subject: Subject, reading: Awaitable[list[Json]]) -> None:
        bundle.failures.pop(subject, None)
        try:
            bundle.put(subject, await _or_gap(reading))
        except PartlyReadError as partly:
            cause = excerpt(str(partly))
            bundle.put(subject, cause)
            if partly.found:
                bundle.objects[subject] = partly.found
            if partly.failed:
                bundle.failures[subject] = f"Cannot read {subject}: {cause.rstrip('.')}."

    async def _fetch(self, source: Source, bundle: Bundle) -> list[Json]:
        cluster = bundle.cluster
        if source.fetch:
            return await source.fetch(self, bundle)
        if source.where is Where.NAMED:
            return await self.by_name(source.resource, cluster.namespace, source.names(bundle))
        selector = {"labelSelector": f"cnpg.io/cluster={cluster.name}"} if source.where is Where.OWN else None
        return await list_items(self.api, source.resource.path(cluster.namespace), selector)

    async def by_name(
        self, resource: resources.Resource, namespace: str | None, names: Iterable[str]
    ) -> list[Json]:
        return [
            body for name in names if (body := await get_if_there(self.api, resource.path(namespace, name)))
        ]

    async def lists(self, requests: Iterable[tuple[str, dict[str, str]]]) -> list[Json]:
        listings = await all_of(*(list_items(self.api, path, query) for path, query in requests))
        return [item for listing in listings for item in listing]

    async def add_every_node(self, bundle: Bundle) -> None:
        await self.add(bundle, Subject.VOLUMES)

    async def add_files(self, bundle: Bundle, pods: Sequence[Instance]) -> None:
        try:
            for pod in pods:
                bundle.files[pod.name] = await self.pods.custom_conf(bundle.cluster.namespace, pod)
        except ApiError as error:
            if error.not_passed_on:
                raise
            bundle.gaps[Subject.SETTINGS] = excerpt(error.message)

    async def add_kubernetes_version(self, bundle: Bundle) -> None:
        version = re.match(r"v(\d+)\.(\d+)", (await self.api.get("/version")).get("gitVersion", ""))
        bundle.kubernetes = (int(version[1]), int(version[2])) if version else None

    async def slot_holders(self) -> list[Json]:
        """The records of the repairs that count towards the cap."""
        selector = {"labelSelector": SLOT_HOLDERS}
        return await self.lists((resources.LEASES.path(n), selector) for n in self.reach.namespaces or [None])

    async def search_for_controllers(self) -> Controllers:
        """A whole fleet shares one search."""
        began = self.api.monotonic()
        if self._controllers is None or began - self._controllers[0] > self.timings.operator_search_seconds:
            labelled = {"labelSelector": f"{NAME_LABEL}={NAME}"}
            named = {"fieldSelector": f"metadata.name={LEADER_LEASE}"}
            answers = await all_of(
                _or_gap(list_items(self.api, resources.DEPLOYMENTS.path(), labelled)),
                _or_gap(list_items(self.api, resources.LEASES.path(), named)),
            )
            deployments, leases = (None if isinstance(answer, str) else answer for answer in answers)
            self._controllers = began, (deployments, leases)
        return self._controllers[1]

    def forget_operator(self) -> None:
        self._operator = None

    async def operator_objects(self) -> list[Json]:
        """The Deployments and the leader Lease of the operator's namespace. A whole fleet shares one reading."""
        async with self._reading_operator:
            began = self.api.monotonic()
            if self._operator is None or began - self._operator[0] > self.timings.operator_reading_seconds:
                homes = await self._find_operator()
                self._operator = began, [body for home in homes for body in await self._objects_in(home)]
            return self._operator[1]

    async def _find_operator(self) -> list[str]:
        if self.reach.operator_namespace:
            return [self.reach.operator_namespace]
        began = self.api.monotonic()
        if (
            self._operator_homes is None
            or began - self._operator_homes[0] > self.timings.operator_search_seconds
        ):
            # Helm's nameOverride changes the label, but nothing changes the name of the leader's Lease.
            labelled, named = (
                {"labelSelector": _OPERATOR_LABEL},
                {"fieldSelector": f"metadata.name={OPERATOR_LEASE}"},
            )
            answers = await all_of(
                list_items(self.api, resources.DEPLOYMENTS.path(), labelled),
                _or_gap(list_items(self.api, resources.LEASES.path(), named)),
            )
            found = [body for answer in answers if not isinstance(answer, str) for body in answer]
            self._operator_homes = began, sorted({body["metadata"]["namespace"] for body in found})
        return self._operator_homes[1]

    async def _objects_in(self, namespace: str) -> list[Json]:
        deployments, leases = await all_of(
            list_items(self.api, resources.DEPLOYMENTS.path(namespace)),
            self.by_name(resources.LEASES, namespace, [OPERATOR_LEASE]),
        )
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


async def all_of(*work: Awaitable[T]) -> list[T]:
    """Lets everything finish before the first failure is raised, so that nothing runs on unowned."""
    results = []
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
