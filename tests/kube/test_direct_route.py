"""`--status-via direct`, against a server of the test's own on loopback."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.kube.pods import Pods
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.route import Route


def ask(respond):
    async def handle(request):
        return respond(request)

    async def scenario():
        app = web.Application()
        app.router.add_get("/pg/status", handle)
        async with Server(app, host="127.0.0.1") as server:
            pod = Instance(name="pg-1", address="127.0.0.1", status_scheme="http")
            return await Pods(None, Route.DIRECT, server.port).status("shop", pod)

    return asyncio.run(scenario())


def test_the_pod_is_asked_at_its_own_address_and_shown_no_credentials():
    assert ask(lambda request: web.json_response({"login": request.headers.get("Authorization")})) == {
        "login": None
    }


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (lambda _: web.Response(status=500, text="no database"), "HTTP 500: no database"),
        (lambda _: web.Response(text="<html>"), "not a JSON object"),
        (lambda _: web.Response(text="[" * 100_000), "not a JSON object"),
        (lambda _: web.Response(text=" " * 5 * 2**20), "larger than 4 MiB"),
        (lambda _: web.Response(status=302, headers={"Location": "/elsewhere"}), "HTTP 302"),
    ],
)
def test_an_answer_that_is_of_no_use_is_named_and_not_followed(response, cause):
    with pytest.raises(ApiError, match=cause):
        ask(response)
