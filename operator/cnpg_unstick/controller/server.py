"""/healthz, /readyz and /metrics."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler


def _probe(is_fine: Callable[[], bool], otherwise: str) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if is_fine() else web.Response(status=503, text=f"{otherwise}\n")

    return handle


@asynccontextmanager
async def serving(
    address: tuple[str, int],
    registry: CollectorRegistry,
    *,
    alive: Callable[[], bool],
    ready: Callable[[], bool],
) -> AsyncIterator[int]:
    app = web.Application()
    app.router.add_get("/healthz", _probe(alive, "the watches have stopped, and are not being restarted"))
    app.router.add_get("/readyz", _probe(ready, "the watches are not open; the log says why"))
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, *address).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
