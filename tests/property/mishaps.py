"""What can happen to one request."""

from contextlib import suppress
from dataclasses import dataclass

from cnpg_unstick.kube.api import ApiError, Json
from tests.property.disturbances import Disturbance
from tests.property.process import Call, KilledError, no_answer

# The product counts on this bound: a request that arrives later still has only its preconditions to stop it.
LONGEST_IN_FLIGHT = 9


def _let_go_astray(call: Call, arrives_after: float | None) -> None:
    if arrives_after == 0:
        with suppress(ApiError):
            call.serve()
    elif arrives_after:
        call.process.scenario.deliver_late(call.serve, arrives_after)


@dataclass(frozen=True)
class Crash:
    arrives_after: float | None  # None: the request was not sent yet

    async def __call__(self, call: Call) -> Json:
        _let_go_astray(call, self.arrives_after)
        call.process.is_alive = False
        raise KilledError


@dataclass(frozen=True)
class LostAnswer:
    arrives_after: float | None  # None: the request was lost too

    async def __call__(self, call: Call) -> Json:
        _let_go_astray(call, self.arrives_after)
        raise no_answer()


@dataclass(frozen=True)
class Refusal:
    error: ApiError

    async def __call__(self, call: Call) -> Json:
        raise self.error


@dataclass(frozen=True)
class StaleRead:
    """The server repeats its last answer, however long ago it gave that."""

    async def __call__(self, call: Call) -> Json:
        return call.serve_stale()


@dataclass(frozen=True)
class Meanwhile:
    """The world moves on while the request is on its way."""

    seconds: float
    disturbance: Disturbance | None = None

    async def __call__(self, call: Call) -> Json:
        if self.disturbance:
            self.disturbance(call.process.scenario)
        call.process.scenario.wait(self.seconds)
        return call.serve()


@dataclass(frozen=True)
class Overtaken:
    """Another actor makes a pass after each of these waits, while the request is on its way."""

    by: str
    waits: tuple[float, ...]

    async def __call__(self, call: Call) -> Json:
        scenario = call.process.scenario
        for seconds in self.waits:
            scenario.wait(seconds)
            if (rival := scenario.process(self.by)) is not call.process:
                await rival.advance()
        return call.serve()


def refuse(monkeypatch, scenario, status, ending, *, dry_runs_too=True):
    """Every write to a path with that ending, from now on. Returns the list of those refused."""

    def send(method, path, body, *, dry_run):
        if path.endswith(ending) and (dry_runs_too or not dry_run):
            refused.append(path)
            raise ApiError(status, "the cause")
        return serve(method, path, body, dry_run=dry_run)

    serve, refused = scenario.server.send, []
    monkeypatch.setattr(scenario.server, "send", send)
    return refused


def delete_namespace(monkeypatch, scenario, *, cluster_is_gone):
    def get(path, query):
        if path.endswith(f"/namespaces/{scenario.cluster.namespace}"):
            return {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
        if cluster_is_gone and "/clusters/" in path:
            raise ApiError(404, "not found")
        return serve(path, query)

    serve = scenario.server.get
    monkeypatch.setattr(scenario.server, "get", get)
