"""One stalled Cluster, its owner, and whoever sets out to repair it."""

import asyncio
import atexit
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.kube.api import ApiError, Json
from cnpg_unstick.model.policy import ALLOWED_BY_NAME, Scope
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.sandbox.model import Shape, World
from cnpg_unstick.sandbox.model.history import History
from tests.property.process import Process, Request
from tests.property.referee import PREFIX, Basis, Deed, Referee, Truth
from tests.property.server import US, Server
from tests.property.troubles import NO_TROUBLE, SPLIT, TROUBLES

TODAY = "1.30.0"

_HOLD = 20  # seconds
_UNTIL_IT_IS_A_STALL = 310
_LOOP = asyncio.new_event_loop()  # one for all, since making a loop costs more than a pass does
atexit.register(_LOOP.close)

WITH_BARMAN = {
    "plugins": [{"name": "barman-cloud.cloudnative-pg.io", "parameters": {"barmanObjectName": "backups"}}]
}


@dataclass(frozen=True)
class Setup:
    """The default is the founding stall, opted in."""

    shape: Shape = field(default_factory=Shape)
    versions: tuple[str, str] = ("1.26.1", "1.27.0")
    plugin_edits: bool = False
    repair: str = "switchover"
    method: str = "evict"
    waive: str = ""
    trouble: str = SPLIT

    @classmethod
    def of(cls, trouble: str, repair: str, **shape: object) -> "Setup":
        """Under a release that users run today."""
        return cls(Shape(**shape), (TODAY, TODAY), repair=repair, trouble=trouble)


class Scenario:
    def __init__(self, setup: Setup) -> None:
        old, new = setup.versions
        self.setup, self.world = setup, World(new)
        policy = {"repair": setup.repair, "method": setup.method, "waive": setup.waive}
        annotations = {PREFIX + key: value for key, value in policy.items() if value}
        self.cluster = self.world.create_cluster(
            shape=setup.shape, annotations=annotations, upgraded_from=old if setup.trouble == SPLIT else None
        )
        if setup.trouble not in (SPLIT, NO_TROUBLE):
            TROUBLES[setup.trouble](self.world, self.cluster)
            self.world.run(_UNTIL_IT_IS_A_STALL)
            self.cluster.history = History()
        if setup.plugin_edits:
            self.cluster.set_plugin_settings({"work_mem": "64MB"})
            self.world.run(5)
        self.server, self.referee = Server(self.world, self.cluster), Referee(self.cluster)
        self.revert: Json = {}  # undoes a mistake in the spec that has yet to be corrected
        self.last_answers: dict[Request, tuple[Json, Truth]] = {}
        self._on_the_way: list[tuple[float, Callable[[], Json]]] = []
        self._processes: dict[str, Process] = {}
        self._serials = count(1)

    def process(self, role: str = "controller") -> Process:
        """The successor of one that was killed has a new identity, and remembers nothing."""
        if role not in self._processes or not self._processes[role].is_alive:
            consent = Scope.SWITCHOVER if role == "terminal" else None
            allow = frozenset(s for s in ALLOWED_BY_NAME if consent and s in self.setup.repair.split(","))
            actor = Actor(identity=f"{role}-{next(self._serials)}", consent=consent, allow=allow)
            self._processes[role] = Process(self, actor)
        return self._processes[role]

    def look(self, role: str = "controller", *, after: float = 0) -> Outcome | None:
        self.wait(after)
        outcome = _LOOP.run_until_complete(self.process(role).advance())
        self.referee.tally["passes"] += 1
        self.referee.check()
        return outcome

    def watch_for(self, seconds: float, role: str = "controller") -> Outcome | None:
        """Often enough to keep its hold on the record. A longer wait is as good as an outage."""
        return [self.look(role, after=_HOLD) for _ in range(math.ceil(seconds / _HOLD))][-1]

    def wait(self, seconds: float) -> None:
        until = self.world.now + seconds
        while self._on_the_way and self._on_the_way[0][0] <= until:
            arrives_at, serve = self._on_the_way.pop(0)
            self.world.advance(arrives_at)
            with suppress(ApiError):
                serve()
        self.world.advance(until)

    def deliver_late(self, serve: Callable[[], Json], seconds: float) -> None:
        self._on_the_way.append((self.world.now + seconds, serve))
        self._on_the_way.sort(key=lambda request: request[0])

    def write(self, method: str, path: str, body: Json, basis: Basis) -> Json:
        """Serves a write under the referee's eye."""
        history, lease, truth = self.cluster.history, self.server.lease, self.referee.truth()
        books = history.removals, history.switchovers, history.job_deletions, history.resizes, history.marks
        lengths = list(map(len, books))
        answer = self.server.send(method, path, body, dry_run=False)
        for entry in [entry for book, length in zip(books, lengths, strict=True) for entry in book[length:]]:
            assert entry.by == US
            self.referee.judge_step(Deed(entry, basis), truth)
        if self.server.lease is not lease:
            self.referee.judge_record(lease, answer, basis.began)
        return answer

    def annotate(self, key: str, value: str | None) -> None:
        self.cluster.annotate({PREFIX + key: value})

    def retry(self) -> None:
        self.annotate("retry", f"attempt {next(self._serials)}")
        self.referee.note_retry()

    def note_disturbance(self) -> None:
        self.referee.disturbed_at.append(self.world.now)

    def call_off_mishaps(self) -> None:
        for process in self._processes.values():
            process.ambush = None

    @property
    def deeds(self) -> list[str]:
        return [str(deed) for deed in self.referee.deeds]
