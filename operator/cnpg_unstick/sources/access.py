"""The way to the API server, and the reads that belong to no one Cluster."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import Api, ApiError, Json, get_if_there, list_items
from cnpg_unstick.kube.pods import PodAccess
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.related import CrashLoop
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.timings import Timings
from cnpg_unstick.sources.controllers import LEADER_LEASE, NAME, NAME_LABEL
from cnpg_unstick.sources.fields import fields_of
from cnpg_unstick.sources.objects import Objects, PartlyReadError, operators_in
from cnpg_unstick.sources.operator_pods import (
    LAST_WORDS,
    MANAGER,
    last_words,
    may_be_looping,
    read_crash_loop,
)
from cnpg_unstick.sources.record import SLOT_HOLDERS
from cnpg_unstick.sources.related import OPERATOR_LEASE
from cnpg_unstick.sources.shared import SharedReads

T = TypeVar("T")

_LAST_LINES = 500
_OPERATOR_LABEL = "app.kubernetes.io/name=cloudnative-pg"

# Deployments and leader Leases, each None without the right to list them everywhere.
Controllers = tuple[list[Json] | None, list[Json] | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reach:
    namespaces: tuple[str, ...] = ()  # empty: all
    operator_namespace: str | None = None
    own_namespace: str | None = None  # the controller's; a terminal searches for it
    instance_logs: bool = True  # they can hold SQL and data, so the controller reads them only if told to


class Access(ABC):
    def __init__(self, api: Api, pods: PodAccess, reach: Reach, timings: Timings) -> None:
        self.api, self.pods, self.reach, self.timings = api, pods, reach, timings
        self._last_words: dict[str, tuple[CrashLoop, Json]] = {}  # by pod
        self._shared = SharedReads(api.monotonic)

    @abstractmethod
    def trim(self, subject: Subject, body: Json) -> Json:
        """Only the fields of it that are read."""

    async def share(self, bundle: Objects, need: Need, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        """What `read` gives, for this Cluster and for any other that asks with the same `key`."""
        seconds = self.timings.shared_reading_seconds
        reading = await self._shared.get((need, key), read, since=bundle.share_since, keep_seconds=seconds)
        bundle.shared_at[need, key] = reading.began
        return reading.value

    async def put(self, bundle: Objects, subject: Subject, reading: Awaitable[list[Json]]) -> None:
        bundle.failures.pop(subject, None)
        try:
            bundle.put(subject, await or_gap(reading))
        except PartlyReadError as partly:
            cause = excerpt(str(partly))
            bundle.put(subject, cause)
            if partly.found:
                bundle.objects[subject] = partly.found
            if partly.failed:
                bundle.failures[subject] = f"Cannot read {subject}: {cause.rstrip('.')}."

    async def by_name(
        self, resource: resources.Resource, namespace: str | None, names: Iterable[str]
    ) -> list[Json]:
        return [
            body for name in names if (body := await get_if_there(self.api, resource.path(namespace, name)))
        ]

    @staticmethod
    async def joined(*listings: Awaitable[list[Json]]) -> list[Json]:
        return [item for listing in await all_of(*listings) for item in listing]

    async def slot_holders(self) -> list[Json]:
        """The records of the repairs that count towards the cap."""
        selector = {"labelSelector": SLOT_HOLDERS}
        paths = map(resources.LEASES.path, self.reach.namespaces or [None])
        return await self.joined(*(list_items(self.api, path, selector) for path in paths))

    async def _recent(self, key: str, read: Callable[[], Awaitable[T]], seconds: float) -> T:
        since = self.api.monotonic() - seconds
        return (await self._shared.get(key, read, since=since, keep_seconds=seconds)).value

    async def search_for_controllers(self) -> Controllers:
        async def search() -> Controllers:
            labelled = {"labelSelector": f"{NAME_LABEL}={NAME}"}
            named = {"fieldSelector": f"metadata.name={LEADER_LEASE}"}
            answers = await all_of(
                or_gap(list_items(self.api, resources.DEPLOYMENTS.path(), labelled)),
                or_gap(list_items(self.api, resources.LEASES.path(), named)),
            )
            deployments, leases = (None if isinstance(answer, str) else answer for answer in answers)
            return deployments, leases

        return await self._recent("controllers", search, self.timings.operator_search_seconds)

    def forget_operator(self) -> None:
        self._shared.forget("operator")

    async def operator_objects(self) -> list[Json]:
        """The Deployments and the leader Lease of the operator's namespace."""

        async def read() -> list[Json]:
            homes = await self._recent("homes", self._find_operator, self.timings.operator_search_seconds)
            return [body for home in homes for body in await self._objects_in(home)]

        return await self._recent("operator", read, self.timings.operator_reading_seconds)

    async def _find_operator(self) -> list[str]:
        if self.reach.operator_namespace:
            return [self.reach.operator_namespace]
        # Helm's nameOverride changes the label, but nothing changes the name of the leader's Lease.
        labelled = {"labelSelector": _OPERATOR_LABEL}
        named = {"fieldSelector": f"metadata.name={OPERATOR_LEASE}"}
        answers = await all_of(
            list_items(self.api, resources.DEPLOYMENTS.path(), labelled),
            or_gap(list_items(self.api, resources.LEASES.path(), named)),
        )
        found = [body for answer in answers if not isinstance(answer, str) for body in answer]
        return sorted({body["metadata"]["namespace"] for body in found})

    async def _objects_in(self, namespace: str) -> list[Json]:
        deployments, leases = await all_of(
            list_items(self.api, resources.DEPLOYMENTS.path(namespace)),
            self.by_name(resources.LEASES, namespace, [OPERATOR_LEASE]),
        )
        objects = [{**body, "kind": "Deployment"} for body in deployments]
        objects += [{**body, "kind": "Lease"} for body in leases]
        names = {operator.name for operator in operators_in(objects)}
        for body in deployments:
            if body["metadata"]["name"] in names and may_be_looping(
                body, next(iter(leases), None), self.api.now()
            ):
                objects += await self._operator_pods(namespace, body)
        return objects

    async def _operator_pods(self, namespace: str, deployment: Json) -> list[Json]:
        """Without the right to them, a crash loop shows only between two runs."""
        labels = fields_of("Deployment", deployment)["spec"]["selector"].mapping("matchLabels")
        query = {"labelSelector": ",".join(map("=".join, labels.items())) or _OPERATOR_LABEL}
        found = await or_gap(list_items(self.api, resources.PODS.path(namespace), query))
        if isinstance(found, str):
            return []
        return [
            {**pod, "kind": "Pod", LAST_WORDS: await self._last_words_of(namespace, pod)} for pod in found
        ]

    async def _last_words_of(self, namespace: str, pod: Json) -> Json:
        """Read once for each run, however many Clusters ask."""
        loop = read_crash_loop(fields_of("Pod", pod))
        if loop is None or not loop.holds_at(self.api.now()):
            return {}
        if self._last_words.get(loop.pod, (None, {}))[0] != loop:
            try:
                runs = loop.disproved_at is not None
                log = await self.pods.tail(namespace, loop.pod, MANAGER, _LAST_LINES, previous=runs)
            except ApiError:
                log = ""  # the loop is reported all the same
            self._last_words[loop.pod] = loop, last_words(log)
        return self._last_words[loop.pod][1]


async def or_gap(reading: Awaitable[list[Json]]) -> list[Json] | str:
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
