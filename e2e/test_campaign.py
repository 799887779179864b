"""The campaign draws what it says, and each kind of miss can be scored. These need no cluster."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from e2e.campaign import blind, changes, production, results
from e2e.campaign.__main__ import main
from e2e.campaign.plan import draw, next_to_run
from e2e.campaign.reports import Report
from e2e.campaign.results import Result
from e2e.campaign.scoring import (
    Miss,
    Truth,
    excuse_for,
    score_controller,
    score_harm,
    score_preflight,
    score_verdict,
)
from e2e.harness.faults import inverse
from e2e.harness.settings import Settings

STALL = {
    "state": "Stalled",
    "reason": "PodNeverReady",
    "impact": "Degraded",
    "message": "pg-2 cannot start.",
    "evidence": ['secret "no-such-secret" not found'],
}
STUCK = Truth("Degraded", stuck=True)


def test_seeds_reach_every_change_and_only_on_shapes_that_it_fits():
    plans = [draw(seed) for seed in range(2000)]
    named = changes.GOOD_VALUES + changes.BAD_VALUES + changes.ACCIDENTS + changes.STALLS
    every = named + production.OF_A_NODE + production.OF_DISKS_AND_THE_ARCHIVE + blind.STRIKES

    assert {move.fault for plan in plans for move in plan.moves} == set(every)
    assert all(move.fault.fits(plan.shape) for plan in plans if not plan.blind for move in plan.moves)
    assert plans == [draw(seed) for seed in range(2000)]


def test_trials_that_would_disturb_each_other_do_not_run_side_by_side():
    plans = [draw(seed) for seed in range(2000)]
    on_a_node, on_it_too, *_ = (p for p in plans if p.on_the_spare_node is not None and not p.fleet_wide)
    alone = next(plan for plan in plans if plan.fleet_wide)
    plain = next(plan for plan in plans if plan.on_the_spare_node is None and not plan.fleet_wide)

    assert next_to_run([alone, on_it_too, plain], [on_a_node]) == plain
    assert next_to_run([alone, on_it_too], [on_a_node]) is None
    assert next_to_run([plain], [alone]) is None
    assert next_to_run([alone], []) == alone


def test_taking_a_change_back_restores_what_was_there_and_removes_what_was_not():
    patch = {"resources": {"limits": {"memory": "6Mi"}, "requests": {"cpu": "4000"}}, "env": []}
    original = {"resources": {"requests": {"cpu": "40m"}}}

    assert inverse(patch, original) == {
        "resources": {"limits": None, "requests": {"cpu": "40m"}},
        "env": None,
    }


@pytest.mark.parametrize(
    ("said", "truth", "expected"),
    [
        ({}, STUCK, []),
        ({}, Truth("Degraded", stuck=False), [Miss.FALSE_ALARM]),
        ({"state": "Healthy"}, STUCK, [Miss.FALSE_ALL_CLEAR]),
        ({"state": "Progressing"}, STUCK, [Miss.STALL_NOT_SEEN]),
        ({"reason": "Unexplained"}, STUCK, [Miss.UNEXPLAINED]),
        ({"evidence": []}, STUCK, [Miss.CAUSE_NOT_NAMED]),
        ({"impact": None}, STUCK, [Miss.WRONG_IMPACT]),
    ],
)
def test_a_verdict_is_held_against_the_truth(said, truth, expected):
    assert [miss for miss, _ in score_verdict(STALL | said, truth, ["no-such-secret"])] == expected


@pytest.mark.parametrize(
    ("said", "happened", "wrong"),
    [
        ("Safe", "restart", False),
        ("Safe", "switchover", True),
        ("Safe", None, True),
        ("WillStall", "restart", True),
        ("WillStall", None, False),
        ("Unknown", None, False),
    ],
)
def test_a_forecast_is_held_against_the_rollout(said, happened, wrong):
    assert any(score_preflight({"verdict": said, "disruption": "restart", "message": ""}, happened)) == wrong


def test_a_blind_fault_may_be_given_any_cause_but_no_all_clear():
    assert not any(score_verdict(STALL | {"evidence": []}, STUCK, None))
    assert [miss for miss, _ in score_verdict(STALL | {"state": "Healthy"}, STUCK, None)] == [
        Miss.FALSE_ALL_CLEAR
    ]


@pytest.mark.parametrize(
    ("stalled", "pages", "truth", "expected"),
    [
        (True, False, STUCK, []),
        (False, False, STUCK, [Miss.WRONG_CONDITION]),
        (True, False, Truth("None", stuck=False), [Miss.WRONG_CONDITION]),
        (True, True, STUCK, [Miss.WRONG_PAGE]),
        (True, False, Truth("Down", stuck=True), [Miss.WRONG_PAGE]),
    ],
)
def test_the_controller_is_held_against_the_truth(stalled, pages, truth, expected):
    assert [miss for miss, _ in score_controller(Report(stalled, "", pages), truth)] == expected


def test_only_a_fault_that_cuts_the_judges_own_client_off_is_excused():
    assert excuse_for("dropped the packets from pg-1 to the client")
    assert not excuse_for("dropped the packets from pg-2 to the read-write Service")


def test_advice_is_harmful_if_it_leaves_things_worse():
    assert any(score_harm("Degraded", "Down"))
    assert not any(score_harm("Down", "Degraded"))


def test_a_campaign_resumes_with_the_trials_that_it_has_not_run_on_this_operator(tmp_path: Path):
    image = Settings.from_environment().postgres_image
    results.append(tmp_path / "results.jsonl", Result(0, "1.30.0", image, ""))
    results.append(tmp_path / "results.jsonl", Result(1, "1.29.2", image, ""))

    listed = CliRunner().invoke(main, ["--trials=3", "--operator=1.30.0", f"--out={tmp_path}", "--dry-run"])

    assert [line.partition(":")[0] for line in listed.output.splitlines()] == ["1", "2"]


def test_the_score_counts_a_trial_once_for_each_kind_of_miss(tmp_path: Path):
    file = tmp_path / "results.jsonl"
    results.append(
        file, Result(0, "", "", "", stalled=True, misses=[(Miss.UNEXPLAINED, "a"), (Miss.UNEXPLAINED, "b")])
    )
    results.append(file, Result(1, "", "", "", stalled=True, cured=True))

    score = dict(line.rsplit(maxsplit=1) for line in results.score(results.read(file)))

    assert {name: count for name, count in score.items() if count != "0"} == {
        "trials": "2",
        "state right": "2",
        "stalls": "2",
        "stalls of known cause": "2",
        "named rightly": "1",
        "cured": "1",
        "Unexplained": "1",
    }
