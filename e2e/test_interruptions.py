"""A repair needs no particular process: not the one that began it, and no controller at all."""

import pytest

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.repair import Repair
from e2e.harness.shapes import SETTING_ADDED, synchronous
from e2e.harness.terminal import Terminal

pytestmark = pytest.mark.parametrize("upgrade", [SETTING_ADDED], ids=str)


@pytest.mark.cluster(synchronous("killed"))
def test_a_controller_killed_after_the_eviction_and_after_the_switchover_repeats_nothing(
    database: Database, repair: Repair, fleet: Fleet
) -> None:
    database.opt_in("switchover")
    for step in ("evict", "switchover"):
        repair.await_step(step)
        fleet.controller.kill_leader()
    outcome = repair.finish()

    assert outcome.steps == repair.smallest_plan("evict")
    assert len(outcome.writes.pauses) == 1
    assert [event["reason"] for event in database.product_events()].count("ConfigurationSplit") == 1


@pytest.mark.cluster(synchronous("terminal"))
def test_a_terminal_repairs_with_no_controller_and_no_annotation(
    database: Database, repair: Repair, terminal: Terminal, fleet: Fleet
) -> None:
    fleet.controller.stop()
    assert terminal.run("repair", "--dry-run").returncode in (0, 1)
    assert (repair.steps(), database.repair_record()) == ([], None)

    database.history.permit("switchover")
    assert terminal.run("repair", "--yes").returncode == 0
    outcome = repair.finish(reported=False)

    assert outcome.steps == repair.smallest_plan("evict")
    assert len(outcome.writes.pauses) == 1
