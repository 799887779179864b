"""Reads from inside an instance's pod: `/pg/status`, its metrics, custom.conf, and the tail of a log."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import aiohttp
from yarl import URL

from cnpg_unstick.kube.api import NO_ANSWER, ApiError, Json
from cnpg_unstick.kube.client import Client, decode, error_text, retrying, unreachable
from cnpg_unstick.kube.relayed import (
    is_briefly_busy,
    is_the_proxys_own_fault,
    reaching_the_api_server,
    relayed_error,
)
from cnpg_unstick.kube.resources import PODS
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.route import Route

STATUS_PORT, METRICS_PORT = 8000, 9187
MANAGERS_ERROR = 500  # its own answer, when PostgreSQL gives it none
CUSTOM_CONF = "/var/lib/postgresql/data/pgdata/custom.conf"

_SECONDS = 5
_LARGEST_ANSWER, _LONGEST_TAIL = 4 * 2**20, 2 * 2**20
# Four for each reconcile that the controller runs at once, so that pods that hang leave slots for others.
_AT_ONCE = 256
_DATA, _STDOUT, _OUTCOME = b"\x00", b"\x01", b"\x03"  # a WebSocket message begins with its channel


@dataclass(frozen=True, slots=True)
class _Page:
    scheme: str
    port: int
    path: str


class PodAccess(Protocol):
    async def status(self, namespace: str, pod: Instance) -> Json: ...

    async def metrics(self, namespace: str, pod: Instance) -> str: ...

    async def custom_conf(self, namespace: str, pod: Instance) -> str: ...

    async def tail(
        self, namespace: str, pod: str, container: str, lines: int, *, previous: bool = False
    ) -> str: ...


class Pods:
    def __init__(
        self, client: Client, route: Route | None, port: int = STATUS_PORT, metrics_port: int = METRICS_PORT
    ) -> None:
        """With no `route`: the proxy, and port-forwarding for a pod that the proxy cannot reach."""
        self._client, self._route, self._port, self._metrics_port = client, route, port, metrics_port
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def status(self, namespace: str, pod: Instance) -> Json:
        page = self._status_page(pod)
        return decode(
            200, await retrying(lambda: self._get_by_any_route(namespace, pod, page), is_briefly_busy)
        )

    async def status_by(self, route: Route, namespace: str, pod: Instance) -> Json:
        return decode(200, await self._get(route, namespace, pod, self._status_page(pod)))

    def _status_page(self, pod: Instance) -> _Page:
        return _Page(pod.status_scheme, self._port, "/pg/status")

    async def metrics(self, namespace: str, pod: Instance) -> str:
        """Its errors quote nothing that the pod said: one about an owner's query can hold rows."""
        page = _Page(pod.metrics_scheme, self._metrics_port, "/metrics")
        try:
            return (await self._get_by_any_route(namespace, pod, page)).decode(errors="replace")
        except ApiError as error:
            cause = {NO_ANSWER: "no answer", 200: "the answer is too large"}.get(
                error.status, f"HTTP {error.status}"
            )
            raise ApiError(error.status, cause) from error

    async def _get_by_any_route(self, namespace: str, pod: Instance, page: _Page) -> bytes:
        try:
            return await self._get(self._route or Route.PROXY, namespace, pod, page)
        except ApiError as error:
            if self._route or not pod.up or error.status not in (NO_ANSWER, 403, 502, 503, 504):
                raise
            try:
                return await self._get(Route.PORT_FORWARD, namespace, pod, page)
            except ApiError as second:
                raise ApiError(
                    error.status,
                    f"{error.message}; by port-forward: {second.message}",
                    max(error.retry_after, second.retry_after),
                    not_passed_on=error.not_passed_on or second.not_passed_on,
                ) from second

    async def _get(self, route: Route, namespace: str, pod: Instance, page: _Page) -> bytes:
        async with self._within_time(pod):
            if route is Route.PROXY:
                path = PODS.path(namespace, f"{page.scheme}:{pod.name}:{page.port}", f"proxy{page.path}")
                with reaching_the_api_server():
                    return await _read(self._client.session, self._client.credentials.server + path)
            if route is Route.DIRECT:
                return await _ask(page, pod.address or "", page.port)
            async with self._forwarded(namespace, pod, page.port) as local_port:
                return await _ask(page, "127.0.0.1", local_port)

    async def custom_conf(self, namespace: str, pod: Instance) -> str:
        query = [("container", "postgres"), ("stdout", "true"), ("command", "cat"), ("command", CUSTOM_CONF)]
        content, outcome = b"", b""
        async with self._within_time(pod), self._connect(namespace, pod, "exec", query) as socket:
            async for message in socket:
                if message.type is not aiohttp.WSMsgType.BINARY or len(content) > _LARGEST_ANSWER:
                    break
                if message.data.startswith(_STDOUT):
                    content += message.data[1:]
                elif message.data.startswith(_OUTCOME):
                    outcome += message.data[1:]
        if not outcome or json.loads(outcome).get("status") != "Success":
            raise ApiError(500, f"cat failed in {pod.name}: {error_text(outcome)}")
        return content.decode(errors="replace")

    async def tail(
        self, namespace: str, pod: str, container: str, lines: int, *, previous: bool = False
    ) -> str:
        # `limitBytes` would cut the end off, which is the part that matters.
        query = {"container": container, "tailLines": str(lines), "previous": str(previous).lower()}
        url = self._client.credentials.server + PODS.path(namespace, pod, "log")
        return await retrying(lambda: self._read_tail(url, query, pod), is_briefly_busy)

    async def _read_tail(self, url: str, query: dict[str, str], pod: str) -> str:
        content = bytearray()
        try:
            async with (
                asyncio.timeout(_SECONDS),
                self._client.session.get(url, params=query, allow_redirects=False) as response,
            ):
                async for chunk in response.content.iter_any():
                    content += chunk
                    del content[:-_LONGEST_TAIL]
        except (aiohttp.ClientError, OSError) as error:
            raise unreachable(error, f"the log of {pod}", _SECONDS) from error
        if response.status not in (200, 204):  # 204: the pod has no node yet, and so no log
            message = error_text(bytes(content)) or f"HTTP {response.status}"
            raise relayed_error(response.status, message, response.headers)
        return content.decode(errors="replace")

    @asynccontextmanager
    async def _within_time(self, pod: Instance) -> AsyncIterator[None]:
        try:
            async with self._slots, asyncio.timeout(_SECONDS):
                yield
        except aiohttp.WSServerHandshakeError as error:
            right = "pods/" + error.request_info.url.name
            cause = (
                f"no permission for {right}"
                if error.status == 403
                else f"{right} answers HTTP {error.status}"
            )
            status = 502 if error.status == MANAGERS_ERROR else error.status  # no manager has answered
            raise relayed_error(status, cause, error.headers or {}) from error
        except (aiohttp.ClientError, OSError) as error:
            raise unreachable(error, pod.name, _SECONDS) from error

    @asynccontextmanager
    async def _connect(
        self, namespace: str, pod: Instance, subresource: str, query: list[tuple[str, str]]
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        url = self._client.credentials.server + PODS.path(namespace, pod.name, subresource)
        with reaching_the_api_server():
            socket = await self._client.session.ws_connect(url, params=query, protocols=["v4.channel.k8s.io"])
        async with socket:
            yield socket

    @asynccontextmanager
    async def _forwarded(self, namespace: str, pod: Instance, port: int) -> AsyncIterator[int]:
        """A loopback port that leads to the pod's, for one connection."""
        async with self._connect(namespace, pod, "portforward", [("ports", str(port))]) as socket:
            callers: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
            server = await asyncio.start_server(lambda *ends: callers.put_nowait(ends), "127.0.0.1", 0)

            async def serve() -> None:
                await _relay(socket, *await callers.get())

            relay = asyncio.create_task(serve())
            try:
                yield server.sockets[0].getsockname()[1]
            finally:
                server.close()
                relay.cancel()
                await asyncio.gather(relay, return_exceptions=True)


async def _relay(
    socket: aiohttp.ClientWebSocketResponse, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def outward() -> None:
        with suppress(OSError):
            while data := await reader.read(2**16):
                await socket.send_bytes(_DATA + data)

    sending = asyncio.create_task(outward())
    preamble = 2  # the first message of a channel repeats the port number
    try:
        async for message in socket:
            if message.type is aiohttp.WSMsgType.BINARY and message.data.startswith(_DATA):
                writer.write(message.data[1 + preamble :])
                preamble = 0
    finally:
        sending.cancel()
        writer.close()


async def _ask(page: _Page, host: str, port: int) -> bytes:
    # The CA is in a Secret, which is never read. The API server's proxy does not verify the pod either.
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=False)) as session:
        return await _read(session, str(URL.build(scheme=page.scheme, host=host, port=port, path=page.path)))


async def _read(session: aiohttp.ClientSession, url: str) -> bytes:
    content = b""
    async with session.get(url, allow_redirects=False) as response:
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > _LARGEST_ANSWER:
                raise ApiError(response.status, f"the answer is larger than {_LARGEST_ANSWER // 2**20} MiB")
    if response.status != 200:
        raise relayed_error(
            response.status,
            f"HTTP {response.status}: {error_text(content)}",
            response.headers,
            is_own_fault=is_the_proxys_own_fault(response.status, content),
        )
    return content
