"""Writes objects that only the simulator changes."""

import asyncio
from contextlib import suppress

from cnpg_unstick.sandbox.control_plane import ApiError
from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.simulator.client import Client, object_path


class Publisher:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._published: dict[str, Json] = {}
        self._turn = asyncio.Lock()

    async def publish(self, documents: list[Json]) -> None:
        """Write those that differ from last time, and delete those that are no longer among them."""
        async with self._turn:
            await self._publish({object_path(document): document for document in documents})

    async def has_lost_any(self, documents: list[Json]) -> bool:
        """Whether somebody has deleted one of those that were published."""
        for path in self._published.keys() & map(object_path, documents):
            try:
                await self._client.get(path)
            except ApiError as error:
                if error.status == 404:
                    return True
                raise
        return False

    async def _publish(self, wanted: dict[str, Json]) -> None:
        for path, document in wanted.items():
            if document != self._published.get(path):
                await self._client.apply(document)
                self._published[path] = document
        for path in self._published.keys() - wanted.keys():
            with suppress(ApiError):  # somebody was quicker
                await self._client.delete(path)
            del self._published[path]
