import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from cnpg_unstick.controller import leader
from cnpg_unstick.controller.leader import Elector
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.model.timings import TIMINGS


class SlowServer:
    """Takes these many seconds over each write in turn, on a clock of its own."""

    def __init__(self, delays):
        self._delays, self._clock, self._lease = list(delays), 100.0, None

    def now(self):
        return datetime.fromtimestamp(self._clock, UTC)

    def monotonic(self):
        return self._clock

    async def sleep(self, seconds):
        if not self._delays:
            raise asyncio.CancelledError
        self._clock += seconds

    async def get(self, path):
        if self._lease is None:
            raise ApiError(404, "not found")
        return self._lease

    async def send(self, method, path, body, query):
        self._clock += self._delays.pop(0)
        self._lease = body
        return body


@pytest.mark.parametrize(("delays", "terms"), [((0, 3, 3, 0), 1), ((0, 4.6, 4.6, 0), 2)])
def test_a_lapse_however_brief_is_followed_by_a_fresh_start(monkeypatch, delays, terms):
    server, elections = SlowServer(delays), []
    monkeypatch.setattr(leader, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": server.sleep}))
    with suppress(asyncio.CancelledError):
        asyncio.run(
            Elector(server, Effects(server), "unstick", "me", TIMINGS).run(lambda: elections.append("won"))
        )
    assert len(elections) == terms
