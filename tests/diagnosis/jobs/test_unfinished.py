"""Jobs that advance, fail or get no pod."""

from cnpg_unstick.model.snapshot import Subject
from tests.cases import job
from tests.diagnosis.making import assert_stalled, rolling


def test_a_job_that_advances_is_progress_and_a_failed_one_is_not():
    case = rolling()
    case.objects[Subject.JOBS] = [job("pg-4-join", active=1)]
    case.answers["pg-1"]["pgStatBasebackupsInfo"] = [{"application_name": "pg-4-join"}]
    assert case.verdict().state == "Progressing"
    case.spec["imageName"] = "localhost/postgresql:17"
    failed = [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]
    case.objects[Subject.JOBS] = [job("pg-1-major-upgrade", "major-upgrade", failed=7, conditions=failed)]
    assert_stalled(case, "JobFailed", "BackoffLimitExceeded", "Go back to the former image")


def test_a_job_that_gets_no_pod_quotes_its_event():
    case = rolling()
    case.objects[Subject.JOBS] = [job("pg-1-initdb", "initdb")]
    event = {
        "reason": "FailedCreate",
        "involvedObject": {"name": "pg-1-initdb"},
        "message": "exceeded quota: small",
    }
    case.objects[Subject.EVENTS] = [event]
    assert assert_stalled(case, "PodCreationRefused", "exceeded quota: small").confidence == "proven"
