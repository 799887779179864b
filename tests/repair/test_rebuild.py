"""A standby is discarded unattended only where the proof is complete."""

from dataclasses import replace

import pytest

from cnpg_unstick.cnpg.releases import RELEASES, Version
from cnpg_unstick.cnpg.unrecoverable import MARK, NOTE
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.marks import marks_to_take_back
from tests.cases import Case, all_recordings, commands_of, log_line, manager_line, recorded
from tests.edits import annotate, answer, both, claim, forbid, objects, silence, spec, status, unready
from tests.repair.allowed import allowed, in_the_way

GONE = "standby-wal-gone"
SEGMENT = "000000010000000000000004"
LATER = "000000010000000000000009"
REMOVED = f"could not receive data from WAL stream: ERROR:  requested WAL segment {SEGMENT} has already been removed"
NOT_FOUND = "WAL file not found in the recovery object store"
OF_A_REBUILD = ("wal-gone", "room-for-clone")
EVERY_WAIVER = annotate("waive", ",".join(table.WAIVABLE))
ARCHIVE = spec(backup={"barmanObjectStore": {"destinationPath": "s3://wal/"}})
LOST_SLOT = answer("pg-1", replicationSlotsInfo=[{"slotName": "_cnpg_pg_2", "walStatus": "lost"}])


def case_of(*edits, recording=GONE):
    return allowed(
        recording, annotate("repair", "rebuild"), objects(Subject.QUOTAS), objects(Subject.BACKUPS), *edits
    )


def logs(*fetches, refused=(50, 3)):
    def edit(case):
        lines = [log_line("pg-2", case.ago(ago), REMOVED, severity="FATAL") for ago in refused]
        case.logs(
            *lines, *(manager_line("pg-2", case.ago(2), words, walName=name) for words, name in fetches)
        )

    return edit


IN_NO_ARCHIVE = both(ARCHIVE, logs((NOT_FOUND, SEGMENT)))


def snapshot_of_the_primary(**fields):
    def edit(case):
        metadata = {"name": "nightly", "namespace": case.cluster["metadata"]["namespace"]}
        done = {"phase": "completed", "instanceID": {"podName": "pg-1"}, **fields}
        taken = {"cluster": {"name": "pg"}, "method": "volumeSnapshot"}
        case.objects[Subject.BACKUPS] = [{"metadata": metadata, "spec": taken, "status": done}]

    return both(IN_NO_ARCHIVE, edit)


def quota(resource, used, hard):
    return objects(
        Subject.QUOTAS,
        {"metadata": {"name": "q"}, "status": {"used": {resource: used}, "hard": {resource: hard}}},
    )


def major(number):
    return lambda case: case.status["pgDataImageInfo"].update(majorVersion=number)


@pytest.mark.parametrize(
    "edit",
    [
        both(),
        LOST_SLOT,
        IN_NO_ARCHIVE,
        snapshot_of_the_primary(beginWal=LATER),
        quota("requests.storage", "2Gi", "2Gi"),
    ],
    ids=["as recorded", "slot lost before 18", "not in the archive", "later snapshot", "quota just full"],
)
def test_a_standby_whose_wal_is_gone_is_rebuilt(edit):
    case = case_of(edit)
    assert (in_the_way(case), case.decision().step) == ([], Step(Action.REBUILD, "pg-2"))


def test_no_other_opt_in_covers_it_and_the_command_stays():
    assert "opted-in" in in_the_way(allowed(GONE))
    verdict = recorded(GONE).verdict()
    assert (verdict.repairing, "repair=rebuild" in verdict.next_step) == ("NotOptedIn", True)
    assert [MARK in line for line in commands_of(verdict)] == [True]


def test_no_other_recording_is_rebuilt_whatever_is_waived():
    planned = [
        name
        for name in all_recordings()
        if Action.REBUILD in {step.action for step in case_of(EVERY_WAIVER, recording=name).verdict().plan}
    ]
    assert planned == [GONE]


STOPPED = {
    "first attempt": ("wal-gone", logs(refused=(3,))),
    "has stopped asking": ("wal-gone", logs(refused=(75, 62))),
    "only a lost slot says so": ("wal-gone", both(LOST_SLOT, forbid(Subject.INSTANCE_LOGS))),
    "archive's answer unseen": ("wal-gone", ARCHIVE),
    "archive lacks another file": ("wal-gone", both(ARCHIVE, logs((NOT_FOUND, "00000002.history")))),
    "archive has it": ("wal-gone", both(ARCHIVE, logs(("Restored WAL file", SEGMENT)))),
    "a fetch fails": (
        "wal-gone",
        both(ARCHIVE, logs(("Failed restoring WAL file", SEGMENT), (NOT_FOUND, SEGMENT))),
    ),
    "older snapshot": ("clone-source-sound", snapshot_of_the_primary(beginWal=SEGMENT, endWal=LATER)),
    "snapshot, and nothing archived since": (
        "clone-source-sound",
        both(snapshot_of_the_primary(beginWal=LATER), annotate("cnpg.io/skipWalArchiving", "enabled")),
    ),
    "a fetch fails, by no archive that the spec declares": (
        "wal-gone",
        logs(("Failed restoring WAL file", SEGMENT)),
    ),
    "snapshot of unknown age": ("clone-source-sound", snapshot_of_the_primary()),
    "restored from a snapshot": (
        "clone-source-sound",
        both(IN_NO_ARCHIVE, spec(bootstrap={"recovery": {"volumeSnapshots": {"storage": {"name": "s"}}}})),
    ),
    "primary outgrew the spec": (
        "room-for-clone",
        claim("spec", "pg-1", resources={"requests": {"storage": "9Gi"}}),
    ),
    "static volume": ("room-for-clone", claim("metadata", annotations={"cnpg.io/pvcStatus": "ready"})),
    "another class": ("room-for-clone", lambda case: case.spec["storage"].update(storageClass="other")),
    "over quota": ("room-for-clone", quota("requests.storage", "2Gi", "1Gi")),
    "no Job allowed": ("room-for-clone", quota("count/jobs.batch", "3", "3")),
    "quotas unseen": ("room-for-clone", forbid(Subject.QUOTAS)),
}


