"""The repairs that touch volumes, one story at a time. The referee watches these too."""

from dataclasses import replace

import pytest

from cnpg_unstick.execution import advance
from cnpg_unstick.model.record import Stage
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.mishaps import Crash, Meanwhile
from tests.property.process import Request
from tests.property.referee import BrokenPromiseError
from tests.property.scenario import Scenario, Setup
from tests.property.test_walkthroughs import look_with
from tests.property.troubles import raise_size

GONE = Setup.of("WAL gone", "rebuild", synchronous="none")
LONE_GONE = Setup.of("WAL gone", "rebuild", instances=2, synchronous="none")


def until_a_step(scenario, steps=1):
    for _ in range(60):
        if len(scenario.deeds) < steps:
            scenario.look(after=11)
    assert len(scenario.deeds) == steps


def ready_to_mark(setup):
    """The stall is old enough, and the next pass takes the step."""
    scenario = Scenario(setup)
    scenario.annotate("pause", "true")
    scenario.watch_for(400)
    scenario.annotate("pause", None)
    scenario.wait(11)
    return scenario


def test_of_several_full_instances_the_primary_is_grown_and_runs_first():
    scenario = Scenario(Setup.of("every disk full", "resize"))
    scenario.watch_for(300)
    assert scenario.deeds == [f"grow pg-{serial} to 2Gi" for serial in (1, 2, 3)]
    assert (scenario.cluster.healthy, scenario.cluster.primary.name) == (True, "pg-1")


def test_a_size_that_is_still_too_small_is_followed_as_soon_as_it_is_raised_again():
    scenario = Scenario(Setup.of("primary's disk full", "resize"))
    until_a_step(scenario)
    scenario.cluster.primary.full_at = "2Gi"
    assert scenario.watch_for(100).record.stage is Stage.ACTIVE
    raise_size(scenario.cluster)
    assert (settle(scenario).record.stage, scenario.deeds[1:]) == (Stage.SUCCEEDED, ["grow pg-1 to 3Gi"])


def test_a_standby_is_not_grown_if_the_primary_fails_after_the_claim():
    scenario = Scenario(Setup.of("standby's disk full", "resize"))
    outcome = look_with(scenario, Request.WRITE_RECORD, Meanwhile(0, Disturbance(disturbances.primary_fails)))
    assert (scenario.deeds, outcome.record.steps) == ([], ())


def test_the_phase_that_a_full_disk_leaves_behind_holds_no_later_repair_back():
    scenario = Scenario(Setup.of("primary's disk full", "resize,replicas"))
    scenario.cluster.abandon("pg-3")
    scenario.watch_for(800)
    assert (scenario.deeds, scenario.cluster.healthy) == (["grow pg-1 to 2Gi", "remove pg-3"], True)


def promoted_with_the_mark():
    """The primary fails as the mark is sent, and whoever sent it dies."""
    scenario = ready_to_mark(LONE_GONE)

    async def at_the_worst_moment(call):
        Disturbance(disturbances.container_stays_down, 0)(scenario)
        await Crash(arrives_after=0)(call)

    look_with(scenario, Request.STEP, at_the_worst_moment)
    scenario.wait(20)
    assert (scenario.cluster.primary.name, scenario.cluster.primary.is_marked) == ("pg-2", True)
    scenario.annotate("pause", "true")
    scenario.watch_for(1300)
    scenario.cluster.switch_over("pg-1")
    scenario.watch_for(100)
    return scenario


def test_a_mark_on_a_standby_that_is_promoted_is_taken_back_by_a_successor_even_in_a_pause():
    cluster = promoted_with_the_mark().cluster
    assert (cluster.primary.name, cluster.history.discards) == ("pg-1", [])


def test_the_referee_catches_a_product_that_leaves_that_mark(monkeypatch):
    monkeypatch.setattr(advance, "marks_to_take_back", lambda snapshot: [])
    with pytest.raises(BrokenPromiseError, match="discarded after it had been the primary"):
        promoted_with_the_mark()


