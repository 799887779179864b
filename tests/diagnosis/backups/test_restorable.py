"""Each way in which backups stop is a risk, and a sound Cluster has none."""

import json
from datetime import UTC, datetime

import pytest

from cnpg_unstick.cnpg.cron import next_run
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.units import format_time
from cnpg_unstick.saved.load import load
from cnpg_unstick.saved.save import save
from tests.cases import commands_of, gist, recorded
from tests.diagnosis.backups import setups
from tests.diagnosis.backups.setups import DAY, HOUR, LAPSES, edited, nightly, risks_of


def result_of(case):
    return case.verdict().checks["restorable"].result


def save_and_load(case, folder):
    for body in case.objects[Subject.BACKUPS]:
        body["metadata"]["namespace"] = case.cluster["metadata"]["namespace"]
    save(folder, [(case.bundle(), case.snapshot())])
    [saved] = load([str(folder)])
    case.snapshot = saved.snapshot


def test_a_cluster_with_the_plugin_that_has_only_just_been_made_has_no_risk():
    for case in recorded("healthy-with-plugin"), recorded("healthy-with-plugin").without_logs():
        assert (case.verdict().state, risks_of(case)) == ("Healthy", [])


def test_a_sound_cluster_passes_and_states_its_window():
    case = nightly()
    window = case.verdict().recovery_window
    assert (result_of(case), risks_of(case)) == ("pass", [])
    assert format_time(window.first_backup) == setups.at_two(case, 20)
    assert format_time(window.last_backup) == setups.at_two(case, 0, 5)


@pytest.mark.parametrize(("timeout", "ago"), [("5min", 330), ("60", 90), ("1h", HOUR + 30), ("0", None)])
def test_it_promises_what_archive_timeout_has_pushed_out_however_recent_the_last_upload(timeout, ago):
    case = nightly()
    case.spec["postgresql"]["parameters"]["archive_timeout"] = timeout
    end = case.verdict().recovery_window.restorable_to
    assert (end and format_time(end)) == (ago and case.ago(ago))


@pytest.mark.parametrize(
    ("files", "archived_ago", "result"),
    [(1, 300, "pass"), (3, 5, "pass"), (3, 300, "unknown"), (1, 600, "fail")],
)
def test_while_wal_waits_no_time_is_promised(files, archived_ago, result):
    case = nightly()
    case.answers["pg-1"].update(
        readyWalFiles=files, lastArchivedWALTime=case.ago(archived_ago), lastFailedWAL=""
    )
    assert (result_of(case), case.verdict().recovery_window.restorable_to) == (result, None)


@pytest.mark.parametrize(("changed_ago", "result"), [(HOUR, "unknown"), (DAY, "pass")])
def test_a_former_primary_that_is_away_may_have_left_a_gap_since_the_last_backup(changed_ago, result):
    case = nightly()
    case.status["currentPrimaryTimestamp"] = case.ago(changed_ago)
    case.make_unready("pg-2")
    assert result_of(case) == result
    assert bool(case.verdict().recovery_window.restorable_to) == (result == "pass")


def test_backups_of_an_idle_cluster_prove_nothing_until_wal_has_been_archived_since():
    case = nightly()
    case.answers["pg-1"]["lastArchivedWALTime"] = case.ago(25 * DAY)
    assert (result_of(case), case.verdict().recovery_window) == ("unknown", None)


@pytest.mark.parametrize("method", [None, "barmanObjectStore", "volumeSnapshot"])
def test_backups_from_before_a_major_upgrade_do_not_count_nor_in_a_bundle(tmp_path, method):
    case = edited(setups.upgraded)
    if method:
        setups.built_in(case, method, 0)
    for turn in ("live", "saved"):
        verdict = case.verdict()
        assert (result_of(case), risks_of(case), verdict.recovery_window) == ("fail", ["NoBaseBackup"], None)
        assert "major upgrade" in verdict.risks[0].evidence[0]
        save_and_load(case, tmp_path / turn)


