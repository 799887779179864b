"""An API server that answers 429, played by a server of the test's own on loopback."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from cnpg_unstick.kube import client
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials
from cnpg_unstick.model.login import Login
from cnpg_unstick.model.timings import TIMINGS


@pytest.fixture
def busy(tmp_path, monkeypatch):
    """Notes each request and each wait, and spends no time on the waits."""

    async def sleep(seconds):
        server.waits.append(seconds)

    async def handle(request):
        server.requests.append(request.method)
        if len(server.requests) > server.refusals:
            return web.json_response({"kind": "Pod"})
        return web.json_response({"message": "too many requests"}, status=429, headers=server.headers)

    async def serve(call):
        app = web.Application()
        app.router.add_route("*", "/pod", handle)
        async with Server(app, host="127.0.0.1") as listening:
            kubeconfig = {
                "clusters": [{"name": "own", "cluster": {"server": str(listening.make_url(""))}}],
                "contexts": [{"name": "own", "context": {"cluster": "own"}}],
                "current-context": "own",
            }
            (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
            async with Client(Credentials(Login(kubeconfig=str(tmp_path / "kubeconfig"))), TIMINGS) as api:
                return await call(api)

    monkeypatch.setattr(client, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    server = SimpleNamespace(requests=[], waits=[], refusals=2, headers={"Retry-After": "32"})
    server.answer = lambda call: asyncio.run(serve(call))
    return server


@pytest.mark.parametrize(("header", "seconds"), [("32", 32), ("soon", 1), ("86400", 60)])
def test_a_read_is_tried_again_no_sooner_than_asked_and_with_jitter(busy, header, seconds):
    busy.headers = {"Retry-After": header}
    assert busy.answer(lambda api: api.get("/pod")) == {"kind": "Pod"}
    assert len(set(busy.waits)) == 2
    assert all(seconds <= wait <= 1.5 * seconds for wait in busy.waits)


def test_a_read_gives_up_after_three_refusals(busy):
    busy.refusals = 99
    with pytest.raises(ApiError, match="too many requests"):
        busy.answer(lambda api: api.get("/pod"))
    assert busy.requests == ["GET"] * 3


def test_a_write_is_never_sent_again_and_its_error_says_how_long_to_keep_off(busy):
    with pytest.raises(ApiError) as refusal:
        busy.answer(lambda api: api.send("POST", "/pod", {}))
    assert (busy.requests, refusal.value.retry_after) == (["POST"], 32)
