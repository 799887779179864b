"""Nothing that owners do with an archive is called a stall or a lasting risk, by `explain` or by the controller."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, cycle

import pytest

from e2e.harness import archive
from e2e.harness.archive import BY_PLUGIN, SOURCE, Archived, promised_time, risks_in
from e2e.harness.fleet import Fleet
from e2e.harness.kube import Object
from e2e.harness.shapes import PREFIX, Shape
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually

LIFETIME = 1800
LONGEST_RISK = 120
BURST = 40  # WAL files, four times the backlog that counts as one


class Life:
    """Whenever it waits, it asks `explain` about each Cluster, and reads what the controller has said of it."""

    def __init__(self, database: Archived) -> None:
        self.database = database
        self.verdicts: dict[Archived, Object] = {}
        self.states: Counter[tuple[str, str]] = Counter()
        self.risks: set[str] = set()
        self._at_risk_since: dict[Archived, float] = {}

    def add(self, database: Archived) -> None:
        database.create()
        self.verdicts[database] = {}
        self.until(f"{database.namespace} to be healthy", database.is_healthy)

    def end(self, database: Archived) -> None:
        self.until(f"{database.namespace} to be called healthy", lambda: self._is_well(database))
        events = {each["reason"] for each in database.product_events()}
        assert events <= self.risks | {"RiskEnded"}, "the controller has reported more than was seen"
        del self.verdicts[database]
        database.remove()

    def until(self, what: str, done: Callable[[], object]) -> None:
        def look_and_ask() -> object:
            for database in self.verdicts:
                self._look_at(database)
            return done()

        print(time.strftime("%T"), "waiting for", what)
        eventually(what, look_and_ask, timeout=600, interval=5)

    def _is_well(self, database: Archived) -> bool:
        return self.verdicts[database]["state"] == "Healthy" and database not in self._at_risk_since

    def _look_at(self, database: Archived) -> None:
        verdict = Terminal(database, database.kube.kubeconfig, show=lambda _: None).explain()
        if verdict["message"] != self.verdicts[database].get("message"):
            print(time.strftime("%T"), database.shape.name, verdict["state"], verdict["message"])
        self.verdicts[database] = verdict
        self.states[database.shape.name, verdict["state"]] += 1
        reported = {
            kind: each["reason"] for kind, each in database.conditions().items() if each["status"] == "True"
        }

        assert verdict["state"] != "Stalled", verdict
        assert f"{PREFIX}Stalled" not in reported
        if risks := risks_in(verdict) | set(filter(None, [reported.get(f"{PREFIX}AtRisk")])):
            self.risks |= risks
            since = self._at_risk_since.setdefault(database, time.monotonic())
            assert time.monotonic() - since < LONGEST_RISK, (risks, verdict)
        else:
            self._at_risk_since.pop(database, None)


class Owner:
    def __init__(self, life: Life) -> None:
        self.life, self.database = life, life.database
        life.add(self.database)
        self.writer = self.database.start_writer()
        self.database.schedule("0 */3 * * * *", immediate=True, **BY_PLUGIN)
        self.replica = self.database.copy("replica", replica={"enabled": True, "source": SOURCE})
        self.restores = 0

    def restore(self) -> None:
        def promised_rows() -> set[int]:
            moment = promised_time(self.life.verdicts[self.database])
            return self.writer.acknowledged_by(moment) if moment else set()

        self.life.until("a restore to be promised", promised_rows)
        self.restores += 1
        promised, copy = promised_rows(), self.database.copy(f"restore-{self.restores}")
        self.life.add(copy)
        assert promised <= copy.rows()
        self.life.end(copy)

    def add_a_replica_cluster(self) -> None:
        self.life.add(self.replica)

    def switch_over(self) -> None:
        database, (target,) = self.database, self.database.standbys()
        promote = f"kubectl cnpg promote {database.name} {target} -n {database.namespace}"
        assert Terminal(database, database.kube.kubeconfig).paste(promote).returncode == 0
        self.life.until("the switchover", lambda: database.primary() == target and database.is_healthy())
        self._await_the_replica()

    def write_a_burst_of_wal(self) -> None:
        self.database.write_wal(files=BURST)
        self._await_the_replica()

    def await_a_backup(self) -> None:
        before = len(self.database.backups("completed"))
        self.life.until("a scheduled backup", lambda: len(self.database.backups("completed")) > before)

    def _await_the_replica(self) -> None:
        row = self.writer.latest()
        self.life.until("the replica cluster to catch up", lambda: row in self.replica.rows())


@pytest.fixture
def life(fleet: Fleet) -> Iterator[Life]:
    archive.install(fleet)
    life = Life(Archived.writing(fleet, Shape("life", {"instances": 2, "smartShutdownTimeout": 5})))
    yield life
    for database in life.verdicts:
        database.remove()


def test_thirty_minutes_with_an_archive_raise_no_stall_and_no_risk_that_lasts(life: Life) -> None:
    ends_at = time.monotonic() + LIFETIME
    owner = Owner(life)
    once = [owner.restore, owner.add_a_replica_cluster]
    everyday = [owner.switch_over, owner.write_a_burst_of_wal, owner.await_a_backup, owner.restore]

    for count, act in enumerate(chain(once, cycle(everyday)), 1):
        act()
        if count >= len(once + everyday) and time.monotonic() > ends_at:
            break

    assert "replica cluster" in life.verdicts[owner.replica]["message"]
    print(
        f"{len(life.database.backups('completed'))} backups, {count} acts, risks {life.risks}, {life.states}"
    )
    life.end(owner.replica)
    life.end(life.database)
