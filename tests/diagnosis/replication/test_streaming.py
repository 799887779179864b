"""Standbys that do not follow, and when one may be discarded."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import Case, commands_of, log_line
from tests.diagnosis.making import assert_names_the_cause, verdict_of
from tests.edits import answer, both, forbid, silence, status, unready

SEGMENT, FROM_STREAM = "0" * 24, "could not receive data from WAL stream: ERROR:  "


CAUSES = {
    "a lost slot": (
        "standby-ready-not-streaming",
        both(
            lambda case: case.answers["pg-2"]["replicationSlotsInfo"][1].update(walStatus="lost"),
            forbid(Subject.INSTANCE_LOGS),
        ),
        "StandbyWalRemoved",
        "slot as lost",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


@pytest.mark.parametrize("recording", ["standby-wal-gone", "standby-diverged", "claim-without-job"])
@pytest.mark.parametrize(
    "edit",
    [silence("pg-1"), unready("pg-1"), answer("pg-1", isPrimary=False), status(targetPrimary="pending")],
    ids=["silent", "unready", "no primary", "failing over"],
)
def test_nothing_is_discarded_unless_the_primary_is_proven_sound(recording, edit):
    advice = verdict_of(recording, edit).next_step
    assert not any(words in advice for words in ("unrecoverable", "destroy", "delete pvc"))


@pytest.mark.parametrize(
    "edit",
    [
        forbid(Subject.PVCS),
        lambda case: case.spec["storage"].update(size="9Gi", resizeInUseVolumes=True),
        lambda case: case.deployment["status"].update(availableReplicas=0),
    ],
)
def test_nor_while_its_volume_cannot_be_kept_or_no_new_instance_would_come(edit):
    assert not any(
        "unrecoverable" in c or "destroy" in c for c in commands_of(verdict_of("standby-diverged", edit))
    )


def test_a_standby_that_lost_its_wal_on_an_older_timeline_keeps_its_volume():
    keep, discard = commands_of(verdict_of("standby-wal-gone", answer("pg-1", timeLineID=2)))[0].split(" && ")
    assert "Retain" in keep
    assert "unrecoverable" in discard


@pytest.mark.parametrize(
    "later",
    [
        "started streaming WAL from primary at 0/4000000 on timeline 1",
        f'restored log file "{SEGMENT}" from archive',
    ],
)
def test_a_standby_that_has_got_on_since_is_not_discarded_for_an_old_line(later):
    case = Case("standby-wal-gone", stall_after="1s")
    removed = f"{FROM_STREAM}requested WAL segment {SEGMENT} has already been removed"
    case.logs(
        log_line("pg-2", case.ago(50), removed, severity="FATAL"), log_line("pg-2", case.ago(45), later)
    )
    assert (case.verdict().reason, commands_of(case.verdict())) == ("StandbyNotStreaming", [])


@pytest.mark.parametrize(
    "message",
    [
        "highest timeline 3 of the primary is behind recovery timeline 4",
        "database system identifier differs between the primary and standby",
        f"{FROM_STREAM}requested starting point 0/9000000 is ahead of the WAL flush position of this server 0/8000000",
    ],
)
def test_no_standby_is_discarded_where_it_may_be_the_primary_that_is_wrong(message):
    case = Case("standby-diverged")
    verdict = case.logs(log_line("pg-3", case.ago(2), message, severity="FATAL")).verdict()
    assert (verdict.reason, commands_of(verdict)) == ("StandbyDiverged", [])


def test_a_pause_that_the_log_shows_to_be_deliberate_is_not_ended():
    case = Case.ready_to_repair("standby-replay-paused")
    paused = log_line("pg-2", case.ago(20), "recovery has paused")
    limit = log_line(
        "pg-2", case.ago(21), "hot standby is not possible because of insufficient parameter settings"
    )
    assert str(case.logs(limit, paused).decision().step) == "evict pg-2"
    assert case.logs(paused).decision().step is None


def test_an_operator_that_does_not_know_the_annotation_is_not_given_it():
    old = both(*(answer(pod, instanceManagerVersion="1.27.1") for pod in ("pg-1", "pg-2")))

    def deployed(case):
        case.deployment["spec"]["template"]["spec"]["containers"][0]["image"] = "cloudnative-pg:1.27.1"

    [command] = commands_of(verdict_of("standby-wal-gone", both(old, deployed)))
    assert command.startswith("kubectl cnpg destroy pg pg-2")
