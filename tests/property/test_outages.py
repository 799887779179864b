"""Ending an outage, one story at a time. The referee watches these too."""

import pytest

from cnpg_unstick.sandbox.model import instance
from tests.cases import commands_of
from tests.mistakes import make_mistake
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.mishaps import Meanwhile
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup
from tests.property.setups import ALONE, DOWN, HUNG, about_to_begin
from tests.property.test_walkthroughs import look_with
from tests.property.troubles import NO_TROUBLE


def postgres_starts_after_all(scenario, _):
    scenario.cluster.primary.faults.recovery_seconds = 600
    scenario.cluster.primary.pod.enter(instance.Stage.RECOVERING, scenario.world.now)


def test_a_crash_loop_is_ended_between_two_recoveries_and_never_during_one():
    scenario = Scenario(Setup.of("memory reverted", "outage", **ALONE))
    refused_during = set()
    while not scenario.deeds:
        stage, outcome = scenario.cluster.primary.stage, scenario.look()
        refused_during |= {stage for o in outcome.decision.in_the_way if o.guard == "postgres-stopped"}
        scenario.wait(4)
    assert (refused_during, stage) == ({instance.Stage.RECOVERING}, instance.Stage.CRASHED)


@pytest.mark.parametrize(
    ("setup", "change", "saying"),
    [
        (HUNG, postgres_starts_after_all, "postgres-stopped: PostgreSQL runs in pg-1"),
        (DOWN, disturbances.node_of_a_dead_pod_falls_silent, "postgres-stopped: Node node-1 does not answer"),
        (DOWN, disturbances.join_hangs, "the Jobs changed"),
    ],
)
def test_the_proof_of_an_outage_is_read_again_after_the_claim(setup, change, saying):
    scenario = about_to_begin(setup)
    outcome = look_with(scenario, Request.WRITE_RECORD, Meanwhile(0, Disturbance(change)))
    assert saying in outcome.step_error
    assert (scenario.deeds, outcome.record.steps) == ([], ())


def test_a_container_that_starts_while_the_request_is_on_its_way_fails_its_precondition():
    scenario = about_to_begin(DOWN)
    pullable = Disturbance(lambda s, _: s.world.environment.missing_images.clear())
    outcome = look_with(scenario, Request.STEP, Meanwhile(2, pullable))
    assert (scenario.deeds, outcome.step_error) == ([], "Precondition failed")


@pytest.mark.parametrize("corrected", [True, False])
def test_a_pending_standby_that_keeps_the_primarys_pod_away_is_left_to_the_owner_with_its_cure(corrected):
    scenario = Scenario(Setup.of(NO_TROUBLE, "replicas,outage", instances=2))
    revert = make_mistake(scenario.cluster, "secret")
    scenario.wait(120)
    scenario.cluster.delete_pod("pg-1")
    if corrected:
        scenario.cluster.edit_spec(revert)
    scenario.wait(400)
    verdict = settle(scenario).decision.verdict
    assert (verdict.reason, verdict.impact, scenario.deeds) == ("PodBlocksPrimary", "Down", [])
    deletes = ["kubectl delete pod pg-2" in line for line in commands_of(verdict)]
    assert deletes[:1] == [True] * corrected
