"""When trouble becomes a stall."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cnpg_unstick.diagnosis.diagnose import diagnose
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, log_line, manager_line

WEEK = timedelta(days=7)
REFUSED = (
    'could not connect to the primary server: connection to server at "pg-rw" failed: Connection refused'
)


def a_week_later(recording, stall_after="5m"):
    case = Case(recording, stall_after).without_logs()
    case.now += WEEK
    case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["renewTime"] = case.ago(-3600)
    return case


def watched(case, *offsets, between=lambda: None):
    """The states that a controller finds at these seconds from now."""
    history, start, states = None, case.now, []
    for offset in offsets:
        case.now = start + timedelta(seconds=offset)
        between()
        snapshot = case.snapshot()
        history = remember(history, snapshot)
        diagnosis = diagnose(replace(snapshot, history=history))
        history = replace(history, first_seen=diagnosis.first_seen)
        states.append(diagnosis.verdict.state)
    return states


@pytest.mark.parametrize("recording", ["standby-ready-not-streaming", "resize-refused"])
def test_the_first_bad_moment_of_a_long_healthy_cluster_is_given_stall_after(recording):
    assert watched(a_week_later(recording), 0, 299, 300) == ["Progressing", "Progressing", "Stalled"]


def test_trouble_that_passes_takes_its_clock_with_it():
    case = a_week_later("standby-ready-not-streaming")
    cut_off, links = case.answers["pg-1"], case.answers["pg-2"]["replicationInfo"]
    streams = iter([False, True, False, False])

    def flap():
        cut_off["isWalReceiverActive"] = next(streams)
        links[1:] = [{**links[0], "applicationName": "pg-1"}] * cut_off["isWalReceiverActive"]

    assert watched(case, 0, 200, 250, 400, between=flap) == [
        "Progressing",
        "Healthy",
        "Progressing",
        "Progressing",
    ]


def test_one_reading_of_trouble_with_no_time_of_onset_is_a_likely_stall_since_nobody_knows_when():
    verdict = a_week_later("standby-ready-not-streaming").verdict()
    assert (verdict.state, verdict.confidence, verdict.since) == ("Stalled", "likely", None)


@pytest.mark.parametrize(("seconds", "state"), [(20, "Progressing"), (400, "Stalled")])
def test_a_log_dates_what_no_object_does(seconds, state):
    case = a_week_later("standby-ready-not-streaming")
    attempts = [log_line("pg-1", case.ago(ago), REFUSED, severity="FATAL") for ago in range(seconds, 0, -5)]
    assert case.logs(log_line("pg-1", case.ago(900), "checkpoint"), *attempts).verdict().state == state


def test_a_fault_that_healed_long_ago_does_not_date_a_new_one():
    case = a_week_later("standby-ready-not-streaming")
    case.logs(
        log_line("pg-1", case.ago(9000), "checkpoint"),
        log_line("pg-1", case.ago(7200), "terminating walreceiver due to timeout", severity="FATAL"),
        log_line("pg-1", case.ago(2), REFUSED, severity="FATAL"),
    )
    assert case.verdict().state == "Progressing"


def test_a_tail_that_holds_nothing_but_the_error_does_not_make_it_young():
    case = a_week_later("standby-ready-not-streaming")
    attempts = [log_line("pg-1", case.ago(ago), REFUSED, severity="FATAL") for ago in range(60, 0, -5)]
    assert case.logs(*attempts).verdict().state == "Stalled"


@pytest.mark.parametrize(
    "recording", ["env-reverted", "single-bad-library", "join-cannot-connect", "standby-ready-not-streaming"]
)
def test_an_edit_of_the_spec_does_not_end_a_stall(recording):
    case = Case(recording)
    assert case.edited_spec(ago=1).verdict().state == "Stalled"


def test_nor_one_that_has_no_time_of_its_own_once_it_has_been_reported():
    case = a_week_later("resize-refused").edited_spec(ago=1)
    assert watched(case, 0) == ["Progressing"]
    assert watched(case.reported("VolumeResizeRefused", ago=600), 0) == ["Stalled"]


@pytest.mark.parametrize(
    ("recording", "later", "state"),
    [
        ("single-bad-image-reverted", 50, "Progressing"),
        ("single-bad-image-reverted", 70, "Stalled"),
        ("env-reverted", 70, "Progressing"),
    ],
)
def test_a_database_that_is_down_is_reported_after_two_minutes(recording, later, state):
    case = Case(recording, stall_after="1h")
    case.forbid(Subject.OPERATOR)
    case.now += timedelta(seconds=later)
    assert case.verdict().state == state


def test_a_switchover_whose_target_gets_on_with_its_replay_is_no_stall():
    case = a_week_later("switchover-target-replaying")
    positions = iter(["6/0", "6/10000000", "6/20000000", "6/20000000"])
    states = watched(
        case, 0, 100, 200, 400, between=lambda: case.answers["pg-2"].update(replayLsn=next(positions))
    )
    assert states[1:] == ["Progressing", "Progressing", "Stalled"]


def test_a_join_that_the_primary_is_feeding_may_take_as_long_as_it_likes():
    case = a_week_later("join-cannot-connect")
    assert case.verdict().reason == "JobStuck"
    case.answers["pg-1"]["pgStatBasebackupsInfo"] = [{"application_name": "pg-2-join"}]
    assert case.verdict().state == "Progressing"


@pytest.mark.parametrize(
    ("ago", "message", "state"),
    [
        (10, "Restoring", "Progressing"),
        (4000, "Restoring", "Unknown"),
        (10, "Checking if the server is still in recovery", "Unknown"),
        (10, "ERROR: Barman cloud restore exception: Could not connect to the endpoint URL", "Stalled"),
    ],
)
def test_a_restore_is_judged_by_its_log(ago, message, state):
    case = a_week_later("join-cannot-connect")
    logger = "" if message.startswith("Checking") else "barman-cloud-restore"
    [job] = case.objects[Subject.JOBS]
    job["spec"]["template"]["metadata"]["labels"]["cnpg.io/jobRole"] = "full-recovery"
    assert (
        case.logs(manager_line("pg-2-join", case.ago(ago), message, logger=logger)).verdict().state == state
    )


def test_one_answer_that_times_out_is_no_stall_until_it_keeps_doing_so():
    case = a_week_later("healthy-1.30")
    case.status["phase"], case.answers["pg-3"] = "Upgrading cluster", "timed out"
    assert case.verdict().state == "Unknown"
    assert watched(case, 0, 300) == ["Unknown", "Stalled"]


@pytest.mark.parametrize(("seconds", "state"), [(170, "Progressing"), (250, "Stalled")])
def test_a_primary_that_restarts_in_place_is_given_its_smart_shutdown(seconds, state):
    case = a_week_later("healthy-1.30")
    case.spec["smartShutdownTimeout"] = 180
    case.make_unready("pg-1", since=seconds)
    case.answers["pg-1"] = "HTTP 500: FATAL: the database system is shutting down (SQLSTATE 57P03)"
    assert (case.verdict().state, case.verdict().impact) == (state, "Down")


def test_a_stall_that_only_the_operators_log_shows_has_that_log_read_at_every_reconcile():
    case = a_week_later("healthy-1.30")
    case.spec["instances"] = 4
    assert Subject.OPERATOR_LOG in set().union(*case.decision().needs)
    states = watched(
        case, 0, 300, between=lambda: case.operator_logs("Unable to create Job", "exceeded quota")
    )
    assert states == ["Progressing", "Stalled"]
