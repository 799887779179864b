"""Nothing that owners do every day is called a stall, by `explain` or by the controller."""

import time
from collections.abc import Callable, Iterator
from itertools import chain, cycle

import pytest

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.kube import run
from e2e.harness.shapes import NO_UPGRADE, Shape
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually

LIFETIME = 600
LONGEST_DOUBT = 60
Done = Callable[[], bool]


def create(database: Database) -> Done:
    database.create()
    return database.is_healthy


def scale(database: Database) -> Done:
    database.edit(instances=3 if len(database.pods()) == 2 else 2)
    return lambda: (
        database.is_healthy() and len(database.pods()) == database.cluster().obj["spec"]["instances"]
    )


def roll(database: Database) -> Done:
    def uids() -> set[str]:
        return {pod.metadata["uid"] for pod in database.pods().values()}

    before = uids()
    database.edit(env=[{"name": "ROLLED_AT", "value": str(time.time())}])
    return lambda: before.isdisjoint(uids()) and database.is_healthy()


def switch_over(database: Database) -> Done:
    target = database.standbys()[0]
    run(
        "kubectl",
        "cnpg",
        "promote",
        database.name,
        target,
        "-n",
        database.namespace,
        "--kubeconfig",
        database.kube.kubeconfig,
    )
    return lambda: database.primary() == target and database.is_healthy()


def hibernate(database: Database) -> Done:
    database.cluster().patch({"metadata": {"annotations": {"cnpg.io/hibernation": "on"}}})
    return lambda: not database.pods()


def wake(database: Database) -> Done:
    database.cluster().patch({"metadata": {"annotations": {"cnpg.io/hibernation": "off"}}})
    return database.is_healthy


@pytest.fixture
def unborn(fleet: Fleet) -> Iterator[Database]:
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    fleet.controller.deploy()
    yield Database(fleet.kube, Shape("ordinary", {"instances": 2}), fleet.postgres_image)
    fleet.clear()


def test_ten_minutes_of_ordinary_life_are_never_called_a_stall(unborn: Database) -> None:
    terminal, states = Terminal(unborn, unborn.kube.kubeconfig), set()
    last_certain = time.monotonic()

    def watched(done: Done) -> Done:
        def explain_and_look() -> bool:
            nonlocal last_certain
            verdict = terminal.explain()
            if verdict["state"] != "Unknown":
                last_certain = time.monotonic()
            assert verdict["state"] != "Stalled"
            assert time.monotonic() - last_certain < LONGEST_DOUBT
            assert [each for each in verdict["findings"] if each["kind"] == "risk"] == []
            states.add(verdict["state"])
            return verdict["state"] in ("Healthy", "Waiting") and done()

        return explain_and_look

    everyday = [scale, roll, switch_over, hibernate, wake]
    ends_at = time.monotonic() + LIFETIME
    for count, act in enumerate(chain([create], cycle(everyday))):
        eventually(f"{act.__name__} to finish", watched(act(unborn)), timeout=420, interval=2)
        if count >= len(everyday) and time.monotonic() > ends_at:
            break

    assert states >= {"Healthy", "Progressing", "Waiting"}
    assert unborn.footprint() == []
