"""An archiver that fails or hangs is quoted in its own words, and no switchover is made into it."""

import pytest

from cnpg_unstick.diagnosis.progress import may_be_rewinding
from tests.cases import Case, commands_of, gist, manager_line, recorded, words_of


def test_the_sidecars_error_is_quoted_from_files_and_live(serve):
    recording = "s3-wrong-credentials-after-failover"
    assert "SignatureDoesNotMatch" in words_of(recorded(recording).verdict())
    assert "SignatureDoesNotMatch" in serve(recording).run("explain").out


def test_an_error_from_before_the_last_archived_file_is_not_quoted():
    assert "SignatureDoesNotMatch" not in words_of(recorded("s3-hangs").verdict())


def test_a_stall_goes_on_when_the_attempt_that_hung_gives_up():
    case = recorded("s3-hangs")
    before = case.verdict()
    case.set_condition("ContinuousArchiving", status="False", lastTransitionTime=case.ago(1))
    assert (gist(case.verdict()), case.verdict().since) == ("Stalled Degraded ArchivingFailing", before.since)


def test_a_switchover_that_waits_for_the_archiver_is_named_and_no_address_is_quoted():
    case = recorded("switchover-while-s3-hangs")
    assert "Connect timeout" in words_of(case.verdict())
    assert "s3.s3" not in words_of(case.verdict())
    for verdict in case.verdict(), case.without_logs().verdict():
        assert (gist(verdict), verdict.other_troubles) == ("Stalled Down ArchiverBlocksSwitchover", ())
        assert commands_of(verdict) == []


def test_before_the_first_attempt_has_returned_the_archiver_is_only_the_likely_cause():
    case = recorded("switchover-while-s3-hangs").without_logs()
    case.set_condition("ContinuousArchiving", status="True")
    assert (case.verdict().reason, case.verdict().confidence) == ("ArchiverBlocksSwitchover", "likely")


def test_the_archiver_is_not_blamed_while_the_target_still_receives_wal():
    case = recorded("switchover-while-s3-hangs")
    case.answers["pg-1"]["isWalReceiverActive"] = True
    assert case.verdict().reason == "SwitchoverBlocked"


@pytest.mark.parametrize(
    ("files", "archived_ago", "is_refused"), [(3, 90, True), (3, 5, False), (1, 90, False)]
)
def test_a_switchover_is_refused_as_soon_as_the_archiver_seems_to_hang(files, archived_ago, is_refused):
    case = Case.ready_to_repair("backups-working")
    case.answers["pg-1"].update(readyWalFiles=files, lastArchivedWALTime=case.ago(archived_ago))
    assert ("archiving-works" in case.objections_to("switch over to pg-2").refused) is is_refused


def test_a_line_of_the_sidecar_does_not_rule_out_a_rewind():
    case = recorded("rewind-unseen")
    case.logs(
        manager_line("pg-3", case.ago(2), "Starting up pg_rewind"),
        manager_line("pg-3", case.ago(1), "Restored WAL file"),
    )
    snapshot = case.snapshot()
    assert may_be_rewinding(snapshot, snapshot.instance("pg-3"))


def test_preflight_foresees_an_archiver_that_hangs(serve):
    assert "WillStall: ArchivingFailing" in serve("s3-hangs").run("preflight").out


@pytest.mark.parametrize(("archived_ago", "state"), [(330, "Healthy"), (400, "Stalled")])
def test_one_file_that_waits_is_a_stall_once_the_archiver_is_overdue(archived_ago, state):
    case = recorded("s3-hangs")
    case.spec["postgresql"]["parameters"]["archive_timeout"] = "5min"
    primary = case.answers[case.status["currentPrimary"]]
    primary.update(readyWalFiles=1, lastArchivedWALTime=case.ago(archived_ago), lastFailedWAL="")
    assert case.verdict().state == state