def test_after_a_major_upgrade_the_window_begins_with_a_backup_of_the_new_version():
    case = edited(lambda case: setups.ran_initdb(case, DAY))
    assert (result_of(case), risks_of(case)) == ("pass", [])
    assert format_time(case.verdict().recovery_window.first_backup) == setups.at_two(case, 0, 5)


@pytest.mark.parametrize("system_id", ["", "abc", "9" * 19, "9" * 40])
def test_a_system_id_that_holds_no_past_time_discounts_no_backup(system_id):
    assert result_of(edited(lambda case: case.status.update(systemID=system_id))) == "pass"


def test_a_cluster_with_no_backup_configured_is_told_so_and_has_no_risk():
    verdict = recorded("healthy-1.30").verdict()
    assert (verdict.checks["restorable"].message, verdict.risks) == ("No backup is configured.", ())


@pytest.mark.parametrize("reason", LAPSES)
def test_each_lapse_is_one_risk_that_a_bundle_keeps(tmp_path, reason):
    case = edited(LAPSES[reason])
    assert (case.verdict().state, risks_of(case)) == ("Healthy", [reason])
    save_and_load(case, tmp_path / "bundle")
    assert risks_of(case) == [reason]


@pytest.mark.parametrize("subject", [Subject.SCHEDULES, Subject.BACKUPS])
@pytest.mark.parametrize("reason", ["BackupOverdue", "NoBaseBackup", "ScheduleBlocked"])
def test_without_a_right_the_check_is_unknown_and_there_is_no_risk(reason, subject):
    case = edited(LAPSES[reason], lambda case: case.forbid(subject))
    assert (gist(case.verdict()), result_of(case), risks_of(case)) == ("Healthy None None", "unknown", [])


def test_without_the_object_store_a_lack_of_backups_proves_nothing():
    case = edited(setups.never_taken, lambda case: case.forbid(Subject.OBJECT_STORES))
    assert (result_of(case), risks_of(case)) == ("unknown", [])


@pytest.mark.parametrize(
    ("age", "is_scheduled", "risks"),
    [
        (HOUR / 2, False, []),
        (2 * HOUR, False, ["NoBaseBackup"]),
        (5 * HOUR, True, []),
        (DAY, True, ["NoBaseBackup"]),
    ],
)
def test_a_new_cluster_has_until_its_first_run(age, is_scheduled, risks):
    case = edited(setups.never_taken, lambda case: setups.born(case, age))
    if not is_scheduled:
        setups.unscheduled(case)
    assert (risks_of(case), result_of(case)) == (risks, "fail" if risks else "unknown")


def test_a_backup_that_takes_as_long_as_its_forerunners_is_left_to_run():
    case = edited(lambda case: setups.stopped(case, 1), lambda case: setups.last_ran(case, 0))
    setups.schedule(case)["spec"]["schedule"] = "@hourly"
    setups.schedule(case)["status"].pop("nextScheduleTime")
    case.objects[Subject.BACKUPS][0]["status"].update(
        startedAt=case.ago(20 * HOUR), stoppedAt=case.ago(7 * HOUR)
    )
    setups.add_backup(case, 0, "running")
    assert risks_of(case) == []


def test_one_failure_is_given_an_hour_to_be_made_up_for():
    case = edited(setups.failing)
    case.objects[Subject.BACKUPS][-1]["metadata"]["creationTimestamp"] = case.ago(600)
    assert risks_of(case) == []


def test_a_failure_is_over_with_the_next_success():
    assert risks_of(edited(lambda case: setups.add_backup(case, 1, "failed"))) == []


def test_a_suspended_schedule_is_no_risk_beside_one_that_runs():
    case = nightly()
    case.objects[Subject.SCHEDULES].append(json.loads(json.dumps(setups.schedule(case))))
    setups.suspended(case)
    assert risks_of(case) == []


def test_backups_without_a_schedule_are_a_risk_only_once_they_are_old():
    assert (risks_of(edited(setups.unscheduled)), risks_of(edited(setups.forgotten))) == (
        [],
        ["BackupOverdue"],
    )


def test_backups_under_a_former_server_name_do_not_count():
    assert risks_of(edited(lambda case: setups.window(case).clear())) == ["NoBaseBackup"]


