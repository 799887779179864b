"""The life of a repair record, one story at a time. The referee watches these too."""

import re

import pytest

from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.verdict import Repairing
from cnpg_unstick.sandbox.model import Shape
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.mishaps import Crash, LostAnswer, Meanwhile, Overtaken, StaleRead
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup

WHOLE_REPAIR = ["remove pg-2", "switch over to pg-2", "remove pg-1"]


def about_to_begin(**setup):
    """The controller has its first reading, and its next pass takes the first step."""
    scenario = Scenario(Setup(**setup))
    scenario.look()
    scenario.wait(10)
    return scenario


@pytest.fixture
def scenario():
    return about_to_begin()


def look_with(scenario, request, mishap, *, after=0):
    process = scenario.process()
    process.ambush = request, mishap
    outcome = scenario.look(after=after)
    assert process.ambush is None
    return outcome


def test_the_founding_stall_takes_three_steps_and_leaves_a_free_record(scenario):
    outcome = settle(scenario)
    assert scenario.deeds == WHOLE_REPAIR
    assert scenario.cluster.healthy
    assert (outcome.record.stage, outcome.record.holder) == (Stage.SUCCEEDED, None)
    assert outcome.decision.verdict.repairing is Repairing.SUCCEEDED
    assert scenario.cluster.history.most_down == 1


def test_a_cluster_that_is_not_opted_in_is_never_written_to():
    scenario = about_to_begin(repair="none")
    assert settle(scenario).decision.verdict.repairing is Repairing.NOT_OPTED_IN
    assert scenario.server.writes == 0


def test_after_a_crash_between_claim_and_step_the_successor_waits_out_the_claim(scenario):
    look_with(scenario, Request.STEP, Crash(arrives_after=None))
    scenario.look()
    scenario.look(after=19)
    assert scenario.deeds == []
    outcome = scenario.look(after=1)
    assert scenario.deeds == ["remove pg-2"]
    assert (outcome.record.holder, len(outcome.record.steps)) == ("controller-2", 1)


@pytest.mark.parametrize("arrives_after", [0, 9, None], ids=["applied", "late", "lost"])
def test_a_switchover_whose_answer_is_lost_happens_once(scenario, arrives_after):
    scenario.look()
    outcome = look_with(scenario, Request.STEP, LostAnswer(arrives_after), after=20)
    assert (outcome.taken, outcome.step_error) == (None, "timed out")
    scenario.look(after=1)
    assert [str(each.step) for each in settle(scenario).record.steps] == [
        "evict pg-2",
        "switch over to pg-2",
        "evict pg-1",
    ]
    assert scenario.deeds == WHOLE_REPAIR


def test_a_step_that_never_ends_fails_the_repair_until_a_new_retry_value(scenario):
    scenario.annotate("retry", "an old value")
    scenario.look()
    Disturbance(disturbances.new_pods_are_refused)(scenario)
    assert scenario.watch_for(780).record.stage is Stage.ACTIVE
    failure = scenario.look(after=1).record.failure
    assert failure == 'The step "evict pg-2" made no progress for 13m.'

    disturbances.everything_is_put_right(scenario)
    assert settle(scenario).record.stage is Stage.FAILED
    assert scenario.deeds == ["remove pg-2"]
    scenario.retry()
    assert settle(scenario).record.stage is Stage.SUCCEEDED
    assert scenario.deeds == WHOLE_REPAIR


def test_a_repair_fails_rather_than_switch_over_twice(scenario):
    scenario.look()
    scenario.look(after=20)
    scenario.wait(40)
    scenario.annotate("pause", "true")
    scenario.look()
    scenario.annotate("pause", None)
    Disturbance(disturbances.owner_switches_over)(scenario)
    record = settle(scenario).record
    assert scenario.cluster.primary.name == "pg-1"
    assert record.failure == "The primary has been moved once, and would have to be moved again."
    assert scenario.deeds == WHOLE_REPAIR[:2]


def test_a_new_operator_begins_a_new_repair_that_may_replace_a_pod_again():
    scenario = about_to_begin(repair="replicas")
    first = settle(scenario).record
    scenario.world.upgrade_operator("1.27.1")
    second = settle(scenario).record
    assert scenario.deeds == ["remove pg-2", "remove pg-2", "remove pg-3"]
    assert second.operator_hash != first.operator_hash
    assert (second.stage, len(second.steps)) == (Stage.SUCCEEDED, 2)


def test_under_replicas_the_repair_waits_for_the_owners_switchover_and_then_goes_on():
    scenario = about_to_begin(repair="replicas")
    outcome = settle(scenario)
    assert (outcome.record.stage, outcome.record.holder) == (Stage.WAITING, None)
    assert "kubectl cnpg promote pg pg-2" in outcome.decision.verdict.next_step
    scenario.cluster.switch_over("pg-2")
    assert settle(scenario).record.stage is Stage.SUCCEEDED
    assert scenario.deeds == ["remove pg-2", "remove pg-1"]


@pytest.mark.parametrize("plugin_edits", [False, True], ids=["proven", "likely"])
@pytest.mark.parametrize(
    "setup", [{"repair": "replicas"}, {"shape": Shape(supervised=True)}], ids=["replicas", "supervised"]
)
def test_the_owner_is_asked_to_switch_over_only_once_the_replacement_has_rejoined_the_quorum(
    setup, plugin_edits
):
    scenario = Scenario(Setup(plugin_edits=plugin_edits, **setup))
    scenario.look(after=310)
    scenario.look(after=11)
    assert scenario.deeds == ["remove pg-2"]
    said = " ".join(scenario.look(after=0.1).decision.verdict.next_step for _ in range(400))
    assert set(re.findall(r"cnpg promote pg ([\w-]+)", said)) == {"pg-2"}


