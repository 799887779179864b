"""Rollouts that do not start, or do not end."""

import pytest

from cnpg_unstick.cnpg import phases
from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, commands_of
from tests.diagnosis.making import (
    HEALTHY,
    assert_names_the_cause,
    assert_stalled,
    rolling,
    under_operator,
    verdict_of,
)
from tests.edits import answer, status

CAUSES = {
    "a restart that goes unanswered": (
        HEALTHY,
        status(phase=phases.RESTARTING_PRIMARY[0]),
        "RestartPending",
        "pg-1",
    ),
    "an update in place": (
        HEALTHY,
        status(phase=phases.ARCHITECTURE_MISSING),
        "ManagerUpgradeFailed",
        "in place",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


def test_a_primary_that_has_restarted_for_a_lowered_limit_is_not_restarted_again():
    verdict = verdict_of(
        "supervised-limit-lowered", answer("pg-1", pendingRestart=False, pendingRestartForDecrease=False)
    )
    assert (verdict.reason, commands_of(verdict)) == ("RestartPending", [])


def test_outdated_pods_that_nobody_replaces_are_timed_from_the_operators_start():
    case = under_operator(Case("healthy"), "8b442dcc")
    assert_stalled(case, "RolloutNotStarted", "another version of the operator")
    case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["acquireTime"] = case.ago(5)
    assert case.verdict().state == "Progressing"


def test_three_rollouts_that_each_finished_are_no_loop():
    case = rolling()
    case.make_unready("pg-2", since=3)
    times = {"firstTimestamp": case.ago(3000), "lastTimestamp": case.ago(5)}
    event = {
        "reason": "UpgradingInstance",
        "message": "Upgrading instance pg-2",
        "involvedObject": {"name": "pg"},
    }
    case.objects[Subject.EVENTS] = [{**event, **times, "count": 3}]
    assert case.verdict().state == "Progressing"


def test_a_loop_is_still_a_loop_while_its_pod_is_away():
    case = Case("rollout-loop")
    case.remove_pod("pg-2")
    assert_stalled(case, "RolloutLoop", "image-mirror")
