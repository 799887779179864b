"""Runs Kopf's watches, and starts them again whenever they end.

Kopf has a thread and a loop to itself. On the main thread it would take over the signals, and each time that
it exits it would cancel every task begun since its start, a step in flight among them.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import kopf

from cnpg_unstick.controller.cache import Cache
from cnpg_unstick.controller.logs import Complaints, log
from cnpg_unstick.controller.watch_health import WATCH_SECONDS, Watch, WatchHealth
from cnpg_unstick.kube.api import ApiError, Json
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.resources import CLUSTERS, INSTANCE_PODS, NAMESPACES, NO_CRD, PODS, Resource
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.summary import owner_key, summarize_cluster, summarize_pod


class Watches:
    def __init__(
        self, client: Client, namespaces: tuple[str, ...], cache: Cache, on_namespace: Callable[[Json], None]
    ) -> None:
        self._credentials, self._new_session = client.credentials, client.new_session
        self._namespaces, self._cache, self._on_namespace = namespaces, cache, on_namespace
        self._main, self._timings = asyncio.get_running_loop(), client.timings
        self._complaints = Complaints()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._supervise()), name="kopf", daemon=True
        )
        self.health = WatchHealth(self._on_listed)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive() and self.health.is_trying

    def _hand_over(self, call: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # the main loop has ended, and the process is about to
            self._main.call_soon_threadsafe(call, *arguments)

    def _on_listed(self, watch: Watch, since: float) -> None:
        delay = self._timings.watch_handling_seconds
        self._hand_over(self._main.call_later, delay, self._cache.drop_unlisted, *watch, since)

    async def _supervise(self) -> None:
        # When several watches fail at once, Kopf raises one error and leaves the others to the loop.
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: log.debug("a watch ended", cause=excerpt(repr(context.get("exception"))))
        )
        async with Client(self._credentials, self._timings) as client:
            while True:
                watches = await self._possible_watches(client)
                self.health.expect(watches)
                if watches:
                    await self._watch(client, watches)
                await asyncio.sleep(self._timings.watch_restart_seconds)

    async def _possible_watches(self, client: Client) -> frozenset[Watch]:
        """Kopf would exit over a missing right in one namespace, and silently ignore a missing CRD."""
        watches: set[Watch] = set()
        for namespace in self._namespaces or [None]:
            if await self._can_list(client, CLUSTERS, namespace) and await self._can_list(
                client, PODS, namespace
            ):
                watches |= {("clusters", namespace), ("pods", namespace)}
        if watches and not self._namespaces and await self._can_list(client, NAMESPACES, None):
            watches.add(("namespaces", None))
        return frozenset(watches)

    async def _can_list(self, client: Client, resource: Resource, namespace: str | None) -> bool:
        try:
            await client.get(resource.path(namespace), {"limit": "1"})
        except ApiError as error:
            cause = NO_CRD if error.status == 404 else excerpt(error.message)
            self._complaints.add(
                (resource, namespace), f"cannot watch {resource.plural}; will keep trying", cause
            )
            return False
        self._complaints.clear((resource, namespace))
        return True

    async def _watch(self, client: Client, watches: frozenset[Watch]) -> None:
        stop = asyncio.Event()
        namespaces = sorted({namespace for _, namespace in watches if namespace})
        is_complete = (
            len(namespaces) == len(self._namespaces) if namespaces else ("namespaces", None) in watches
        )

        log.info("watching", namespaces=namespaces or "all")
        running = asyncio.create_task(
            kopf.operator(
                registry=self._handlers(watches),
                settings=_settings(),
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
                stop_flag=stop,
            )
        )
        while not running.done() and not stop.is_set():
            await asyncio.wait([running], timeout=self._timings.watch_recheck_seconds)
            if self.health.is_stuck or not is_complete:
                possible = await self._possible_watches(client)
                if possible and (possible != watches or self.health.is_stuck):
                    stop.set()
        await asyncio.wait([running], timeout=self._timings.watch_exit_seconds)
        if not running.done():
            running.cancel()  # and not awaited: a successor must not depend on it
        elif not running.cancelled() and (error := running.exception()):
            self._complaints.add("kopf", "the watches ended; starting them again", excerpt(repr(error)))

    def _handlers(self, watches: frozenset[Watch]) -> kopf.OperatorRegistry:
        """Only `on.event` handlers that return nothing: any other kind writes to the objects it sees."""
        registry = kopf.OperatorRegistry()
        on_event = partial(kopf.on.event, registry=registry)

        @kopf.on.login(registry=registry)
        async def log_in(**_: Any) -> kopf.AiohttpSession:
            session = self._new_session(self.health.observe)
            return kopf.AiohttpSession(aiohttp_session=session, server=self._credentials.server)

        @on_event(CLUSTERS.group, "v1", CLUSTERS.plural)
        async def on_cluster(event: kopf.RawEvent, namespace: str | None, name: str, **_: Any) -> None:
            summary = None if event["type"] == "DELETED" else summarize_cluster(event["object"])
            self._hand_over(self._cache.see_cluster, f"{namespace}/{name}", summary)

        @on_event("", "v1", PODS.plural)
        async def on_pod(event: kopf.RawEvent, name: str, **_: Any) -> None:
            summary = None if event["type"] == "DELETED" else summarize_pod(event["object"])
            self._hand_over(self._cache.see_pod, owner_key(event["object"]), name, summary)

        if ("namespaces", None) in watches:

            @on_event("", "v1", NAMESPACES.plural)
            async def on_namespace(event: kopf.RawEvent, name: str, **_: Any) -> None:
                gone = {"metadata": {"name": name}}
                self._hand_over(self._on_namespace, gone if event["type"] == "DELETED" else event["object"])

        return registry


class _NoDiffBase(kopf.DiffBaseStorage):
    """Spares Kopf a deep copy of each object, made for handlers of a kind that is not used here."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffBase()
    # Kopf strips its finalizer from whatever it sees, and the default name is other operators' too.
    settings.persistence.finalizer = "cnpg-unstick.io/never-set"
    settings.watching.label_selectors["", "v1", PODS.plural] = INSTANCE_PODS
    settings.watching.chunk_size = 100  # a page is held whole, and sets the peak of memory
    settings.watching.server_timeout = WATCH_SECONDS
    settings.watching.client_timeout = WATCH_SECONDS + 15
    settings.watching.connect_timeout = 10
    settings.watching.reconnect_backoff = 1
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = (1, 2, 3)
    settings.queueing.idle_timeout = 0.1  # an idle worker holds on to its whole object
    return settings
