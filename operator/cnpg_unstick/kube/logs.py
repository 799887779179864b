"""Reads the tail of a container's log."""

import asyncio
from typing import Protocol

import aiohttp

from cnpg_unstick.kube.client import Client, error_text, unreachable
from cnpg_unstick.kube.relayed import relayed_error, retrying
from cnpg_unstick.kube.resources import PODS

_SECONDS = 5
_MOST_BYTES = 2 * 2**20


class LogAccess(Protocol):
    async def tail(
        self, namespace: str, pod: str, container: str, lines: int, *, previous: bool = False
    ) -> str: ...


class Logs:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def tail(
        self, namespace: str, pod: str, container: str, lines: int, *, previous: bool = False
    ) -> str:
        # `limitBytes` would cut the end off, which is the part that matters.
        query = {"container": container, "tailLines": str(lines), "previous": str(previous).lower()}
        url = self._client.credentials.server + PODS.path(namespace, pod, "log")
        return await retrying(lambda: self._read(url, query, pod))

    async def _read(self, url: str, query: dict[str, str], pod: str) -> str:
        content = bytearray()
        try:
            async with (
                asyncio.timeout(_SECONDS),
                self._client.session.get(url, params=query, allow_redirects=False) as response,
            ):
                async for chunk in response.content.iter_any():
                    content += chunk
                    del content[:-_MOST_BYTES]
        except (aiohttp.ClientError, OSError) as error:
            raise unreachable(error, f"the log of {pod}", _SECONDS) from error
        if response.status != 200:
            message = error_text(bytes(content)) or f"HTTP {response.status}"
            raise relayed_error(response.status, message, response.headers)
        return content.decode(errors="replace")