def test_a_rival_keeps_off_until_the_hold_expires(scenario):
    scenario.look()
    scenario.look("terminal", after=15)
    writes = scenario.server.writes
    outcome = scenario.look("terminal", after=4)
    assert (scenario.server.writes, outcome.decision.verdict.repairing) == (writes, "ReplacingInstance")
    assert scenario.look("terminal", after=1).record.holder == "terminal-2"


def test_of_two_actors_that_decide_at_once_only_one_takes_the_step(scenario):
    scenario.look("terminal")
    assert look_with(scenario, Request.WRITE_RECORD, Overtaken("terminal", (0,)), after=10) is None
    assert scenario.deeds == ["remove pg-2"]


@pytest.mark.parametrize(
    ("mishap", "error"),
    [
        (Meanwhile(0, Disturbance(disturbances.container_dies, 1)), "changed after the guards had run"),
        (Meanwhile(0, Disturbance(disturbances.opt_in_is_withdrawn)), "changed after the guards had run"),
        (Meanwhile(2.5), "is too old"),
    ],
    ids=["a pod died", "the opt-in went", "slow"],
)
def test_a_last_look_that_is_different_or_slow_takes_back_the_claim(scenario, mishap, error):
    outcome = look_with(scenario, Request.REREAD_PODS, mishap)
    assert error in outcome.step_error
    assert (scenario.deeds, outcome.record.steps) == ([], ())


def test_a_pass_that_was_slow_before_its_last_look_takes_no_step(scenario):
    assert "is too old" in look_with(scenario, Request.DRY_RUN, Meanwhile(11)).step_error
    assert scenario.deeds == []


def test_a_failover_just_before_the_write_is_the_race_that_remains():
    """The standby keeps its label and its resourceVersion, so no precondition can tell."""
    scenario = about_to_begin()
    look_with(scenario, Request.STEP, Meanwhile(4, Disturbance(disturbances.primary_fails)))
    assert scenario.referee.tally["race: the pod was the primary's"] == 1


@pytest.mark.parametrize("request_", [Request.READ_RECORD, Request.READ_CLUSTER, Request.PROBE])
def test_a_pass_that_a_rival_overtakes_does_not_fail_the_rivals_repair(request_):
    scenario = about_to_begin(repair="replicas")
    scenario.look("other controller")
    look_with(scenario, request_, Overtaken("other controller", (11, 40)))
    assert scenario.server.stage == "waiting"


def test_a_slow_survey_does_not_take_back_a_claim_whose_request_has_arrived_since(scenario):
    look_with(scenario, Request.STEP, LostAnswer(arrives_after=9))
    assert len(look_with(scenario, Request.PROBE, Meanwhile(25), after=1).record.steps) == 1


def test_a_slow_survey_does_not_fail_a_step_that_has_ended_since(scenario):
    scenario.look()
    assert look_with(scenario, Request.PROBE, Meanwhile(900), after=1).record.stage is Stage.ACTIVE


def test_one_stale_read_does_not_make_the_record_forget_a_switchover(scenario):
    scenario.look()
    scenario.look(after=20)
    lease = scenario.server.lease
    look_with(scenario, Request.READ_CLUSTER, StaleRead(), after=20)
    assert scenario.server.lease is lease


def test_the_switchover_goes_to_a_pod_that_the_operator_will_leave_alone():
    shape = Shape(update_method="restart", parameters={"cnpg.note": "x"})
    scenario = about_to_begin(shape=shape, versions=("1.26.1", "1.28.0"))
    scenario.look()
    scenario.wait(20)
    scenario.world.upgrade_operator("1.28.1")
    scenario.wait(20)
    scenario.cluster.delete_pod("pg-3")
    settle(scenario)
    assert scenario.deeds == ["remove pg-2", "switch over to pg-3", "remove pg-1"]
    assert scenario.cluster.healthy


def test_a_split_that_a_failover_ends_closes_the_record_though_a_pod_of_the_plan_remains():
    scenario = Scenario(Setup(Shape(synchronous="preferred"), ("1.26.1", "1.27.1"), plugin_edits=True))
    scenario.cluster.delete_pod("pg-2")
    scenario.look(after=400)
    Disturbance(disturbances.limit_changes, 3)(scenario)
    scenario.look(
        after=310
    )  # with a plugin's settings the split is not proven, so an edit restarts the clock
    scenario.look(after=11)
    assert "evict pg-3" in map(str, scenario.look(after=40).record.remaining)
    Disturbance(disturbances.standby_is_cut_off)(scenario)
    Disturbance(disturbances.pod_is_lost)(scenario)
    disturbances.everything_is_put_right(scenario)
    scenario.annotate("repair", "none")  # or the standby whose replay is left paused would be replaced next
    outcome = settle(scenario)
    assert (outcome.decision.verdict.reason, outcome.record.stage) == ("ReplayPaused", Stage.SUCCEEDED)


def test_a_phase_that_asks_for_the_owner_does_not_end_a_repair_while_the_hashes_still_differ():
    scenario = Scenario(Setup(Shape(instances=5, supervised=True), plugin_edits=True))
    scenario.look(after=310)
    scenario.look(after=11)
    Disturbance(disturbances.limit_changes, 3)(scenario)
    outcome = scenario.look(after=40)
    assert (scenario.deeds, scenario.cluster.phase) == (["remove pg-2"], "Waiting for user action")
    assert outcome.record.is_open
    assert outcome.decision.verdict.reason == "ConfigurationSplit"
