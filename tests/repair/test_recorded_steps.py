"""What is done about each recorded stall, once the owner has allowed everything, and how that is asked for."""

from dataclasses import replace

import pytest

from cnpg_unstick.model.record import Claimed, Record, Stage
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.decide import decide
from tests.cases import Case, commands_of, every_recording
from tests.repair.allowed import allowed

STEPS = {
    "bad-image-reverted": "evict pg-2",
    "env-reverted": "evict pg-3",
    "hibernation-waits-on-stall": "evict pg-3",
    "join-job-blocks-primary": "delete-job pg-2-join",
    "memory-limit-reverted": "evict pg-3",
    "old-primary-unauthorized": "evict pg-1",
    "postgres-exited-not-restarted": "evict pg-1",
    "single-bad-image-reverted": "delete-primary pg-1",
    "supervised-env-change": "switch over to pg-2",
    "supervised-wait": "switch over to pg-2",
}


@pytest.mark.parametrize("recording", [name for name in every_recording() if not name.startswith("split-")])
def test_a_step_is_taken_on_these_recordings_and_on_no_other(recording):
    step = allowed(recording).decision().step
    assert (step and str(step)) == STEPS.get(recording)


@pytest.mark.parametrize(
    ("recording", "options", "opt_in"),
    [
        ("env-reverted", "", "replicas"),
        ("single-bad-image-reverted", " --allow outage", "outage"),
        ("join-job-blocks-primary", " --allow outage", "outage"),
        ("supervised-env-change", " --allow supervised", "supervised"),
    ],
)
def test_the_advice_names_the_consent_that_the_repair_takes(recording, options, opt_in):
    case = Case(recording)
    namespace, advice = case.cluster["metadata"]["namespace"], case.verdict().next_step
    assert commands_of(case.verdict()) == [f"cnpg-unstick repair pg{options} -n {namespace}"]
    assert f"cnpg-unstick.io/repair={opt_in} " in advice


def test_the_advice_to_opt_in_keeps_what_is_allowed_already():
    case = Case("single-bad-image-reverted").annotate({"cnpg-unstick.io/repair": "supervised,switchover"})
    assert "repair=switchover,outage,supervised " in case.verdict().next_step


def test_a_repair_does_not_wait_for_a_standby_that_has_lost_its_wal_and_frees_its_slot():
    case = allowed("standby-wal-gone")
    snapshot, at = case.snapshot(), case.now
    eviction = Claimed(step=Step(Action.EVICT, "pg-2"), witness="the former pod", generation=1, at=at)
    record = Record(
        cluster_uid=snapshot.cluster.uid,
        operator_hash=snapshot.cluster.operator_hash,
        reason=Reason.OUTDATED_POD_BROKEN,
        began_at=at,
        steps=(eviction,),
    )
    decision = decide(replace(snapshot, record=record), case.actor)
    assert (decision.record.stage, decision.step) == (Stage.CLOSED, None)
    assert "will not catch up" in decision.record.failure
    assert "unrecoverable" in decision.verdict.next_step
