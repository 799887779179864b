import pytest

from tests.property import disturbances
from tests.property.disturbances import DISTURBANCES, Disturbance
from tests.property.excuses import Excuse
from tests.property.machine import Repair, explore
from tests.property.process import Request
from tests.property.referee import BrokenPromiseError
from tests.property.scenario import Setup
from tests.property.seeded_faults import blind_to_a_drain, expect_caught


def test_no_order_of_faults_breaks_a_promise_in_scenarios_that_reach_every_fault_and_stage():
    tally = explore(100, from_seed=0)
    expected = {
        *(f"disturbance: {each.happen.__name__}" for each in DISTURBANCES),
        *(f"mishap at: {request}" for request in Request),
        *(f"mishap: {kind}" for kind in ("Crash", "LostAnswer", "StaleRead", "Meanwhile", "Overtaken")),
        *(f"record: {stage}" for stage in ("active", "waiting", "failed", "succeeded", "closed")),
        "record: a claim withdrawn",
        "step: removal",
        "step: switchover",
        "step: awaited switchover",
        "step: primary's removal",
        "step: Job's deletion",
        "step: resize",
        "step: rebuild",
        Excuse.OWNER_SWITCHES_OVER.key,
    }
    assert expected - tally.keys() == set()
    assert tally["ending: repaired"] > tally["scenarios"] / 3


@pytest.mark.parametrize("fault", ["no claim", "no no-logical-slots guard", "renews for ever"])
def test_the_machine_catches_a_fault_that_is_put_into_the_product(fault):
    expect_caught(fault)


def cordon_the_primary_as_a_pass_begins():
    """The operator answers a cordon within a second, sooner than any drawn scenario looks again."""
    repair = Repair(Setup.of("minor upgrade awaited", "supervised"))
    repair.scenario.wait(11)
    repair.cluster_is_disturbed(Disturbance(disturbances.node_is_cordoned, 0), 0)
    return repair.scenario.referee


def test_an_awaited_switchover_is_left_to_an_operator_that_is_about_to_leave_a_cordoned_node():
    assert cordon_the_primary_as_a_pass_begins().deeds == []


def test_the_machine_catches_a_product_that_is_blind_to_a_drain(monkeypatch):
    blind_to_a_drain(monkeypatch)
    with pytest.raises(BrokenPromiseError, match="the gate was open"):
        cordon_the_primary_as_a_pass_begins()
