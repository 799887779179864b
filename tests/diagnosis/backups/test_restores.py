"""A restore may take as long as it advances. One that cannot finish says why."""

import pytest

from tests.cases import commands_of, gist, log_line, manager_line, recorded, words_of

JOB = "pg-1-full-recovery"


@pytest.mark.parametrize("recording", ["restore-right-under-way", "restore-corrected-job-deleted"])
def test_a_restore_that_goes_on_to_finish_is_progressing(recording):
    case = recorded(recording)
    assert (case.verdict().state, case.verdict().risks) == ("Progressing", ())
    assert case.without_logs().verdict().state in ("Progressing", "Unknown")


def test_a_wrong_server_name_is_named_between_two_attempts(serve):
    case = recorded("restore-wrong-servername")
    verdict = case.verdict()
    assert (gist(verdict), commands_of(verdict)) == ("Stalled Down JobFailed", [])
    assert all(words in words_of(verdict) for words in ("no target backup found", "serverName"))
    assert gist(case.without_logs().verdict()) == "Stalled Down JobFailed"


def test_live_the_error_is_read_from_the_attempt_that_failed(serve):
    server = serve("restore-wrong-servername")
    server.failing["jzc2x/log"] = (200, "", {})
    assert "no target backup found" in " ".join(server.run("explain", "-ojson").clusters[0]["evidence"])


def test_a_target_beyond_the_archive_is_named():
    case = recorded("restore-wrong-servername")
    case.logs(
        log_line(JOB, case.ago(3), "recovery ended before configured recovery target was reached"),
        manager_line(JOB, case.ago(2), "Error while restoring a backup", error="while activating instance"),
    )
    assert "earlier recoveryTarget" in words_of(case.verdict())


def test_an_attempt_that_advances_after_two_that_failed_is_left_to_run():
    case = recorded("restore-wrong-servername")
    case.pod(f"{JOB}-jzc2x")["status"]["phase"] = "Running"
    case.logs(log_line(JOB, case.ago(2), "redo starts at 0/7000090"))
    assert case.verdict().state == "Progressing"
