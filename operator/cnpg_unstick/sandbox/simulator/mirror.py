"""A copy of one resource, kept current by a watch."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.simulator.client import PASSING_ERRORS, Client

_RETRY_AFTER = 0.2
_LONGEST_LAG = 10


def _key(document: Json) -> tuple[str, str]:
    return document["metadata"]["namespace"], document["metadata"]["name"]


def _version(document: Json) -> int:
    return int(document["metadata"]["resourceVersion"])  # opaque in general, but this is our own etcd


class Mirror:
    def __init__(self, client: Client, path: str, on_change: Callable[[Json], None]) -> None:
        self.objects: dict[tuple[str, str], Json] = {}
        self._client, self._path, self._on_change = client, path, on_change
        self._version = 0
        self._moved = asyncio.Event()

    async def follow(self) -> None:
        while True:
            with suppress(*PASSING_ERRORS):
                await self.refresh()
                async for event in self._client.watch(self._path, self._version):
                    if event["type"] == "ERROR":
                        break
                    self._note(event["object"], deleted=event["type"] == "DELETED")
            await asyncio.sleep(_RETRY_AFTER)

    async def refresh(self) -> None:
        """Catch up with everything written so far."""
        listing = await self._client.get(self._path)
        if _version(listing) > self._version:
            self.objects = {_key(each): each for each in listing["items"]}
            self._move_to(_version(listing))

    async def reach(self, written: Json) -> None:
        """Wait for the echo of one's own write, or the copy would seem to undo it."""
        async with asyncio.timeout(_LONGEST_LAG):
            while self._version < _version(written):
                await self._moved.wait()

    def _note(self, document: Json, *, deleted: bool) -> None:
        if _version(document) <= self._version:
            return
        if deleted:
            self.objects.pop(_key(document), None)
        else:
            self.objects[_key(document)] = document
        self._move_to(_version(document))
        self._on_change(document)

    def _move_to(self, version: int) -> None:
        self._version = version
        self._moved.set()
        self._moved = asyncio.Event()
