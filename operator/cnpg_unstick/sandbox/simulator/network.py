"""Answers for every pod and kubelet, at the far end of the API server's egress socket."""

import asyncio
import json
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakSet

from aiohttp import WSMsgType, web

from cnpg_unstick.sandbox.model import status_endpoint
from cnpg_unstick.sandbox.model.environment import NODES, node_address
from cnpg_unstick.sandbox.model.pod_manifest import PGDATA, STATUS_PORT
from cnpg_unstick.sandbox.model.related import KUBELET_PORT
from cnpg_unstick.sandbox.simulator.player import Player

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_METRICS_PORT = 9187
_METRICS = (
    'cnpg_collector_pg_wal{value="size"} 8.388608e+07\ncnpg_pg_database_size_bytes{datname="app"} 2.3e+07\n'
)
_KUBELETS = {f"{node_address(node)}:{KUBELET_PORT}" for node in NODES}
_STREAM_PROTOCOLS = ("v5.channel.k8s.io", "v4.channel.k8s.io")
_STDOUT, _STDERR, _RESULT = b"\1", b"\2", b"\3"
_DATA, _DATA_ERRORS = b"\0", b"\1"
_NOT_LISTENING = (status_endpoint.NO_POD, status_endpoint.NO_ADDRESS, status_endpoint.REFUSED)


class Network:
    """Nothing is forwarded anywhere: an address that is not simulated is refused."""

    def __init__(self, players: Callable[[], Iterable[Player]], certificate: Path, key: Path) -> None:
        self._players = players
        self._transports: WeakSet[asyncio.Transport] = WeakSet()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)

    async def serve(self, path: Path) -> None:
        loop = asyncio.get_running_loop()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.setblocking(False)
            listener.bind(str(path))
            listener.listen(1024)
            try:
                async with asyncio.TaskGroup() as tunnels:
                    while True:
                        connection, _ = await loop.sock_accept(listener)
                        tunnels.create_task(self._open_tunnel(connection))
            finally:
                for transport in self._transports:  # or the API server would go on using them
                    transport.abort()

    async def _open_tunnel(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with connection, suppress(OSError):
            request = b""
            while not request.endswith(b"\r\n\r\n"):
                if not (more := await loop.sock_recv(connection, 4096)):
                    return
                request += more
            if handler := self.listener_at(request.split()[1].decode()):
                await loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\n\r\n")
                await self._start_https(connection.dup(), handler)
            else:
                await loop.sock_sendall(connection, b"HTTP/1.1 503 connection refused\r\n\r\n")

    async def _start_https(self, connection: socket.socket, handler: Handler) -> None:
        """Takes over the connection, and returns after the handshake."""
        server = web.Server(handler, handler_cancellation=True, access_log=None)
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            transport, _ = await loop.connect_accepted_socket(
                server, connection, ssl=None if handler is _metrics else self._tls
            )
            self._transports.add(transport)

    def listener_at(self, address: str) -> Handler | None:
        if address in _KUBELETS:
            return self._kubelet
        for player in self._players():
            for name, instance in player.cluster.instances.items():
                if instance.pod and address == f"{instance.pod.address}:{_METRICS_PORT}":
                    return _metrics
                if instance.pod and address == f"{instance.pod.address}:{STATUS_PORT}":
                    listening = player.view.pg_status(name) not in _NOT_LISTENING
                    return partial(_instance_manager, player, name, instance.pod.uid) if listening else None
        return None

    async def _kubelet(self, request: web.BaseRequest) -> web.StreamResponse:
        verb, namespace, name, *_ = [*request.path.strip("/").split("/"), "", ""]
        owners = (each for each in self._players() if each.cluster.namespace == namespace)
        player = next((each for each in owners if name in each.cluster.instances), None)
        stream = web.WebSocketResponse(protocols=_STREAM_PROTOCOLS)
        if not player or verb not in ("exec", "portForward") or not stream.can_prepare(request):
            return web.Response(
                status=404, text="the simulated kubelet has exec and port-forward, over WebSocket"
            )
        await stream.prepare(request)
        if verb == "exec":
            await _execute(stream, request.query.getall("command", []), player.view.custom_conf(name))
        else:
            pod, port = player.cluster.instances[name].pod, int(request.query["port"])
            await self._forward(stream, port, self.listener_at(f"{pod.address}:{port}") if pod else None)
        await stream.close()
        return stream

    async def _forward(self, stream: web.WebSocketResponse, port: int, handler: Handler | None) -> None:
        for channel in (_DATA, _DATA_ERRORS):
            await stream.send_bytes(channel + port.to_bytes(2, "little"))
        if handler is None:
            await stream.send_bytes(_DATA_ERRORS + b"connection refused")
            return
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=near)

        async def answer() -> None:
            with suppress(OSError):
                while data := await reader.read(2**16):
                    await stream.send_bytes(_DATA + data)
            await stream.close()

        async with asyncio.TaskGroup() as both_ways:
            both_ways.create_task(self._start_https(far, handler))
            both_ways.create_task(answer())
            try:
                async for message in stream:
                    if message.type is WSMsgType.BINARY:
                        writer.write(message.data.removeprefix(_DATA))
            finally:
                writer.close()


async def _instance_manager(
    player: Player, name: str, uid: str, request: web.BaseRequest
) -> web.StreamResponse:
    pod, answer = player.cluster.instances[name].pod, player.view.pg_status(name)
    if pod is None or pod.uid != uid or answer in _NOT_LISTENING:  # on a connection that was kept alive
        answer = status_endpoint.REFUSED
    elif request.path != "/pg/status":
        return web.Response(status=404, text="404 page not found")
    if answer is status_endpoint.HANGS:
        await asyncio.Event().wait()
    if isinstance(answer.body, str):
        return web.Response(status=answer.status, text=answer.body)
    return web.json_response(answer.body)


async def _metrics(_: web.BaseRequest) -> web.StreamResponse:
    """A small database that does not grow. As by default, they are served without TLS."""
    return web.Response(text=_METRICS)


async def _execute(stream: web.WebSocketResponse, command: list[str], custom_conf: str | None) -> None:
    result: dict[str, object] = {"status": "Success"}
    if custom_conf is not None and command == ["cat", f"{PGDATA}/custom.conf"]:
        await stream.send_bytes(_STDOUT + custom_conf.encode())
    else:
        await stream.send_bytes(_STDERR + b"a simulated pod can only cat its custom.conf\n")
        causes = [{"reason": "ExitCode", "message": "1"}]
        result = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": causes}}
    await stream.send_bytes(_RESULT + json.dumps(result).encode())