@pytest.mark.parametrize("situation", STOPPED)
def test_one_guard_stops_it_and_no_waiver_lifts_that(situation):
    guard, edit = STOPPED[situation]
    assert in_the_way(case_of(edit)) == in_the_way(case_of(edit, EVERY_WAIVER)) == [guard]


def test_from_postgresql_18_a_lost_slot_would_bar_the_clone_too():
    objections = case_of(LOST_SLOT, major(18)).objections_to("rebuild pg-2")
    assert "is invalidated" in objections.refused["wal-gone"].message


def marked(pod, ago=None):
    def edit(case):
        note = {} if ago is None else {NOTE: f"marked {case.ago(ago)}"}
        case.pod(pod)["metadata"]["annotations"] |= {MARK: "true", **note}

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        answer("pg-2", receivedLsn="0/B000000"),
        answer("pg-1", timeLineID=2),
        silence("pg-2"),
        silence("pg-1"),
        status(targetPrimary="pg-2"),
        marked("pg-2"),
    ],
    ids=[
        "received more",
        "older timeline",
        "silent",
        "primary silent",
        "about to lead",
        "marked by the owner",
    ],
)
def test_a_standby_that_may_hold_more_or_is_marked_already_is_left(edit):
    assert case_of(EVERY_WAIVER, edit).decision().step is None


@pytest.mark.parametrize(
    ("edit", "taken_back"),
    [
        (marked("pg-2", ago=5), []),
        (marked("pg-2", ago=30), ["pg-2"]),
        (marked("pg-1", ago=1), ["pg-1"]),
        (both(marked("pg-2", ago=1), status(targetPrimary="pg-2")), ["pg-2"]),
        (both(marked("pg-2", ago=1), unready("pg-1")), ["pg-2"]),
        (both(marked("pg-2", ago=1), silence("pg-1")), ["pg-2"]),
        (both(marked("pg-2"), unready("pg-1")), []),
    ],
)
def test_only_our_own_mark_is_taken_back_once_it_is_old_or_the_primary_is_in_doubt(edit, taken_back):
    assert [pod.name for pod in marks_to_take_back(case_of(edit).snapshot())] == taken_back


def test_a_mark_on_the_primary_is_a_risk_and_bars_a_switchover():
    case = Case("healthy-1.30")
    marked("pg-1")(case)
    verdict = case.verdict()
    assert (verdict.state, [risk.reason for risk in verdict.risks]) == (
        "Healthy",
        ["MarkedUnrecoverable"],
    )
    assert [line.split(" -n ")[0] for line in commands_of(verdict)] == [
        f"kubectl annotate pod pg-1 {MARK}- {NOTE}-"
    ]
    assert "primary-can-rejoin" in case.objections_to("switch over to pg-2").refused


def test_a_controller_without_the_right_says_which():
    case = case_of()
    case.actor = replace(case.actor, lacks_right_to={"rebuild"})
    assert "rights.rebuild" in case.verdict().repair_message


def test_a_mark_of_ours_that_was_left_on_a_standby_is_a_risk():
    def risks(ago):
        return [risk.reason for risk in case_of(marked("pg-2", ago=ago)).verdict().risks]

    assert (risks(5), risks(40)) == ([], ["MarkedUnrecoverable"])


def test_a_standby_that_was_reported_diverged_stays_so_when_its_wal_is_gone_too():
    case = case_of().reported("StandbyDiverged", ago=600)
    case.set_condition("cnpg-unstick.io/Stalled", message="pg-2 is ahead of the primary, pg-1.")
    verdict = case.verdict()
    assert (verdict.reason, verdict.plan, commands_of(verdict)) == ("StandbyDiverged", (), [])
    assert "pg-2 " in verdict.message


def test_under_a_release_that_is_not_known_it_is_left_to_the_owner(monkeypatch):
    monkeypatch.delitem(RELEASES, Version(1, 30, 0))
    case = case_of()
    assert (in_the_way(case), "1.30.0 acts on" in case.verdict().repair_message) == (["gate-shut"], True)


def test_while_fetches_fail_the_advice_is_to_mend_the_archive_and_discard_nothing():
    verdict = case_of(ARCHIVE, logs(("Failed restoring WAL file", SEGMENT))).verdict()
    assert (commands_of(verdict), "fails to fetch it" in verdict.message) == ([], True)


@pytest.mark.parametrize(("edit", "discards"), [(IN_NO_ARCHIVE, True), (both(ARCHIVE, logs()), False)])
def test_the_command_to_discard_is_printed_to_run_only_with_the_archives_answer(edit, discards):
    case = Case(GONE)
    both(edit, objects(Subject.BACKUPS))(case)
    assert (
        any("unrecoverable" in line or "repair" in line for line in commands_of(case.verdict())) == discards
    )
