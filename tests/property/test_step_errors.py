"""What can befall a repair between its steps, and what the record then says."""

import pytest

from cnpg_unstick.model.record import Stage
from cnpg_unstick.sandbox.model import Shape
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.scenario import WITH_BARMAN, Scenario, Setup


def after_the_first_step():
    scenario = Scenario(Setup())
    scenario.look()
    scenario.look(after=10)
    assert scenario.deeds == ["remove pg-2"]
    return scenario


@pytest.mark.parametrize(
    ("disturbance", "words"),
    [
        (disturbances.object_store_is_deleted, "ObjectStore backups"),
        (disturbances.resize_is_refused, "grown"),
    ],
)
def test_a_repair_waits_while_no_pod_would_come_back_and_finishes_once_one_would(disturbance, words):
    scenario = Scenario(Setup(Shape(spec_patch=WITH_BARMAN)))
    Disturbance(disturbance)(scenario)
    assert words in settle(scenario).decision.verdict.repair_message
    assert scenario.deeds == []

    scenario.cluster.delete_pod("pg-2")
    scenario.wait(600)
    assert scenario.cluster.instances["pg-2"].pod is None  # so the refusal was right

    disturbances.everything_is_put_right(scenario)
    assert settle(scenario).record.stage is Stage.SUCCEEDED


def test_a_switchover_that_the_operator_took_back_is_not_done():
    scenario = after_the_first_step()
    while len(scenario.deeds) < 2:
        scenario.look(after=3)
    scenario.note_disturbance()
    scenario.cluster.delete_pod(scenario.cluster.target, force=True)
    record = scenario.watch_for(120).record
    assert scenario.cluster.primary.name == "pg-1"
    assert (record.stage, record.steps[-1].done_at) == (Stage.FAILED, None)
    assert "was taken back, and pg-1 is still the primary" in record.failure


def test_time_in_which_the_api_server_was_away_does_not_count_against_a_step():
    scenario = after_the_first_step()
    Disturbance(disturbances.new_pods_are_refused)(scenario)
    assert scenario.watch_for(400).record.stage is Stage.ACTIVE
    assert scenario.look(after=3600).record.stage is Stage.ACTIVE
    assert scenario.watch_for(300).record.stage is Stage.ACTIVE
    assert scenario.watch_for(100).record.stage is Stage.FAILED
