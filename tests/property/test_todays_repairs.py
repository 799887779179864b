"""Stranded standbys, outages and awaited switchovers, one story at a time. The referee watches these too."""

from datetime import UTC, datetime

import pytest

from cnpg_unstick.controller import conditions
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.verdict import Repairing, State
from cnpg_unstick.repair.remedies.supervised import switchover_due
from cnpg_unstick.sandbox.model import instance, phases
from cnpg_unstick.sandbox.model.mistakes import NEWER_IMAGE, make_mistake
from tests.cases import commands_of
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.mishaps import Crash, Meanwhile
from tests.property.process import Request
from tests.property.referee import CLOSED_WINDOW
from tests.property.scenario import Scenario, Setup
from tests.property.test_walkthroughs import look_with
from tests.property.troubles import NO_TROUBLE

ALONE = {"instances": 1, "update_method": "restart"}
AWAITED = Setup.of("minor upgrade awaited", "supervised")
DOWN = Setup.of("image reverted", "outage", **ALONE)
HUNG = Setup.of("library reverted", "outage", **ALONE)
STRANDED = Setup.of("secret reverted", "replicas")
REPAIRS = [
    (STRANDED, "remove pg-3"),
    (Setup.of("tag corrected forward", "replicas"), "remove pg-3"),
    (Setup.of("memory reverted", "replicas"), "remove pg-3"),
    (Setup.of("container not restarted", "replicas"), "remove pg-3"),
    (DOWN, "remove pg-1"),
    (HUNG, "remove pg-1"),
    (Setup.of("container not restarted", "outage", **ALONE), "remove pg-1"),
    (Setup.of("primary's image withdrawn", "outage"), "remove pg-1"),
    (Setup.of("join hangs", "outage", **ALONE), "delete the Job"),
    (AWAITED, "switch over to pg-2"),
    (Setup.of("restart awaited", "supervised"), "switch over to pg-2"),
]
IDS = [f"{setup.trouble}, {setup.repair}" for setup, _ in REPAIRS]


def about_to_begin(setup):
    scenario = Scenario(setup)
    scenario.look()
    scenario.wait(10)
    return scenario


@pytest.mark.parametrize(("setup", "deed"), REPAIRS, ids=IDS)
def test_one_step_repairs_it_also_after_a_crash_between_claim_and_step(setup, deed):
    scenario = Scenario(setup)
    scenario.process().ambush = Request.STEP, Crash(arrives_after=None)
    while scenario.server.stage is None:
        scenario.look(after=11)
    assert scenario.deeds == []
    scenario.watch_for(400)
    assert (settle(scenario).record.stage, scenario.deeds) == (Stage.SUCCEEDED, [deed])
    assert (scenario.cluster.healthy, scenario.cluster.history.lost_bytes) == (True, 0)


@pytest.mark.parametrize("setup", [setup for setup, _ in REPAIRS], ids=IDS)
@pytest.mark.parametrize("hindrance", ["every other opt-in", "a closed window"])
def test_without_its_opt_in_or_outside_its_window_nothing_is_written(setup, hindrance):
    scenario = Scenario(setup)
    others = {
        "outage": "switchover,supervised",
        "supervised": "switchover,outage",
        "replicas": "outage,supervised",
    }
    scenario.annotate(
        *(("window", CLOSED_WINDOW) if "window" in hindrance else ("repair", others[setup.repair]))
    )
    assert scenario.watch_for(600).decision.verdict.plan
    assert (scenario.server.writes, scenario.cluster.healthy) == (0, False)


def test_a_mistake_that_stands_is_never_repaired():
    for which in ("image", "secret", "memory", "library"):
        scenario = Scenario(Setup.of(NO_TROUBLE, "switchover,outage", **ALONE))
        make_mistake(scenario.cluster, which)
        verdict = scenario.watch_for(900).decision.verdict
        assert (verdict.impact, verdict.plan, scenario.server.writes) == ("Down", (), 0), which


def test_a_fresh_pod_that_breaks_too_ends_the_repair_and_is_described():
    scenario = about_to_begin(Setup.of("tag corrected forward", "replicas"))
    scenario.world.break_image(NEWER_IMAGE)
    scenario.note_disturbance()
    verdict = scenario.watch_for(340).decision.verdict
    assert (verdict.repairing, verdict.reason) == (Repairing.FAILED, "PodNeverReady")
    assert (
        f"pg-3 was created again, and is broken too: image {NEWER_IMAGE} cannot be pulled"
        in verdict.repair_message
    )
    scenario.watch_for(3000)
    assert scenario.deeds == ["remove pg-3"]


def test_two_stranded_standbys_are_replaced_in_turn_and_the_pending_one_first():
    scenario = Scenario(STRANDED)
    scenario.cluster.abandon("pg-2")
    scenario.watch_for(900)
    assert (scenario.deeds, scenario.cluster.healthy) == (["remove pg-3", "remove pg-2"], True)


def test_a_dead_standby_is_not_held_against_the_switchover_that_has_to_wait_for_it():
    scenario = Scenario(Setup.of("image reverted", "replicas"))
    scenario.cluster.abandon("pg-2")
    scenario.cluster.edit_spec({"postgresql": {"parameters": {"max_connections": "500"}}})
    scenario.watch_for(1200)
    assert (scenario.deeds, scenario.cluster.healthy) == (["remove pg-3", "remove pg-2"], True)


