"""Keeps an instance's Pod object and its model alike: the kubelet's part, and the operator's."""

import asyncio
import time

from cnpg_unstick.sandbox.control_plane import ApiError
from cnpg_unstick.sandbox.model import Cluster, ClusterView
from cnpg_unstick.sandbox.model.documents import Json, difference
from cnpg_unstick.sandbox.model.instance import Instance
from cnpg_unstick.sandbox.simulator.client import Client
from cnpg_unstick.sandbox.simulator.mirror import Mirror

_RETRY_REFUSED_AFTER = 1


async def end_pod(client: Client, pod: Json, *, at_once: bool) -> Json:
    metadata = pod["metadata"]
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
    grace = {"gracePeriodSeconds": 0} if at_once else {}
    return await client.delete(path, preconditions={"uid": metadata["uid"]}, **grace)


class PodLink:
    def __init__(
        self,
        client: Client,
        mirror: Mirror,
        lock: asyncio.Lock,
        cluster: Cluster,
        view: ClusterView,
        instance: Instance,
    ) -> None:
        self._client, self._mirror, self._lock = client, mirror, lock
        self._cluster, self._view, self._instance = cluster, view, instance
        self._path = f"/api/v1/namespaces/{cluster.namespace}/pods/{instance.name}"
        self._uid = ""  # of the last pod that the model has had
        self._published: Json = {}
        self._last_write: Json | None = None
        self._refused_at = 0.0

    @property
    def _live(self) -> Json | None:
        return self._mirror.objects.get((self._cluster.namespace, self._instance.name))

    async def create(self) -> None:
        """Give the pod that the model begins with its object."""
        if pod := self._instance.pod:
            await self._create(self._view.pod(self._instance, pod))
            pod.uid = self._uid
            await self._update(self._view.pod(self._instance, pod))

    async def catch_up(self) -> None:
        if self._last_write:
            await self._mirror.reach(self._last_write)

    def take_in(self) -> None:
        instance, live = self._instance, self._live
        uid = live["metadata"]["uid"] if live else None
        if instance.pod and instance.pod.uid != uid:
            self._cluster.delete_pod(instance.name, force=True)
        elif instance.pod and live and "deletionTimestamp" in live["metadata"]:
            self._cluster.delete_pod(instance.name)
        elif instance.proposed_pod and live and uid != self._uid:  # ours, though the answer was lost
            self._uid, self._published = live["metadata"]["uid"], {"metadata": {}}
            self._cluster.admit(instance.name, uid)

    async def publish(self) -> None:
        instance, live = self._instance, self._live
        if pod := instance.pod:
            if pod.deleted_at is not None and live and "deletionTimestamp" not in live["metadata"]:
                self._last_write = await end_pod(self._client, live, at_once=False)
            await self._update(self._view.pod(instance, pod))
        elif live:
            if live["metadata"].get("deletionGracePeriodSeconds") != 0:  # else a finalizer holds it
                self._last_write = await end_pod(self._client, live, at_once=True)
        elif instance.proposed_pod and time.monotonic() > self._refused_at + _RETRY_REFUSED_AFTER:
            await self._propose(self._view.pod(instance, instance.proposed_pod))

    async def _propose(self, rendered: Json) -> None:
        try:
            await self._create(rendered)
        except ApiError:
            self._refused_at = time.monotonic()  # like the real operator, it tells nobody
            return
        async with self._lock:
            self._cluster.admit(self._instance.name, self._uid)

    async def _create(self, rendered: Json) -> None:
        self._last_write = await self._client.create(rendered)
        self._uid, self._published = self._last_write["metadata"]["uid"], {"metadata": rendered["metadata"]}

    async def _update(self, rendered: Json) -> None:
        if rendered is self._published:
            return
        same_pod = {"uid": self._uid}
        changes = difference(self._published["metadata"], rendered["metadata"])
        if metadata := {key: changes[key] for key in ("labels", "annotations") if key in changes}:
            self._last_write = await self._client.patch(self._path, {"metadata": metadata | same_pod})
        if status := difference(self._published.get("status", {}), rendered["status"]):
            patch = {"metadata": same_pod, "status": status}
            self._last_write = await self._client.patch(f"{self._path}/status", patch)
        self._published = rendered
