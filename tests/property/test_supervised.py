"""Awaited switchovers, one story at a time. The referee watches these too."""

from datetime import UTC, datetime

import pytest

from cnpg_unstick.controller import conditions
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.verdict import Repairing, State
from cnpg_unstick.repair.remedies.supervised import switchover_due
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.mishaps import Meanwhile
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup
from tests.property.setups import AWAITED, about_to_begin


def test_a_switchover_that_a_lowered_limit_rules_out_leaves_no_open_record():
    scenario = about_to_begin(Setup.of("minor upgrade awaited", "supervised"))
    lower = Disturbance(disturbances.limit_changes, 1)
    scenario.process().ambush = Request.WRITE_RECORD, Meanwhile(1, lower)
    verdict = scenario.watch_for(120).decision.verdict
    assert (verdict.reason, scenario.server.stage, scenario.deeds) == ("SupervisedRestart", "closed", [])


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
