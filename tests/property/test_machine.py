import pytest

from tests.property.disturbances import DISTURBANCES
from tests.property.machine import explore
from tests.property.process import Request
from tests.property.seeded_faults import expect_caught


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
        "owner's switchover",
    }
    assert expected - tally.keys() == set()
    assert tally["ending: repaired"] > tally["scenarios"] / 3


@pytest.mark.parametrize("fault", ["no claim", "no no-logical-slots guard", "renews for ever"])
def test_the_machine_catches_a_fault_that_is_put_into_the_product(fault):
    expect_caught(fault)
