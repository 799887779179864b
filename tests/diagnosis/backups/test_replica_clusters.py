"""A replica cluster is named as one, and judged by whether it follows its source."""

import pytest

from tests.cases import commands_of, gist, log_line, manager_line, recorded, words_of

NOT_THERE = "WAL file not found in the recovery object store"
FORKED = (
    "new timeline 4 forked off current database system timeline 2 before current recovery point 0/15000000"
)


def quiet(*lines):
    """It has restored nothing for an hour."""
    case = recorded("replica-archive-healthy")
    case.answers["pg-1"]["lastArchivedWALTime"] = case.ago(3600)
    return case.logs(*(write("pg-1", case.ago(ago), text) for write, ago, text in lines))


def test_one_that_follows_is_healthy_and_named_as_a_replica_cluster():
    case = recorded("replica-archive-healthy")
    for verdict in case.verdict(), case.without_logs().verdict():
        assert (gist(verdict), verdict.risks) == ("Healthy None None", ())
        assert "replica cluster" in verdict.message


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        ("replica-archive-source-broken", "SignatureDoesNotMatch"),
        ("replica-streaming-source-broken", "could not translate host name"),
    ],
)
def test_one_that_is_cut_off_says_why_from_files_and_live(serve, recording, cause):
    verdict = recorded(recording).verdict()
    assert (gist(verdict), commands_of(verdict)) == ("Stalled Degraded SourceNotFollowed", [])
    assert cause in words_of(verdict)
    [live] = serve(recording).run("explain", "-ojson").clusters
    assert live["reason"] == "SourceNotFollowed"
    assert cause in " ".join(live["evidence"])


def test_without_logs_a_lost_stream_is_a_stall_and_a_silent_archive_is_unknown():
    assert gist(recorded("replica-streaming-source-broken").without_logs().verdict()).startswith("Stalled")
    assert recorded("replica-archive-source-broken").without_logs().verdict().state == "Unknown"


def test_a_quiet_source_is_no_stall_while_its_archive_answers():
    assert gist(quiet((manager_line, 3, NOT_THERE)).verdict()) == "Healthy None None"


@pytest.mark.parametrize("line", [(log_line, 3, "checkpoint starting"), (manager_line, 100, NOT_THERE)])
def test_a_log_without_a_recent_answer_of_the_archive_is_no_good_news(line):
    assert quiet(line).verdict().state == "Unknown"


def test_a_fetch_that_failed_is_forgotten_once_the_archive_answers():
    case = quiet((manager_line, 9, "Failed restoring WAL file"), (manager_line, 3, NOT_THERE))
    assert gist(case.verdict()) == "Healthy None None"


def test_a_timeline_that_the_archive_contradicts_is_a_stall_though_the_archive_answers():
    verdict = quiet((manager_line, 3, NOT_THERE), (log_line, 2, FORKED)).verdict()
    assert verdict.checks["replicating"].fails
    assert "timeline" in verdict.checks["replicating"].message


def test_a_designated_primary_whose_replay_is_paused_is_never_restarted_on_a_guess():
    case = recorded("replica-archive-source-broken")
    case.answers["pg-1"]["replayPaused"] = True
    verdict = case.verdict()
    assert (gist(verdict), commands_of(verdict)) == ("Stalled Degraded SourceNotFollowed", [])


@pytest.mark.parametrize("recording", ["replica-streaming-source-broken", "replica-archive-source-broken"])
def test_status_looks_closer_at_one_that_gets_no_wal(serve, recording):
    server = serve(recording)
    server.case.answers["pg-1"]["lastArchivedWALTime"] = server.case.ago(900)
    assert server.run("status", "-ojson").clusters[0]["reason"] == "SourceNotFollowed"


@pytest.mark.parametrize("recording", ["replica-streaming-source-broken", "replica-archive-source-broken"])
def test_a_bundle_keeps_how_it_is_fed(serve, cli, tmp_path, recording):
    serve(recording).run("explain", "--save", tmp_path / "bundle")
    assert cli("explain", "-f", tmp_path / "bundle", "-ojson").clusters[0]["reason"] == "SourceNotFollowed"


def only_its_designated_primary_is_left_to_update():
    case = recorded("supervised-standbys-cut-off")
    model = recorded("replica-streaming-source-broken")
    case.spec.update(
        {field: model.spec[field] for field in ("replica", "externalClusters")},
        primaryUpdateStrategy="unsupervised",
        primaryUpdateMethod="switchover",
    )
    case.status.update(phase="Upgrading cluster", phaseReason="")
    answer = case.answers[case.status["currentPrimary"]]
    answer.update(isPrimary=False, isWalReceiverActive=True, replayLsn=answer.pop("currentLsn"))
    return case


def test_a_switchover_to_a_target_that_does_not_stream_is_a_stall_and_nothing_is_promoted():
    case = only_its_designated_primary_is_left_to_update()
    for verdict in case.verdict(), case.without_logs().verdict():
        assert (gist(verdict), commands_of(verdict)) == ("Stalled Degraded SwitchoverBlocked", [])
        assert "pg-2, which would take over, is not streaming" in verdict.message


def test_a_target_that_streams_is_not_blamed():
    case = only_its_designated_primary_is_left_to_update()
    for standby in ("pg-2", "pg-3"):
        case.answers[standby]["isWalReceiverActive"] = True
    assert "SwitchoverBlocked" not in [finding.reason for finding in case.verdict().findings]
