"""One run of the controller or of a terminal: the real Repairer, on a line to the server that can fail."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import TYPE_CHECKING

from cnpg_unstick.execution.advance import Outcome, Repairer
from cnpg_unstick.kube.api import NO_ANSWER, ApiError, Json, Query
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import History
from cnpg_unstick.model.timings import TIMINGS
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.sources.access import Reach
from cnpg_unstick.sources.live import Reader
from tests.property.referee import Basis, Truth

if TYPE_CHECKING:
    from tests.property.scenario import Scenario


class Request(StrEnum):
    READ_PODS = auto()
    READ_CLUSTER = auto()
    READ_RECORD = auto()
    PROBE = auto()  # /pg/status
    READ_OTHER = auto()
    DRY_RUN = auto()
    WRITE_RECORD = auto()
    REREAD_PODS = auto()  # for the second time in one pass
    REREAD_CLUSTER = auto()
    STEP = auto()


class KilledError(Exception):
    pass


@dataclass
class Call:
    """A request that a mishap has caught."""

    process: "Process"
    serve: Callable[[], Json]
    serve_stale: Callable[[], Json]


Mishap = Callable[[Call], Awaitable[Json]]


def no_answer() -> ApiError:
    return ApiError(NO_ANSWER, "timed out")


class Process:
    """It is its own `Api` and `PodAccess`."""

    def __init__(self, scenario: "Scenario", actor: Actor) -> None:
        self.scenario, self.actor = scenario, actor
        self.is_alive = True
        self.ambush: tuple[Request, Mishap] | None = None
        self._server, self._referee = scenario.server, scenario.referee
        reach = Reach() if actor.consent else Reach(operator_namespace="cnpg-system", own_namespace="unstick")
        self.repairer = Repairer(
            reader=Reader(self, self, reach, TIMINGS), effects=Effects(self), actor=actor
        )
        self._history: History | None = None
        self._began = self._referee.truth()
        self._seen: dict[Request, Truth] = {}  # in this pass: when the Cluster and its pods were as it read
        self._pods_asked_at = self._began.at

    def begin_pass(self) -> None:
        self._began, self._seen = self._referee.truth(), {}

    async def advance(self) -> Outcome | None:
        """One pass. None if that ended in an error, which the controller answers with another pass."""
        self.begin_pass()
        cluster = self._server.cluster
        try:
            outcome = await self.repairer.advance(cluster.namespace, cluster.name, self._history)
        except (ApiError, KilledError):
            return None
        self._history = outcome.snapshot.history
        return outcome

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._server.world.now, UTC)

    def monotonic(self) -> float:
        return self._server.world.now

    async def get(self, path: str, query: Query | None = None) -> Json:
        def serve() -> Json:
            return self._server.get(path, query or {})

        if path.endswith("/pods"):
            self._pods_asked_at = self.monotonic()
            return await self._read(Request.READ_PODS, Request.REREAD_PODS, serve)
        if "/clusters/" in path:
            return await self._read(Request.READ_CLUSTER, Request.REREAD_CLUSTER, serve)
        if "/leases/cnpg-unstick-" in path:
            return await self._read(Request.READ_RECORD, Request.READ_RECORD, serve)
        return await self._call(Request.READ_OTHER, serve)

    async def _read(self, subject: Request, again: Request, serve: Callable[[], Json]) -> Json:
        last_answers = self.scenario.last_answers

        def fresh() -> Json:
            answer, self._seen[subject] = last_answers[subject] = serve(), self._referee.truth()
            return answer

        def stale() -> Json:
            if subject not in last_answers:
                return fresh()
            answer, self._seen[subject] = last_answers[subject]
            return answer

        return await self._call(again if subject in self._seen else subject, fresh, stale)

    async def status(self, namespace: str, pod: Instance) -> Json:
        return await self._call(Request.PROBE, lambda: self._server.pg_status(pod.name))

    async def tail(
        self, namespace: str, pod: str, container: str, lines: int, *, previous: bool = False
    ) -> str:
        return self._server.log(pod)

    async def metrics(self, namespace: str, pod: Instance) -> str:
        raise ApiError(503, "the model serves no metrics")

    async def custom_conf(self, namespace: str, pod: Instance) -> str:
        raise ApiError(403, "exec is not granted")

    async def send(self, method: str, path: str, body: Json, query: Query | None = None) -> Json:
        if query and "dryRun" in query:
            return await self._call(
                Request.DRY_RUN, lambda: self._server.send(method, path, body, dry_run=True)
            )
        basis = Basis(
            consent=self.actor.consent and ",".join((self.actor.consent, *self.actor.allow)),
            began=self._began,
            pods=self._seen[Request.READ_PODS],
            cluster=self._seen[Request.READ_CLUSTER],
            pods_asked_at=self._pods_asked_at,
            sent_at=self.monotonic(),
        )
        kind = Request.WRITE_RECORD if "/leases" in path else Request.STEP
        return await self._call(kind, lambda: self.scenario.write(method, path, body, basis))

    async def _call(
        self, kind: Request, serve: Callable[[], Json], stale: Callable[[], Json] | None = None
    ) -> Json:
        if not self.is_alive:
            raise KilledError
        if self.ambush is None or self.ambush[0] is not kind:
            return serve()
        mishap, self.ambush = self.ambush[1], None
        self._referee.tally[f"mishap at: {kind}"] += 1
        self._referee.tally[f"mishap: {type(mishap).__name__}"] += 1
        return await mishap(Call(self, serve, stale or serve))
