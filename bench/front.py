"""A proxy before the real API server. It adds delay, counts lists, and serves the bystanders itself."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime

import aiohttp
from aiohttp import web

from bench import bystanders
from bench.fleet import Fleet, team_of
from cnpg_unstick.sandbox.model.documents import Json

CORDONED = "cordoned"  # the node that every volume is local to


class Front:
    def __init__(self, fleet: Fleet, session: aiohttp.ClientSession) -> None:
        self._fleet, self._session = fleet, session
        self.nodes = self.backups = 0  # the Backups are in each namespace
        self.schedules_ran_at: datetime | None = None  # with it, each Cluster has one
        self.delay = 0.0  # seconds, of each request
        self.lists: Counter[str] = Counter()  # of all Nodes, and of a namespace's Backups

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        await asyncio.sleep(self.delay)
        if (response := self._serve(request)) is None:
            return await self._pass_on(request)
        self._fleet.served_in_front += 1
        return response

    def _serve(self, request: web.BaseRequest) -> web.Response | None:
        match request.path.split("/"):
            case [*_, "nodes"] if selector := request.query.get("fieldSelector"):
                return web.json_response({"items": [_node(selector.removeprefix("metadata.name="))]})
            case [*_, "nodes"]:
                names = [CORDONED, "lab", *(f"node{number}" for number in range(2, self.nodes))]
                return self._page(request, len(names), lambda number: _node(names[number]))
            case [*_, "persistentvolumes", name]:
                return web.json_response(bystanders.local_volume(name, CORDONED))
            case [*_, namespace, "backups"]:
                own = self._clusters_in(namespace)
                return self._page(
                    request,
                    self.backups,
                    lambda n: bystanders.completed_backup(n, f"db{own[n % len(own)]}", namespace),
                )
            case [*_, namespace, "scheduledbackups"] if ran_at := self.schedules_ran_at:
                own = range(self._fleet.size) if namespace == "v1" else self._clusters_in(namespace)
                return self._page(
                    request,
                    len(own),
                    lambda n: bystanders.nightly_schedule(f"db{own[n]}", team_of(own[n]), ran_at),
                )
        return None

    def _clusters_in(self, namespace: str) -> list[int]:
        return [n for n in range(self._fleet.size) if (self._fleet.namespace or team_of(n)) == namespace]

    def _page(self, request: web.BaseRequest, total: int, make: Callable[[int], Json]) -> web.Response:
        first = int(request.query.get("continue", 0))
        end = min(first + int(request.query.get("limit", total)), total)
        if first == 0:
            self.lists[request.path.rpartition("/")[2]] += 1
        metadata = {"continue": str(end)} if end < total else {}
        return web.json_response({"metadata": metadata, "items": [*map(make, range(first, end))]})

    async def _pass_on(self, request: web.BaseRequest) -> web.StreamResponse:
        headers = {
            name: request.headers[name] for name in ("Accept", "Content-Type") if name in request.headers
        }
        body = await request.read() or None
        async with self._session.request(request.method, request.rel_url, headers=headers, data=body) as real:
            response = web.StreamResponse(status=real.status, headers={"Content-Type": real.content_type})
            with suppress(ConnectionError):  # the client has gone
                await response.prepare(request)
                async for chunk in real.content.iter_any():
                    await response.write(chunk)
            return response


def _node(name: str) -> Json:
    return bystanders.node(name, cordoned=name == CORDONED)


@asynccontextmanager
async def front_of(fleet: Fleet) -> AsyncIterator[Front]:
    """From now on, the fleet's kubeconfig leads to it."""
    api = fleet.plane.api
    async with aiohttp.ClientSession(
        api.url,
        connector=aiohttp.TCPConnector(ssl=api.tls, limit=0),
        headers={"Authorization": f"Bearer {api.token}"},
        timeout=aiohttp.ClientTimeout(),
    ) as session:
        front = Front(fleet, session)
        server = web.Server(front.answer, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            cluster = {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}
            config = {
                "clusters": [{"name": "front", "cluster": cluster}],
                "contexts": [{"name": "front", "context": {"cluster": "front"}}],
                "current-context": "front",
            }
            fleet.kubeconfig = fleet.plane.folder / "front.kubeconfig"
            fleet.kubeconfig.write_text(json.dumps(config))
            yield front
        finally:
            await runner.cleanup()
