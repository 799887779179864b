"""What the operator does once it moves again is foreseen, and held to the same guards."""

from types import SimpleNamespace

import pytest

from cnpg_unstick.cli.repair import _expected_pause
from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case
from tests.edits import annotate, answer, both, objects, spec

BY_SWITCHOVER = spec(primaryUpdateMethod="switchover")
ARCHIVER = {"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}
BACKUP = {
    "spec": {"cluster": {"name": "pg"}},
    "status": {"phase": "running", "instanceID": {"podName": "pg-1"}},
}


def decided(edit, recording="bad-image-reverted-env-pending"):
    edit(case := Case.ready_to_repair(recording))
    return case.decision()


def archiving_fails(case):
    case.set_condition("ContinuousArchiving", status="False")


def test_a_pending_change_of_environment_would_have_the_primary_deleted():
    decision = decided(both())
    assert decision.verdict.afterwards.endswith("deletes the primary, pg-1, without a switchover.")
    assert ([o.guard for o in decision.in_the_way], decision.step) == (["handback-safe"], None)
    assert "--waive" not in decision.verdict.next_step


def test_a_sound_switchover_is_handed_back_into():
    shown = decided(both(BY_SWITCHOVER, annotate("repair", "none")))
    assert shown.verdict.afterwards.endswith("switches over and replaces pg-1.")
    assert str(decided(BY_SWITCHOVER).step) == "evict pg-3"


@pytest.mark.parametrize(
    ("guard", "edit"),
    [
        ("archiving-works", archiving_fails),
        ("archiving-works", both(archiving_fails, annotate("waive", "handback-safe"))),
        (
            "no-logical-slots",
            answer("pg-1", replicationSlotsInfo=[{"slotName": "cdc", "slotType": "logical"}]),
        ),
        ("no-backup-running", objects(Subject.BACKUPS, BACKUP)),
    ],
)
def test_a_switchover_that_our_guards_would_refuse_is_not_handed_back_into(guard, edit):
    decision = decided(both(BY_SWITCHOVER, edit))
    [objection] = decision.in_the_way
    assert (objection.guard, decision.step) == (guard, None)
    assert objection.message.startswith("The operator would then switch over.")


@pytest.mark.parametrize("edit", [spec(env=[]), spec(primaryUpdateStrategy="supervised")])
def test_failing_archiving_holds_up_no_repair_after_which_the_primary_stays(edit):
    assert str(decided(both(BY_SWITCHOVER, archiving_fails, edit)).step) == "evict pg-3"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (both(spec(env=[]), answer("pg-1", pendingRestart=True)), "restarts the primary, pg-1, in place"),
        (both(BY_SWITCHOVER, spec(plugins=[ARCHIVER])), "deletes the primary"),
        (both(spec(env=[]), annotate("cnpg.io/podPatch", "[{}]")), "may find the primary, pg-1, outdated"),
    ],
)
def test_the_other_ways_in_which_the_operator_takes_the_primary_down_are_foreseen(edit, words):
    decision = decided(edit)
    assert words in decision.verdict.afterwards
    assert [objection.guard for objection in decision.in_the_way] == ["handback-safe"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (both(), "for minutes"),
        (BY_SWITCHOVER, "pauses writes"),
        (spec(env=[]), "No write pause is expected."),
    ],
)
def test_the_pause_that_a_terminal_promises_includes_the_operators(edit, words):
    edit(case := Case("bad-image-reverted-env-pending"))
    assert words in _expected_pause(SimpleNamespace(decision=case.decision(), snapshot=case.snapshot()))
