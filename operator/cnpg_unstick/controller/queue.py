"""Runs one reconcile at a time for each key, when it is due, at a pace that the API server can bear."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from itertools import chain
from typing import Any, NoReturn

from cnpg_unstick.controller.rate_limiter import RateLimiter

_REQUESTS_PER_SECOND = 94
_PASSES_PER_SECOND = 12
_ROUTINE_AFTER = 5  # seconds: a reconcile planned that far ahead gives way to one that a change asks for
_HEAD_START = 10  # seconds at most
_AT_ONCE = 64  # enough to keep that pace while every reconcile waits out a pod that hangs

_waited_in_line = ContextVar("waited_in_line", default=False)


class WorkQueue:
    def __init__(
        self, handle: Callable[[str], Coroutine[Any, Any, None]], goes_first: Callable[[str], bool]
    ) -> None:
        self._handle, self._goes_first = handle, goes_first
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._due: dict[str, None] = {}  # both in order
        self._routine: dict[str, None] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._urgent: set[str] = set()  # among those with a timer
        self._head_starts: dict[str, float] = {}  # until when, among those that are running
        self._again: dict[str, bool] = {}
        self._changed = asyncio.Event()
        self._closed = False
        self._rate_limiter = RateLimiter(_REQUESTS_PER_SECOND)

    def __len__(self) -> int:
        return len(self._due.keys() | self._routine.keys())

    def add(self, key: str, delay: float = 0, *, urgent: bool = False) -> None:
        """Of several requests the earliest counts. If any of them is urgent, it does not wait in line."""
        if urgent:
            self._urgent.add(key)
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + delay:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(delay, self._fall_due, key, delay > _ROUTINE_AFTER)

    def count_request(self) -> None:
        """Only those of passes that waited in line count, so that repairs cannot starve the other Clusters."""
        if _waited_in_line.get():
            self._rate_limiter.spend(time.monotonic())

    def _fall_due(self, key: str, routine: bool) -> None:
        del self._timers[key]
        urgent = key in self._urgent
        self._urgent.discard(key)
        if key in self._running:
            self._again[key] = urgent or self._again.get(key, False)
        elif urgent:
            self._start(key, waited_in_line=False)
        else:
            (self._routine if routine else self._due)[key] = None
            self._changed.set()

    def _start(self, key: str, *, waited_in_line: bool) -> None:
        self._due.pop(key, None)
        self._routine.pop(key, None)
        if not self._closed:
            self._running[key] = asyncio.create_task(self._pass(key, waited_in_line))
            self._running[key].add_done_callback(lambda _: self._finish(key))

    async def _pass(self, key: str, waited_in_line: bool) -> None:
        _waited_in_line.set(waited_in_line)
        await self._handle(key)

    def _finish(self, key: str) -> None:
        del self._running[key]
        self._head_starts.pop(key, None)
        if key in self._again:
            self.add(key, urgent=self._again.pop(key))
        self._changed.set()

    async def run(self) -> NoReturn:
        while True:
            if seconds := self._rate_limiter.seconds_to_wait(time.monotonic()):
                await asyncio.sleep(seconds)
            elif not (self._due or self._routine) or len(self._running) >= _AT_ONCE:
                self._changed.clear()
                await self._changed.wait()
            else:
                self._start_next()
                await asyncio.sleep(1 / _PASSES_PER_SECOND)

    def _start_next(self) -> None:
        """One that goes first also gets a head start, since it has more to read than those behind it."""
        now = time.monotonic()
        if key := next(filter(self._goes_first, chain(self._due, self._routine)), None):
            self._head_starts[key] = now + _HEAD_START
        elif max(self._head_starts.values(), default=now) <= now:
            key = next(iter(self._due or self._routine))
        if key:
            self._start(key, waited_in_line=True)

    async def drain(self, seconds: float) -> None:
        """Starts nothing more, and gives the running passes that long to finish."""
        self._closed = True
        if self._running:
            _, late = await asyncio.wait(list(self._running.values()), timeout=seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