@pytest.mark.parametrize(
    "hide",
    [
        lambda case: case.forbid(Subject.OBJECT_STORES),
        lambda case: case.spec["plugins"][0]["parameters"].update(serverName="not-listed-yet"),
    ],
)
def test_a_completed_backup_that_no_object_store_is_seen_to_list_proves_nothing(hide):
    case = edited(hide)
    assert (result_of(case), risks_of(case), case.verdict().recovery_window) == ("unknown", [], None)


def test_a_plugin_whose_schedules_cannot_be_read_is_not_said_to_take_no_backups():
    case = edited(
        lambda case: case.spec.update(plugins=[{"name": "other"}]),
        lambda case: case.forbid(Subject.SCHEDULES),
    )
    assert result_of(case) == "unknown"


def test_a_snapshot_method_does_not_vouch_for_a_base_backup_whose_wal_is_skipped():
    case = edited(LAPSES["ArchivingSkipped"], lambda case: case.spec.update(backup={"volumeSnapshot": {}}))
    assert result_of(case) == "unknown"


@pytest.mark.parametrize("method", ["barmanObjectStore", "volumeSnapshot"])
@pytest.mark.parametrize(("days", "risks"), [(0, []), (3, ["BackupOverdue"])])
def test_the_built_in_methods_are_judged_by_the_clusters_status(method, days, risks):
    case = edited(lambda case: setups.built_in(case, method, days))
    assert (risks_of(case), result_of(case)) == (risks, "fail" if risks else "pass")


def test_the_only_backup_opens_no_window_until_its_last_wal_file_is_archived():
    case = recorded("backups-working")
    assert (result_of(case), case.verdict().recovery_window) == ("unknown", None)
    case.answers["pg-1"]["lastArchivedWAL"] = "00000001000000000000000C"
    assert result_of(case) == "pass"


def test_behind_a_backlog_no_time_is_promised():
    verdict = recorded("s3-hangs").verdict()
    assert verdict.checks["restorable"].fails
    assert verdict.recovery_window.restorable_to is None


def test_only_a_backup_that_holds_nothing_is_deleted_without_the_owners_word():
    assert commands_of(edited(setups.blocked).verdict())[0].startswith("kubectl delete backups.")
    for edit in (lambda case: setups.blocked(case, "running")), setups.suspended, setups.failing:
        assert commands_of(edited(edit).verdict()) == []


def test_no_snapshot_is_started_without_the_owners_word():
    case = edited(lambda case: setups.built_in(case, "volumeSnapshot", 0))
    del case.status["lastSuccessfulBackupByMethod"], case.status["firstRecoverabilityPointByMethod"]
    assert (risks_of(case), commands_of(case.verdict())) == (["NoBaseBackup"], [])


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 0 2 * * *", "2027-01-02T02:00:00Z"),
        ("0 2 * * *", "2027-01-01T12:02:00Z"),  # hourly, though it reads as nightly
        ("0 30 4 ? * sun", "2027-01-03T04:30:00Z"),
        ("@weekly", "2027-01-03T00:00:00Z"),
        ("@every 1h30m", "2027-01-01T13:30:00Z"),
        ("0 0 0 30 2 *", None),
        ("@every now and then", None),
        ("", None),
    ],
)
def test_a_schedule_is_read_as_the_operator_reads_it(schedule, expected):
    moment = next_run(schedule, datetime(2027, 1, 1, 12, tzinfo=UTC))
    assert (moment and format_time(moment)) == expected


def test_an_overdue_schedule_leads_to_the_operators_log_and_only_then_to_another_backup():
    verdict = edited(setups.overdue).verdict()
    assert commands_of(verdict) == []
    assert verdict.next_step.index("Error while creating backup") < verdict.next_step.index(
        "kubectl cnpg backup"
    )


def test_a_corrected_method_is_followed_by_a_backup_since_no_failed_run_is_repeated():
    advice = edited(setups.wrong_method).verdict().next_step
    assert advice.index("Give ScheduledBackup") < advice.index("kubectl cnpg backup pg --method=plugin")
