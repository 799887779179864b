"""The switchover that a supervised Cluster waits for."""

import pytest

from cnpg_unstick.repair.actor import ONLOOKER
from tests.cases import commands_of
from tests.diagnosis.making import condition, verdict_of
from tests.edits import answer, both, spec, status
from tests.repair.allowed import allowed, in_the_way
from tests.repair.test_guards import backup


def primary_has_an_older_image(case):
    pod = case.pod("pg-1")
    image, annotations = case.status["image"], pod["metadata"]["annotations"]
    annotations["cnpg.io/podSpec"] = annotations["cnpg.io/podSpec"].replace(f'"{image}"', f'"{image}.0"')


@pytest.mark.parametrize(
    "edit",
    [
        both(condition("ContinuousArchiving", status="False"), answer("pg-1", readyWalFiles=0)),
        lambda case: answer("pg-1", readyWalFiles=50, lastArchivedWAL="1", lastArchivedWALTime=case.ago(1))(
            case
        ),
        both(answer("pg-2", pendingRestart=True), answer("pg-3", pendingRestart=True)),
    ],
)
def test_no_promotion_is_advised_that_a_guard_would_refuse(edit):
    verdict = verdict_of("supervised-env-change", edit)
    assert verdict.reason == "SupervisedSwitchover"
    assert "promote" not in verdict.next_step
    assert not any("repair" in command for command in commands_of(verdict))


def test_a_switchover_to_standbys_that_are_cut_off_is_refused_with_the_reason():
    verdict = allowed("supervised-standbys-cut-off").verdict()
    assert (
        "not streaming to pg-2 and pg-3" in {o.guard: o.message for o in verdict.blocked_by}["others-ready"]
    )
    assert "cnpg promote" not in verdict.next_step


def test_with_a_lowered_limit_the_advice_is_the_restart():
    verdict = allowed("supervised-limit-lowered").verdict()
    assert (verdict.state, verdict.plan) == ("Waiting", ())
    assert "kubectl cnpg restart pg pg-1" in verdict.next_step


def test_a_backup_that_waits_for_the_switchover_is_a_risk_and_no_hindrance():
    case = allowed("supervised-env-change", backup(None, "pending"))
    assert in_the_way(case) == ["no-backup-running"]
    primary_has_an_older_image(case)
    assert str(case.decision().step) == "switch over to pg-2"
    case.actor = ONLOOKER
    assert [(risk.reason, risk.subject.name) for risk in case.verdict().risks] == [
        ("BackupAwaitsSwitchover", "nightly")
    ]


def test_a_stale_phase_is_no_reason_to_switch_over():
    edit = both(spec(primaryUpdateStrategy="supervised"), status(phase="Waiting for user action"))
    assert allowed("healthy-1.30", edit).decision().step is None
