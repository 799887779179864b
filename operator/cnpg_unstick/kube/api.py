"""All that the rest of the program needs from an API server."""

from collections.abc import AsyncIterator, Mapping
from datetime import datetime, timedelta
from typing import Any, Protocol

Json = dict[str, Any]
Query = Mapping[str, str]

NO_ANSWER = 0
_PAGE = 500
SMALL_PAGE = 100  # for large objects: a Node with its list of images can take 50 kB


class ApiError(Exception):
    """`status` is NO_ANSWER after a time-out or a broken connection: the request may yet have taken effect."""

    def __init__(
        self, status: int, message: str, retry_after: int = 0, *, not_passed_on: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry_after = retry_after  # seconds
        # Of a question to a pod: it never got there, so this is neither the pod's answer nor its silence.
        self.not_passed_on = not_passed_on or status in (401, 408, 429)

    @property
    def is_final(self) -> bool:
        """The server understood the request and turned it down, so it had no effect."""
        return 400 <= self.status < 500 and self.status != 408

    @property
    def will_recur(self) -> bool:
        return self.status in (403, 404)


class Api(Protocol):
    async def get(self, path: str, query: Query | None = None) -> Json: ...

    async def send(self, method: str, path: str, body: Json, query: Query | None = None) -> Json:
        """For effects.py alone. A PATCH is a merge patch. Nothing is retried."""

    def now(self) -> datetime:
        """By the API server's clock, so that all actors agree on when a claim expires."""

    def monotonic(self) -> float: ...


def time_at(api: Api, monotonic: float) -> datetime:
    """Worked out afterwards, since the API server's clock is not known before its first answer."""
    return api.now() - timedelta(seconds=api.monotonic() - monotonic)


async def each_item(
    api: Api, path: str, query: Query | None = None, page_size: int = _PAGE
) -> AsyncIterator[Json]:
    page = {**(query or {}), "limit": str(page_size)}
    while True:
        listing = await api.get(path, page)
        for item in listing.get("items") or ():
            yield item
        if not (token := listing.get("metadata", {}).get("continue")):
            return
        page["continue"] = token


async def each_if_defined(api: Api, path: str) -> AsyncIterator[Json]:
    """Of a custom resource. Without its CRD there are none."""
    try:
        async for item in each_item(api, path):
            yield item
    except ApiError as error:
        if error.status != 404:
            raise


async def list_items(api: Api, path: str, query: Query | None = None) -> list[Json]:
    return [item async for item in each_item(api, path, query)]


async def get_if_there(api: Api, path: str) -> Json | None:
    try:
        return await api.get(path)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
