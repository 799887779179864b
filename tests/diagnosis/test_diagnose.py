"""The verdict as a whole: its state and impact, and trouble with no known cause."""

from dataclasses import replace

import pytest

from cnpg_unstick.diagnosis.mismatches import spec_mismatches
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.sources.record import as_lease
from tests.cases import Case
from tests.diagnosis.making import (
    HEALTHY,
    HOOK,
    assert_names_the_cause,
    assert_stalled,
    condition,
    operator_says,
    rolling,
    verdict_of,
)
from tests.edits import annotate, answer, both, objects, silence, spec, status

CAUSES = {
    "nothing known": (
        HEALTHY,
        both(status(phase="Applying configuration", phaseReason="why"), operator_says("Still waiting")),
        "Unexplained",
        "reason: why The operator's latest log line about this Cluster: Still waiting",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


@pytest.mark.parametrize(
    ("recording", "edit"),
    [
        ("healthy-with-plugin", operator_says(HOOK, "barman-cloud.cloudnative-pg.io")),
        (HEALTHY, both(spec(plugins=[{"name": "x.example"}]), operator_says(HOOK, "x.example", ago=3600))),
        (HEALTHY, both(condition("ContinuousArchiving", status="False"), answer("pg-1", readyWalFiles=0))),
        ("resize-refused", lambda case: case.spec["storage"].update(resizeInUseVolumes=False)),
        ("drain-blocked", objects(Subject.BUDGETS)),
    ],
)
def test_trouble_that_is_over_is_not_reported(recording, edit):
    assert verdict_of(recording, edit).state == "Healthy"


@pytest.mark.parametrize(
    ("recording", "edit", "impact"),
    [
        ("hibernated", both(), None),
        (HEALTHY, annotate("cnpg.io/fencedInstances", '["*"]'), None),
        (HEALTHY, both(*map(silence, ("pg-1", "pg-2", "pg-3"))), None),
        (HEALTHY, answer("pg-2", replayPaused=True), "Degraded"),
        (HEALTHY, status(targetPrimary="pg-2"), "Down"),
        ("standby-wal-gone", lambda case: case.spec["postgresql"].update(synchronous={"number": 1}), "Down"),
    ],
)
def test_impact_is_of_this_moment_and_null_where_it_cannot_be_told_or_is_chosen(recording, edit, impact):
    assert verdict_of(recording, edit).impact == impact


@pytest.mark.parametrize("stage", [Stage.WAITING, Stage.FAILED])
def test_an_open_repair_record_does_not_hide_a_new_and_different_stall(stage):
    case = Case("resize-refused")
    alone, cluster = case.verdict(), case.bundle().cluster
    record = Record(
        cluster_uid=cluster.uid,
        operator_hash=cluster.operator_hash,
        reason=Reason.OUTDATED_POD_BROKEN,
        began_at=case.now,
        stage=stage,
    )
    case.objects[Subject.RECORD] = [as_lease(record, cluster)]
    assert (case.verdict().reason, case.verdict().next_step) == (alone.reason, alone.next_step)


@pytest.mark.parametrize("silent", [["pg-2"], ["pg-1", "pg-2", "pg-3"]])
def test_could_not_tell_is_never_healthy(silent):
    case = Case("healthy")
    case.answers |= dict.fromkeys(silent, "no answer within 5 s")
    verdict = case.verdict()
    assert (verdict.state, "no answer within 5 s" in verdict.message) == ("Unknown", True)


def test_replay_that_advances_is_progress_and_replay_that_stands_is_not():
    case = rolling()
    case.make_unready("pg-2")
    first = remember(None, case.snapshot())
    states = []
    for lsn in (case.answers["pg-2"]["replayLsn"], "1/0"):
        case.answers["pg-2"]["replayLsn"] = lsn
        snapshot = case.snapshot()
        states.append(decide(replace(snapshot, history=remember(first, snapshot))).verdict.state)
    assert states == ["Stalled", "Progressing"]


@pytest.mark.parametrize(
    ("phase", "reason", "words"),
    [
        ("Invalid cluster definition", "InvalidDefinition", "the details"),
        ("Cluster has incomplete or invalid image catalog", "InvalidDefinition", "the details"),
        ("Instance Status Extraction Error: HTTP communication issue", "InstanceUnreachable", "port 8000"),
        ("A phase from a newer release", "Unexplained", "The check reconciling fails"),
    ],
)
def test_a_phase_is_believed_where_it_is_the_only_evidence(phase, reason, words):
    case = rolling()
    case.status.update(phase=phase, phaseReason="the details")
    assert_stalled(case, reason, words)


def test_where_the_spec_differs_from_what_runs_is_listed():
    case = Case("healthy")
    assert spec_mismatches(case.snapshot()) == ()
    case.spec.update(storage={"size": "2Gi", "storageClass": "fast"}, imageName="postgresql:15.21")
    case.answers["pg-1"]["pendingRestart"] = True
    assert set(spec_mismatches(case.snapshot())) >= {
        "PVC pg-1 has storage class standard, not fast.",
        "PVC pg-1 holds 1Gi, not 2Gi.",
        "pg-1 runs ghcr.io/cloudnative-pg/postgresql:15.20, not postgresql:15.21.",
        "pg-1 has settings that await a restart.",
    }
