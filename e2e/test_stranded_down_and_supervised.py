"""The repairs that today's releases need, each under a client that writes throughout."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pytest

from e2e.conftest import OUTCOMES
from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.history import Permission
from e2e.harness.kube import is_ready
from e2e.harness.repair import AT_REST, Outcome
from e2e.harness.shapes import NO_UPGRADE, PREFIX, Shape, brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually, unchanging
from e2e.harness.writer import Writer


def library_hangs_the_manager_and_is_reverted(database: Database) -> None:
    take_back = faults.BAD_LIBRARY.cause(database)
    eventually("PostgreSQL to fail", lambda: not any(map(is_ready, database.pods().values())))
    database.opt_in("outage")
    database.await_condition("Stalled", "True", "PodNeverReady")
    unchanging("the pod, until the spec is corrected", lambda: uids(database), 2 * AT_REST)
    database.opt_in("none")
    take_back()


def join_hangs_and_the_primary_is_lost(database: Database) -> None:
    faults.JOIN_BLOCKS_PRIMARY.cause(database)
    eventually("the primary's pod to go", lambda: not database.pods())


def environment_changes(database: Database) -> None:
    database.edit(env=[{"name": "CHANGED_AT", "value": str(time.time())}])
    eventually("the operator to wait", lambda: database.phase() == "Waiting for user action", timeout=400)


@dataclass(frozen=True)
class Trouble:
    shape: Shape
    cause: Callable[[Database], object]
    permission: Permission
    action: str


STRANDED = Trouble(brisk("stranded", 2), faults.reverted(faults.BAD_ENV).cause, "replicas", "evict")
DOWN = Trouble(brisk("down", 1), faults.reverted(faults.BAD_IMAGE).cause, "outage", "delete-primary")
HUNG = replace(
    DOWN,
    shape=brisk("hung", 1, primaryUpdateMethod="restart"),
    cause=library_hangs_the_manager_and_is_reverted,
)
BLOCKED = Trouble(brisk("blocked", 1), join_hangs_and_the_primary_is_lost, "outage", "delete-job")
AWAITED = Trouble(
    brisk("awaited", 2, primaryUpdateStrategy="supervised"), environment_changes, "supervised", "switchover"
)


def uids(database: Database) -> tuple[object, ...]:
    objects = (*database.pods().values(), *database.jobs())
    return database.primary(), {each.metadata["uid"] for each in objects}


def record(database: Database) -> dict:
    lease = database.repair_record()
    return json.loads(lease.annotations[PREFIX + "record"]) if lease else {}


def closed_window() -> str:
    return f"{datetime.now(UTC) + timedelta(days=3):%a} 03:00-04:00"


def repair_command(trouble: Trouble) -> list[str]:
    return ["--yes", *(["--allow", trouble.permission] if trouble.permission != "replicas" else [])]


def await_a_plan(terminal: Terminal) -> None:
    eventually("a plan", lambda: terminal.explain()["plan"], interval=5)


def by_the_controller(database: Database, trouble: Trouble, terminal: Terminal, fleet: Fleet) -> None:
    before = uids(database)
    database.annotate("repair", "none" if trouble is STRANDED else "switchover")
    await_a_plan(terminal)
    unchanging("a Cluster that has not opted in", lambda: uids(database), AT_REST + 3)
    database.annotate("window", closed_window())
    database.annotate("repair", trouble.permission)
    database.await_condition("Repairing", "False", "Blocked", saying="next opens at")
    unchanging("a Cluster outside its window", lambda: uids(database), AT_REST + 3)
    assert uids(database) == before
    database.history.permit(trouble.permission)
    database.annotate("window", "always")


def at_a_terminal(database: Database, trouble: Trouble, terminal: Terminal, fleet: Fleet) -> None:
    await_a_plan(terminal)
    if trouble is not STRANDED:
        before = uids(database)
        assert f"--allow {trouble.permission}" in " ".join(terminal.run("repair", "--yes").stdout.split())
        assert uids(database) == before
    database.history.permit(trouble.permission)
    assert terminal.run("repair", *repair_command(trouble)).returncode == 0


def assert_claimed_and_not_taken(database: Database, before: object) -> None:
    assert (record(database)["state"], len(record(database)["steps"]), uids(database)) == (
        "active",
        1,
        before,
    )


def after_a_killed_terminal(database: Database, trouble: Trouble, terminal: Terminal, fleet: Fleet) -> None:
    await_a_plan(terminal)
    before = uids(database)
    terminal.die_after_the_claim("repair", database.name, *repair_command(trouble))
    assert_claimed_and_not_taken(database, before)
    database.history.permit(trouble.permission)
    assert terminal.run("repair", *repair_command(trouble)).returncode == 0


def after_a_killed_controller(database: Database, trouble: Trouble, terminal: Terminal, fleet: Fleet) -> None:
    fleet.controller.stop()
    before = uids(database)
    database.opt_in(trouble.permission)
    options = f"--own-namespace={database.namespace}", "--listen=127.0.0.1:0", "--instance-logs"
    terminal.die_after_the_claim("run", *options)
    assert_claimed_and_not_taken(database, before)
    fleet.controller.deploy()


EVERY_WAY = (by_the_controller, at_a_terminal, after_a_killed_terminal, after_a_killed_controller)
SCENARIOS = [
    *((trouble, way) for trouble in (STRANDED, DOWN, AWAITED) for way in EVERY_WAY),
    (HUNG, by_the_controller),
    (BLOCKED, by_the_controller),
    (replace(BLOCKED, shape=brisk("blocked-again", 1)), after_a_killed_terminal),
]


@pytest.fixture(scope="module", autouse=True)
def right_to_end_outages(fleet: Fleet) -> Iterator[None]:
    fleet.controller.grant_outage()
    yield
    fleet.controller.grant_outage(False)


def forget_history(database: Database) -> None:
    database.history.stop()
    database.start_history()


@pytest.mark.parametrize(
    ("trouble", "way"),
    [
        pytest.param(
            trouble, way, id=f"{trouble.shape.name}-{way.__name__}", marks=pytest.mark.cluster(trouble.shape)
        )
        for trouble, way in SCENARIOS
    ],
)
def test_one_step_repairs_it_and_no_acknowledged_row_is_lost(
    database: Database,
    terminal: Terminal,
    fleet: Fleet,
    request: pytest.FixtureRequest,
    trouble: Trouble,
    way: Callable,
) -> None:
    database.opt_in("none")
    database.kubectl("delete", "lease", f"cnpg-unstick-{database.name}", "--ignore-not-found")
    writer = Writer(database).start()
    trouble.cause(database)
    forget_history(database)

    way(database, trouble, terminal, fleet)
    eventually("the repair to succeed", lambda: record(database).get("state") == "succeeded", timeout=300)
    [step] = record(database)["steps"]
    if trouble.action != "delete-job":  # which leaves a claim for the owner to delete
        eventually("the rollout to finish", database.is_healthy)
    seconds = time.time() - datetime.fromisoformat(step["at"]).timestamp()
    writes = writer.finish()

    assert (step["action"], writes.lost) == (trouble.action, frozenset())
    assert len(database.history.product_steps()) == (trouble.action != "delete-job")
    request.config.stash[OUTCOMES][request.node.callspec.id] = Outcome(
        [(step["action"], step["pod"])], seconds, writes
    )


def test_a_supervised_rollout_pauses_writes_for_a_tenth_as_long_as_the_default(
    fleet: Fleet, request: pytest.FixtureRequest
) -> None:
    fleet.clear()
    fleet.operator.install(NO_UPGRADE.new)
    fleet.controller.deploy()
    shapes = (
        Shape("default-rollout", {"instances": 2, "primaryUpdateMethod": "restart"}),
        Shape(
            "our-rollout", {"instances": 2, "primaryUpdateStrategy": "supervised"}, {"repair": "supervised"}
        ),
    )

    def roll(shape: Shape) -> Outcome:
        database = fleet.launch(shape)
        writer, before, began = Writer(database).start(), uids(database)[1], time.time()
        faults.ENV_ADDED.cause(database)
        eventually(
            "every pod to be replaced",
            lambda: (
                database.is_healthy()
                and not before & {pod.metadata["uid"] for pod in database.pods().values()}
            ),
            timeout=600,
        )
        steps = [(step["action"], step["pod"]) for step in record(database).get("steps", ())]
        return Outcome(steps, time.time() - began, writer.finish())

    with ThreadPoolExecutor() as threads:
        default, ours = threads.map(roll, shapes)
    request.config.stash[OUTCOMES] |= {"default rollout": default, "supervised rollout": ours}

    assert (default.steps, [action for action, _ in ours.steps]) == ([], ["switchover"])
    assert default.writes.lost == ours.writes.lost == frozenset()
    paused = [sum(pause.seconds for pause in each.writes.pauses) for each in (default, ours)]
    assert paused[1] <= paused[0] / 10
