"""Plays one Cluster: what others did to it goes into the model, and what the model did goes out."""

import asyncio
import time
from contextlib import suppress

from cnpg_unstick.sandbox.errors import SandboxError
from cnpg_unstick.sandbox.model import Cluster, ClusterView, engine
from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.simulator.client import PASSING_ERRORS, Client, object_path, writable
from cnpg_unstick.sandbox.simulator.cluster_link import ClusterLink
from cnpg_unstick.sandbox.simulator.mirror import Mirror
from cnpg_unstick.sandbox.simulator.pod_link import PodLink
from cnpg_unstick.sandbox.simulator.publisher import Publisher

_FIRST_STATUS_ATTEMPTS = 20
_BUSY_INTERVAL = 0.05
_RESTING_INTERVAL = 0.5  # only to notice a fault that was switched on: watch events wake it


class Player:
    def __init__(
        self, client: Client, clusters: Mirror, pods: Mirror, lock: asyncio.Lock, cluster: Cluster
    ) -> None:
        self.cluster, self.view = cluster, ClusterView(cluster)
        self.wake = asyncio.Event()
        self.finished = False
        self.last_error: Exception | None = None
        self._client, self._lock = client, lock
        self._turn = asyncio.Lock()
        self._link = ClusterLink(client, clusters, cluster)
        self._pods = [
            PodLink(client, pods, lock, cluster, self.view, each) for each in cluster.instances.values()
        ]
        self._belongings = Publisher(client)

    async def create(self) -> None:
        """The status comes last, so that whoever sees it finds everything that it speaks of."""
        async with self._turn:
            await self._create_objects()
        for _ in range(_FIRST_STATUS_ATTEMPTS):  # someone may be quick to annotate it
            if await self.sync():
                return
            await asyncio.sleep(_BUSY_INTERVAL)
        raise SandboxError(f"cannot write the status of {self.cluster.name}: {self.last_error}")

    async def _create_objects(self) -> None:
        await self._link.create(self.view.cluster())
        await self._client.apply(self.view.service_account())
        for pod in self._pods:
            await pod.create()
        await self._belongings.publish(self._other_objects())
        for budget in self.view.budgets():
            await self._await_computed(budget)

    async def play(self) -> None:
        """Until the Cluster is deleted."""
        while not self.finished:
            self.wake.clear()
            resting = await self.sync() and self.cluster.at_rest
            with suppress(TimeoutError):
                async with asyncio.timeout(_RESTING_INTERVAL if resting else _BUSY_INTERVAL):
                    await self.wake.wait()

    async def sync(self) -> bool:
        """One exchange in both directions. False if it has to be tried again."""
        async with self._turn:
            try:
                await self._exchange()
                self.last_error = None
            except PASSING_ERRORS as error:
                self.last_error = error
            return self.last_error is None

    async def _exchange(self) -> None:
        await self._link.catch_up()
        for pod in self._pods:
            await pod.catch_up()
        job_is_gone = await self._belongings.has_lost_any(self.view.jobs())
        async with self._lock:
            if job_is_gone:
                self.cluster.delete_job()
            engine.advance(self.cluster, time.time())
            self.finished = self.finished or not self._link.take_in()
            if self.finished:
                return
            for pod in self._pods:
                pod.take_in()
            rendered, others = self.view.cluster(), self._other_objects()
        for pod in self._pods:
            await pod.publish()
        await self._link.publish(rendered)
        await self._belongings.publish(others)

    def _other_objects(self) -> list[Json]:
        budgets = [writable(each) for each in self.view.budgets()]  # Kubernetes computes their status
        view = self.view
        return [*view.claims(), *budgets, *view.jobs(), *view.object_stores(), *view.events()]

    async def _await_computed(self, budget: Json) -> None:
        """Until then it refuses every eviction."""
        while True:
            stored = await self._client.get(object_path(budget))
            if stored["status"]["currentHealthy"] == budget["status"]["currentHealthy"]:
                return
            await asyncio.sleep(_BUSY_INTERVAL)
