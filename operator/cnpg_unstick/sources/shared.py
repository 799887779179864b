"""Lets many Clusters use one reading of what they have in common."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, TypeVar

from cnpg_unstick.kube.api import ApiError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reading(Generic[T]):
    value: T
    began: float


@dataclass(slots=True)
class _Entry:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0
    reading: Reading[Any] | None = None
    expires: float = -inf
    error: ApiError | None = None  # of the latest attempt


class SharedReads:
    def __init__(self, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._entries: dict[Hashable, _Entry] = {}

    async def get(
        self, key: Hashable, read: Callable[[], Awaitable[T]], *, since: float, keep_seconds: float
    ) -> Reading[T]:
        """A reading that began after `since`. A failure goes to all who waited for it, and to nobody later."""
        self._drop_expired()
        entry = self._entries.setdefault(key, _Entry())
        earlier_error = entry.error
        entry.users += 1
        try:
            async with entry.lock:
                if entry.error and entry.error is not earlier_error:
                    raise entry.error
                if entry.reading is None or entry.reading.began <= since:
                    entry.reading, entry.error, began = None, None, self._monotonic()
                    try:
                        entry.reading = Reading(await read(), began)
                    except ApiError as error:
                        entry.error = error
                        raise
                    entry.expires = self._monotonic() + keep_seconds
                return entry.reading
        finally:
            entry.users -= 1

    def forget(self, key: Hashable) -> None:
        """Also a reading that is under way."""
        self._entries.pop(key, None)

    def _drop_expired(self) -> None:
        now = self._monotonic()
        for key in [key for key, entry in self._entries.items() if not entry.users and entry.expires < now]:
            del self._entries[key]