def test_a_mark_that_the_operator_does_not_act_on_is_taken_back_and_not_set_again():
    scenario = ready_to_mark(GONE)
    look_with(scenario, Request.STEP, Meanwhile(0, Disturbance(disturbances.join_hangs)))
    verdict = scenario.watch_for(80).decision.verdict
    assert (verdict.repairing, "did not act" in verdict.repair_message) == ("Failed", True)
    disturbances.everything_is_put_right(scenario)
    scenario.watch_for(600)
    assert (scenario.deeds, scenario.cluster.history.discards) == (["mark pg-3"], [])


def test_a_clone_that_fails_the_same_way_ends_the_repair():
    scenario = Scenario(GONE)
    until_a_step(scenario)
    standby = scenario.cluster.instances["pg-3"]
    scenario.world.run_until(lambda: standby.lost_wal_since is None)
    Disturbance(lambda s, _: s.cluster.lose_wal("pg-3"))(scenario)
    assert (scenario.watch_for(1200).record.stage, scenario.deeds) == (Stage.FAILED, ["mark pg-3"])


def test_a_clone_may_take_longer_than_a_step_while_the_primary_is_sending_it():
    scenario = Scenario(GONE)
    scenario.cluster.durations = replace(scenario.cluster.durations, cloning=1500)
    until_a_step(scenario)
    assert scenario.watch_for(1400).record.stage is Stage.ACTIVE
    assert scenario.watch_for(200).record.stage is Stage.SUCCEEDED


def test_of_two_standbys_whose_wal_is_gone_one_is_rebuilt_after_the_other():
    scenario = Scenario(GONE)
    scenario.cluster.lose_wal("pg-2")
    scenario.watch_for(1000)
    assert (sorted(scenario.deeds), scenario.cluster.healthy) == (["mark pg-2", "mark pg-3"], True)
    assert scenario.cluster.history.most_down == 1


def test_a_clone_that_hangs_ends_the_repair():
    scenario = Scenario(GONE)
    until_a_step(scenario)
    Disturbance(disturbances.standby_is_cut_off, 1)(scenario)
    assert "made no progress" in scenario.watch_for(900).record.failure


def test_a_rebuild_steps_aside_for_the_outage_that_its_clone_holds_open():
    scenario = Scenario(Setup.of("WAL gone", "rebuild,outage", instances=2, synchronous="none"))
    until_a_step(scenario)
    scenario.wait(8)
    Disturbance(disturbances.pod_is_lost, 0)(scenario)
    scenario.look()
    assert scenario.server.stage == "closed"


def test_a_standbys_resize_steps_aside_for_a_primary_that_fills_meanwhile():
    scenario = Scenario(Setup.of("standby's disk full", "resize"))
    until_a_step(scenario)
    scenario.cluster.instances["pg-3"].full_at = "2Gi"
    Disturbance(lambda s, _: s.cluster.fill_disk("pg-1"))(scenario)
    scenario.watch_for(60)
    assert scenario.deeds == ["grow pg-3 to 2Gi", "grow pg-1 to 2Gi"]


def test_the_only_standby_is_rebuilt_though_a_rollout_waits_to_switch_over_to_it():
    scenario = Scenario(LONE_GONE)
    Disturbance(disturbances.environment_changes)(scenario)
    scenario.watch_for(800)
    assert (scenario.deeds, scenario.cluster.healthy, scenario.cluster.history.lost_bytes) == (
        ["mark pg-2"],
        True,
        0,
    )


@pytest.mark.parametrize(("streams", "is_free"), [(False, False), (True, True)])
def test_the_referee_takes_the_operator_to_be_free_to_switch_over_only_if_a_standby_streams(streams, is_free):
    scenario = Scenario(LONE_GONE)
    Disturbance(disturbances.environment_changes)(scenario)
    scenario.wait(100)
    scenario.cluster.instances["pg-2"].streaming = streams
    assert scenario.referee.truth().operator_has_work is is_free
