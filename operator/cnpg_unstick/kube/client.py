"""The HTTP side of `Api`. It speaks plain JSON: the generated classes take seconds to import."""

import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Self, TypeVar

import aiohttp
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse

from cnpg_unstick import __version__
from cnpg_unstick.kube.api import NO_ANSWER, ApiError, Json, Query
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.kube.kubeconfig import LoginError
from cnpg_unstick.kube.proxy import session_through
from cnpg_unstick.model.timings import Timings

T = TypeVar("T")

_READ_ATTEMPTS = 3
_LONGEST_RETRY_AFTER = 60
_TOLERATED_SKEW = timedelta(seconds=2)  # the Date header counts whole seconds
_RELOAD_AT_MOST_EVERY = 5
_RENEW_AT_MOST_EVERY = 10


class Client:
    def __init__(self, credentials: Credentials, timings: Timings) -> None:
        self.credentials, self.timings = credentials, timings
        self.on_answer: Callable[[str, int], None] = lambda method, status: None
        self.on_request: Callable[[], None] = lambda: None
        self._skew = timedelta()
        self._reloaded_at = self._renewed_at = time.monotonic()

    async def __aenter__(self) -> Self:
        self.session = self.new_session()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    def new_session(self, *middlewares: ClientMiddlewareType) -> aiohttp.ClientSession:
        credentials = self.credentials

        class Request(ClientRequest):
            """Connections are pooled by TLS context, so none is used again once its certificate is replaced."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                options["ssl"] = credentials.ssl_context()
                super().__init__(*arguments, **options)

        return session_through(
            credentials.proxy,
            (*middlewares, self._log_in),
            request_class=Request,
            headers=[("User-Agent", f"cnpg-unstick/{__version__}"), *credentials.headers],
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def _log_in(self, request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
        # Never for a write: a slow credential plugin would come between a step and its final read.
        if request.method == "GET" and time.monotonic() - self._renewed_at > _RENEW_AT_MOST_EVERY:
            self._renewed_at = time.monotonic()
            await asyncio.to_thread(self.credentials.renew)
        if authorization := self.credentials.authorization():
            request.headers["Authorization"] = authorization
        self.on_request()
        try:
            response = await handler(request)
        except (aiohttp.ClientError, TimeoutError, asyncio.CancelledError):
            self.on_answer(request.method, NO_ANSWER)
            raise
        self.on_answer(request.method, response.status)
        if response.status == 401 and time.monotonic() - self._reloaded_at > _RELOAD_AT_MOST_EVERY:
            self._reloaded_at = time.monotonic()
            with suppress(LoginError):  # the 401 says it well enough
                await asyncio.to_thread(self.credentials.reload)
        return response

    def now(self) -> datetime:
        return datetime.now(UTC) + self._skew

    def monotonic(self) -> float:
        return time.monotonic()

    async def get(self, path: str, query: Query | None = None) -> Json:
        read = partial(self._request, "GET", path, query, None, self.timings.read_seconds)
        return await retrying(read, lambda error: error.status == 429)

    async def send(self, method: str, path: str, body: Json, query: Query | None = None) -> Json:
        seconds = self.timings.write_seconds
        # With `timeout` the server gives up when we do, and cannot act on the request a minute later.
        return await self._request(method, path, {**(query or {}), "timeout": f"{seconds}s"}, body, seconds)

    async def _request(
        self, method: str, path: str, query: Query | None, body: Json | None, seconds: float
    ) -> Json:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        sent_at = datetime.now(UTC)
        try:
            async with self.session.request(
                method,
                self.credentials.server + path,
                params=query,
                data=None if body is None else json.dumps(body),
                headers={"Content-Type": content_type},
                timeout=aiohttp.ClientTimeout(total=seconds or None),
                allow_redirects=False,
            ) as response:
                self._set_clock(response, sent_at)
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(error, f"the API server at {self.credentials.server}", seconds) from error
        if response.status == 429:
            raise ApiError(
                429, error_text(content), seconds_asked_for(response.headers.get("Retry-After", ""))
            )
        return decode(response.status, content)

    def _set_clock(self, response: ClientResponse, sent_at: datetime) -> None:
        local = datetime.now(UTC)
        if local - sent_at < timedelta(seconds=1) and "Date" in response.headers:
            skew = parsedate_to_datetime(response.headers["Date"]) + timedelta(seconds=0.5) - local
            if abs(skew - self._skew) > _TOLERATED_SKEW:
                self._skew = skew


async def retrying(read: Callable[[], Awaitable[T]], may_pass: Callable[[ApiError], bool]) -> T:
    """Sits out the Retry-After of those errors."""
    for _ in range(_READ_ATTEMPTS - 1):
        try:
            return await read()
        except ApiError as error:
            if not may_pass(error):
                raise
            await asyncio.sleep(error.retry_after * random.uniform(1, 1.5))
    return await read()


def seconds_asked_for(header: str) -> int:
    return min(int(header) if header.isdecimal() else 1, _LONGEST_RETRY_AFTER)


def unreachable(error: Exception, whom: str, seconds: float) -> ApiError:
    if isinstance(error, TimeoutError):
        return ApiError(NO_ANSWER, f"no answer from {whom} within {seconds:g} s")
    if isinstance(error, aiohttp.ClientResponseError):
        return ApiError(error.status, f"HTTP {error.status} from {whom}")
    return ApiError(NO_ANSWER, f"cannot reach {whom}: {error}")


def decode(status: int, content: bytes) -> Json:
    if not 200 <= status < 300:
        raise ApiError(status, error_text(content) or f"HTTP {status}")
    answer = _parse(content)
    if answer is None:
        raise ApiError(status, "the answer is not a JSON object")
    return answer


def error_text(content: bytes) -> str:
    answer = _parse(content) or {}
    message = answer.get("message")
    return message if isinstance(message, str) else content[:2000].decode(errors="replace").strip()


def _parse(content: bytes) -> Json | None:
    try:
        answer = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return answer if isinstance(answer, dict) else None
