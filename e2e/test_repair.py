"""The stalled upgrade, under each thing that an owner can ask for."""

import re

import pytest

from e2e.harness.database import Database
from e2e.harness.history import Permission
from e2e.harness.repair import Repair
from e2e.harness.shapes import HASH_CHANGED, SETTING_ADDED, Shape, Upgrade, required_synchronous, synchronous
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually, unchanging

pytestmark = pytest.mark.parametrize("upgrade", [SETTING_ADDED, HASH_CHANGED], ids=str)

LONGEST_PAUSE = 30  # deleting the primary instead costs the 180 s of its smart shutdown


def promote_as_told(database: Database, message: str) -> None:
    command = re.search(rf"kubectl cnpg promote .*?\b({database.name}-\d+)", message)
    assert command, message
    database.promote(command[1])


@pytest.mark.cluster(Shape("asynchronous", annotations={"repair": "switchover", "stall-after": "2m"}))
def test_an_asynchronous_cluster_rolls_by_itself_and_is_never_written_to(
    database: Database, terminal: Terminal, upgrade: Upgrade
) -> None:
    eventually(
        "the operator's own rollout",
        lambda: database.is_healthy() and set(database.managers().values()) == {upgrade.new},
    )

    assert terminal.explain()["state"] == "Healthy"
    assert database.history.stall_reasons == set()
    assert database.history.product_steps() == []
    assert database.footprint() == []


@pytest.mark.cluster(synchronous("evict"))
def test_without_opt_in_the_stall_is_reported_and_left_alone(
    database: Database, terminal: Terminal, upgrade: Upgrade
) -> None:
    database.await_condition("Stalled", "True", "ConfigurationSplit")
    database.await_condition("Repairing", "False", "NotOptedIn")
    verdict = terminal.explain()

    assert (verdict["reason"], verdict["confidence"]) == ("ConfigurationSplit", "proven")
    differing = ["cnpg.synchronous_standby_names_metadata"] if upgrade == SETTING_ADDED else []
    assert [row["setting"] for row in verdict["diff"]] == differing
    assert [step["action"] for step in verdict["plan"]] == ["evict", "switchover", "evict"]
    assert {refusal["guard"] for refusal in verdict["blockedBy"]} == {"opted-in"}
    assert [event["reason"] for event in database.product_events()].count("ConfigurationSplit") == 1
    unchanging("a reported Cluster", database.footprint, 15)
    assert database.repair_record() is None
    assert database.is_split()


@pytest.mark.cluster(synchronous("evict"))
def test_eviction_repairs_three_instances_with_one_write_pause(database: Database, repair: Repair) -> None:
    database.opt_in("switchover")
    outcome = repair.finish()

    assert outcome.steps == repair.smallest_plan("evict")
    (pause,) = outcome.writes.pauses
    assert pause.seconds < LONGEST_PAUSE


@pytest.mark.cluster(required_synchronous("restart", primaryUpdateMethod="restart"))
def test_restart_repairs_three_instances_with_one_write_pause(database: Database, repair: Repair) -> None:
    database.annotate("method", "restart")
    database.opt_in("switchover")
    outcome = repair.finish()

    assert outcome.steps == repair.smallest_plan("delete")
    (pause,) = outcome.writes.pauses
    assert pause.seconds < LONGEST_PAUSE


@pytest.mark.parametrize(
    ("permission", "reason", "guard"),
    [
        pytest.param(
            "replicas",
            "NotOptedIn",
            "opted-in",
            marks=pytest.mark.cluster(synchronous("replicas")),
            id="replicas",
        ),
        pytest.param(
            "switchover",
            "Blocked",
            "unsupervised",
            marks=pytest.mark.cluster(synchronous("supervised", primaryUpdateStrategy="supervised")),
            id="supervised",
        ),
    ],
)
def test_a_switchover_that_is_the_owners_is_waited_for_and_the_repair_then_goes_on(
    database: Database, repair: Repair, permission: Permission, reason: str, guard: str
) -> None:
    database.opt_in(permission)
    repair.await_step("evict")
    database.await_condition("Repairing", "True", "ReplacingInstance")
    message = database.await_condition("Repairing", "False", reason, saying="kubectl cnpg promote")
    assert f"{guard}: " in message
    eventually("the standby to return", database.is_split)
    unchanging("the primary", database.primary, 15)

    promote_as_told(database, message)
    outcome = repair.finish()

    assert outcome.steps == [("evict", pod) for pod in [*repair.old_standbys, repair.old_primary]]
    assert len(outcome.writes.pauses) == 1


@pytest.mark.cluster(required_synchronous("two-instances", instances=2))
def test_two_instances_that_need_their_standby_are_refused_until_waived(
    database: Database, repair: Repair
) -> None:
    database.opt_in("switchover")
    database.await_condition("Repairing", "False", "Blocked", saying="commits-continue")
    unchanging("a refused repair", repair.steps, 15)
    assert repair.steps() == []

    database.annotate("waive", "commits-continue")
    outcome = repair.finish()

    assert outcome.steps == repair.smallest_plan("evict")
