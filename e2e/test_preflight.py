"""What `preflight` predicts, set against the rollout that follows. The Clusters run side by side."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest

from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.judge import Disruption, Judge
from e2e.harness.kube import Object
from e2e.harness.shapes import NO_UPGRADE, Shape, brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually

AT_ONCE = 5
SMART_SHUTDOWN = 30
TAKES_HOLD = 10  # seconds for the operator and the managers to meet a change
POOL = "cnpg-unstick-e2e/pool"
SLOTS = "SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical'"


@dataclass(frozen=True)
class Scenario:
    shape: Shape
    cause: Callable[[Database], object] = lambda _: None
    finishes: bool = True
    saying: str = ""


@dataclass(frozen=True)
class Comparison:
    predicted: Object
    finished: bool
    disruption: Disruption | None
    longest_pause: float = 0
    lost_a_slot: bool = False


def add_a_logical_slot(database: Database) -> None:
    database.sql("SELECT pg_create_logical_replication_slot('orders', 'pgoutput')")


def lose_its_nodes(database: Database) -> None:
    """It runs on, as a selector counts only when a pod is scheduled."""
    database.kube.kubectl("label", "nodes", "--all", "--overwrite", f"{POOL}=db")
    try:
        _change_pods(database, POOL, affinity={"nodeSelector": {POOL: "db"}})
    finally:
        database.kube.kubectl("label", "nodes", "--all", f"{POOL}-")


def lose_a_mounted_secret(database: Database) -> None:
    database.kubectl("create", "secret", "generic", "keys", "--from-literal=key=value")
    _change_pods(database, "keys", projectedVolumeTemplate={"sources": [{"secret": {"name": "keys"}}]})
    database.kubectl("delete", "secret", "keys")
    missed = ("get", "events", "--field-selector=reason=FailedMount", "-o=name")
    eventually("the kubelet to miss it", lambda: database.kubectl(*missed), interval=5)


def _change_pods(database: Database, trace: str, **spec: object) -> None:
    def have_changed() -> bool:
        return database.is_healthy() and all(
            trace in str(pod.obj["spec"]) for pod in database.pods().values()
        )

    database.edit(**spec)
    eventually("its pods to be replaced", have_changed)


def stalls(shape: Shape, cause: Callable[[Database], object], saying: str) -> Scenario:
    return Scenario(shape, cause, finishes=False, saying=saying)


REQUIRED = {"synchronous": {"method": "any", "number": 1}}
RESTARTING = {"primaryUpdateMethod": "restart", "smartShutdownTimeout": SMART_SHUTDOWN}
SCENARIOS = (
    Scenario(brisk("switching", 3)),
    Scenario(brisk("restarting", 2, **RESTARTING), saying="smartShutdownTimeout"),
    Scenario(brisk("alone", 1, smartShutdownTimeout=SMART_SHUTDOWN), saying="smartShutdownTimeout"),
    Scenario(brisk("supervised", 2, primaryUpdateStrategy="supervised"), saying="supervised"),
    Scenario(brisk("required", 2, postgresql=REQUIRED), saying="Commits will pause"),
    Scenario(brisk("slot", 2), add_a_logical_slot, saying="loses logical slot orders"),
    stalls(brisk("quota", 2), faults.QUOTA_FULL.cause, "quota"),
    stalls(brisk("priority", 2), lambda db: db.edit(priorityClassName="no-such-class"), "PriorityClass"),
    stalls(brisk("nodeless", 1), lose_its_nodes, "No schedulable node"),
    stalls(brisk("secret", 1), lose_a_mounted_secret, "Secret keys was not found"),
    stalls(brisk("resize", 2), faults.RESIZE_REFUSED.cause, "2Gi"),
    stalls(brisk("parameter", 2), faults.setting("rejected", work_mem="lots").cause, "work_mem"),
    stalls(brisk("hba", 2), lambda db: db.edit(postgresql={"pg_hba": ["host all all all maybe"]}), "pg_hba"),
    stalls(brisk("archiving", 2), faults.ARCHIVING_FAILS.cause, "archiv"),
    stalls(brisk("wal-gone", 2), faults.WAL_GONE.cause, "pg-2"),
    stalls(replace(brisk("storeless", 2), barman=True), faults.STORE_DELETED.cause, "ObjectStore"),
)


def compare(fleet: Fleet, scenario: Scenario) -> Comparison:
    database = fleet.launch(scenario.shape)
    try:
        judge = Judge(database, quiet=60)
        scenario.cause(database)
        time.sleep(TAKES_HOLD)
        done = Terminal(database, database.kube.kubeconfig, show=lambda _: None).run("preflight", "-ojson")
        (predicted,) = json.loads(done.stdout)["clusters"]
        slots = database.sql(SLOTS)

        disruption = judge.roll()
        if disruption is None:
            # Trouble that merely outlives a rollout is no proof that it stopped one.
            return Comparison(predicted, database.is_healthy() and judge.has_rolled(), None)
        longest = max((pause.seconds for pause in judge.writer.finish().pauses), default=0)
        return Comparison(predicted, True, disruption, longest, database.sql(SLOTS) != slots)
    finally:
        fleet.discard(database)


@pytest.fixture(scope="module")
def comparisons(request: pytest.FixtureRequest, fleet: Fleet) -> Iterator[dict[str, Future[Comparison]]]:
    chosen = [item.callspec.params["scenario"] for item in request.session.items if item.path == request.path]
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    if any(scenario.shape.barman for scenario in chosen):
        fleet.plugin.install()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        yield {scenario.shape.name: threads.submit(compare, fleet, scenario) for scenario in chosen}
        threads.shutdown(cancel_futures=True)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.shape.name)
def test_a_rollout_goes_as_predicted(comparisons: dict[str, Future[Comparison]], scenario: Scenario) -> None:
    seen = comparisons[scenario.shape.name].result()
    predicted = seen.predicted
    words = " ".join((predicted["message"], *predicted["waysRound"], *predicted["notes"]))
    print(scenario.shape.name, seen)

    assert seen.finished == scenario.finishes
    assert predicted["verdict"] == ("Safe" if seen.finished else "WillStall")
    assert scenario.saying in words
    if seen.finished:
        assert predicted["disruption"] == seen.disruption
        assert ("logical slot" in words) == seen.lost_a_slot
        assert ("smartShutdownTimeout" in words) == (seen.disruption == "restart")
    if seen.disruption == "restart":
        assert seen.longest_pause >= SMART_SHUTDOWN
