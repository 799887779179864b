"""A kubeconfig whose plugin gives tokens that are about to expire, against a server on loopback."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from cnpg_unstick.kube import client
from cnpg_unstick.kube.client import Client
from cnpg_unstick.kube.credentials import Credentials

VERSION = "client.authentication.k8s.io/v1"
STATUS = {"token": "run-%s", "expirationTimestamp": "2020-01-01T00:00:00Z"}
ANSWER = json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": STATUS})


@pytest.fixture
def tokens_sent_with(tmp_path):
    """Each token is numbered by the run of the plugin that gave it."""

    async def echo(request):
        return web.json_response({"token": request.headers["Authorization"].removeprefix("Bearer ")})

    async def send(methods):
        app = web.Application()
        app.router.add_route("*", "/", echo)
        script = 'echo >> "$0"; printf "$1" $(wc -l < "$0")'
        plugin = {
            "apiVersion": VERSION,
            "command": "sh",
            "args": ["-c", script, str(tmp_path / "runs"), ANSWER],
        }
        async with Server(app, host="127.0.0.1") as listening:
            kubeconfig = {
                "clusters": [{"name": "own", "cluster": {"server": str(listening.make_url(""))}}],
                "users": [{"name": "own", "user": {"exec": plugin}}],
                "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
                "current-context": "own",
            }
            (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
            async with Client(Credentials(str(tmp_path / "kubeconfig"))) as api:
                answers = [await (api.get("/") if m == "GET" else api.send(m, "/", {})) for m in methods]
        return [answer["token"] for answer in answers]

    return lambda *methods: asyncio.run(send(methods))


def test_the_plugin_is_not_run_for_every_request(tokens_sent_with):
    assert tokens_sent_with("GET", "GET", "POST") == ["run-1"] * 3


def test_a_read_renews_the_token_and_a_write_never_waits_for_that(tokens_sent_with, monkeypatch):
    monkeypatch.setattr(client, "_RENEW_AT_MOST_EVERY", 0)
    assert tokens_sent_with("POST", "GET", "POST") == ["run-1", "run-2", "run-2"]
