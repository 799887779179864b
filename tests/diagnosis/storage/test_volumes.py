"""Volumes that are full, missing or not grown."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, commands_of, job
from tests.diagnosis.making import (
    CRASHING,
    HEALTHY,
    assert_names_the_cause,
    assert_stalled,
    rolling,
    verdict_of,
)
from tests.edits import claim, objects, spec
from tests.watched import Watched

CAUSES = {
    "a claim that cannot be made": (
        HEALTHY,
        spec(walStorage={"size": "1Gi"}),
        "VolumeCreationRefused",
        "pg-1-wal",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


def test_a_copy_whose_job_has_succeeded_is_no_orphan():
    verdict = verdict_of("claim-without-job", objects(Subject.JOBS, job("pg-2-join", succeeded=1)))
    assert "delete pvc" not in verdict.next_step


def test_a_volume_that_grows_only_offline_needs_its_pod_restarted():
    pending = [{"type": "FileSystemResizePending", "status": "True"}]
    verdict = verdict_of(HEALTHY, claim("status", conditions=pending))
    assert verdict.reason == "VolumeResizePending"
    assert "kubectl cnpg restart pg pg-2" in verdict.next_step


def test_a_full_disk_is_known_by_its_exit_code():
    case = rolling()
    case.make_unready("pg-1", **CRASHING, lastState={"terminated": {"exitCode": 4}})
    assert_stalled(case, "DiskFull", "pg-1")


def test_a_pod_kept_away_by_a_resize_is_not_called_refused():
    case = rolling()
    case.remove_pod("pg-3")
    case.status["resizingPVC"] = ["pg-3"]
    assert_stalled(case, "VolumeResizePending", "pg-3")


def deleted(pvc, ago):
    return lambda case: case.find(Subject.PVCS, pvc)["metadata"].update(deletionTimestamp=case.ago(ago))


def test_the_lists_show_a_deleted_pvc():
    assert Watched("healthy-1.30", deleted("pg-1", ago=100)).noticed_by() == "lists"


def test_a_pvc_that_is_deleted_a_moment_before_its_pod_is_no_stall():
    case = Case("healthy-1.30")
    deleted("pg-2", ago=5)(case)
    assert (case.verdict().state, commands_of(case.verdict())) == ("Progressing", [])