def test_two_dead_standbys_that_the_budget_holds_are_replaced_once_the_owner_allows_deletion():
    scenario = Scenario(Setup.of("container not restarted", "replicas"))
    scenario.cluster.abandon("pg-2")
    verdict = scenario.watch_for(900).decision.verdict
    assert ([o.guard for o in verdict.blocked_by], scenario.deeds) == (["step-accepted"], [])
    assert "set cnpg-unstick.io/method=restart" in verdict.repair_message
    scenario.annotate("method", "restart")
    scenario.watch_for(900)
    assert (scenario.deeds, scenario.cluster.healthy) == (["remove pg-2", "remove pg-3"], True)


def test_a_switchover_that_a_lowered_limit_rules_out_leaves_no_open_record():
    scenario = about_to_begin(Setup.of("minor upgrade awaited", "supervised"))
    lower = Disturbance(disturbances.limit_changes, 1)
    scenario.process().ambush = Request.WRITE_RECORD, Meanwhile(1, lower)
    verdict = scenario.watch_for(120).decision.verdict
    assert (verdict.reason, scenario.server.stage, scenario.deeds) == ("SupervisedRestart", "closed", [])


def test_after_a_catalogs_correction_the_operator_gets_its_turn():
    """It changes the image in the status, and not the Cluster's generation."""
    scenario = Scenario(Setup.of(NO_TROUBLE, "replicas"))
    cluster = scenario.cluster
    revert = make_mistake(cluster, "image")
    scenario.watch_for(400)
    generation, changed_at = cluster.generation, cluster.spec_changed_at
    cluster.edit_spec(revert)
    cluster.generation, cluster.spec_changed_at = generation, changed_at
    scenario.look(after=1)
    scenario.look(after=9)
    assert scenario.deeds == []
    scenario.look(after=1)
    assert scenario.deeds == ["remove pg-3"]


def test_a_crash_loop_is_ended_between_two_recoveries_and_never_during_one():
    scenario = Scenario(Setup.of("memory reverted", "outage", **ALONE))
    refused_during = set()
    while not scenario.deeds:
        stage, outcome = scenario.cluster.primary.stage, scenario.look()
        refused_during |= {stage for o in outcome.decision.in_the_way if o.guard == "postgres-stopped"}
        scenario.wait(4)
    assert (refused_during, stage) == ({instance.Stage.RECOVERING}, instance.Stage.CRASHED)


def postgres_starts_after_all(scenario, _):
    scenario.cluster.primary.faults.recovery_seconds = 600
    scenario.cluster.primary.pod.enter(instance.Stage.RECOVERING, scenario.world.now)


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


def test_a_held_switchover_waits_says_when_its_window_opens_and_is_made_then():
    scenario = Scenario(AWAITED)
    scenario.annotate("window", "Sun 03:00-04:00")
    outcome = scenario.watch_for(40)
    verdict, sunday = outcome.decision.verdict, datetime(2026, 1, 4, 3, tzinfo=UTC)
    assert (verdict.state, verdict.repairing, outcome.decision.due_at) == (
        State.WAITING,
        Repairing.BLOCKED,
        sunday,
    )
    assert "next opens at 2026-01-04T03:00:00Z" in verdict.repair_message
    assert switchover_due(outcome.snapshot, verdict) == sunday.replace(hour=4)

    told = conditions.wanted(verdict, {}, outcome.snapshot.now)
    assert [(each.status, each.reason) for each in told.values()] == [
        ("False", "SupervisedSwitchover"),
        ("False", "Blocked"),
    ]
    assert not any(event.warning for event in conditions.events(verdict, None, {}, told))

    states = {scenario.look(after=sunday.timestamp() - scenario.world.now).decision.verdict.state}
    states |= {scenario.look(after=1).decision.verdict.state for _ in range(60)}
    assert (scenario.deeds, State.STALLED in states) == (["switch over to pg-2"], False)
    assert scenario.cluster.healthy


@pytest.mark.parametrize("namespace_is_readable", [True, False])
def test_a_wait_that_is_not_left_to_us_leaves_no_footprint(namespace_is_readable, monkeypatch):
    scenario = Scenario(Setup.of("minor upgrade awaited", ""))

    def get(path, query, serve=scenario.server.get):
        if path.endswith("/namespaces/shop") and not namespace_is_readable:
            raise ApiError(403, "forbidden")
        return serve(path, query)

    monkeypatch.setattr(scenario.server, "get", get)
    outcome = scenario.watch_for(40)
    verdict = outcome.decision.verdict
    assert (verdict.repairing, conditions.wanted(verdict, {}, outcome.snapshot.now)) == (None, {})
    assert switchover_due(outcome.snapshot, verdict) is None


def test_a_switchover_that_is_taken_back_is_not_tried_again():
    scenario = about_to_begin(AWAITED)
    scenario.look()
    scenario.cluster.delete_pod("pg-2", force=True)
    scenario.note_disturbance()
    for _ in range(300):
        outcome = scenario.look(after=1)
    assert (scenario.deeds, outcome.record.stage) == (["switch over to pg-2"], Stage.FAILED)
    assert outcome.decision.verdict.state is State.WAITING


def test_each_rollout_gets_its_own_switchover():
    scenario = Scenario(AWAITED)
    settle(scenario)
    Disturbance(disturbances.environment_changes)(scenario)
    assert settle(scenario).record.stage is Stage.SUCCEEDED
    assert (scenario.deeds, scenario.cluster.healthy) == (
        ["switch over to pg-2", "switch over to pg-1"],
        True,
    )


def test_a_dead_standby_is_replaced_though_it_keeps_the_phase_of_a_primarys_restart_from_ending():
    scenario = Scenario(Setup.of("container not restarted", "replicas"))
    scenario.cluster.set_phase(phases.RECREATING_PRIMARY)
    assert (settle(scenario).record.stage, scenario.deeds) == (Stage.SUCCEEDED, ["remove pg-3"])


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
