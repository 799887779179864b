"""A dead standby, a hung manager or paused replay: when the pod is replaced."""

import pytest

from tests.cases import Case, commands_of, log_line, manager_line, plan_of
from tests.diagnosis.making import assert_stalled, verdict_of
from tests.edits import answer, both, spec, unready
from tests.repair.allowed import allowed, in_the_way
from tests.repair.test_guards import backup

SWITCHING = spec(primaryUpdateMethod="switchover")


def corrected(case):
    del case.spec["postgresql"]["shared_preload_libraries"]


def test_no_deletion_is_advised_in_a_replica_cluster():
    verdict = verdict_of("env-reverted", spec(replica={"enabled": True, "source": "origin"}))
    assert verdict.reason == "OutdatedPodBroken"
    assert "delete" not in verdict.next_step


def test_a_broken_primary_is_not_replaced_as_if_it_were_a_standby():
    case = Case.ready_to_repair("bad-image-reverted")
    case.status.update(currentPrimary="pg-2", targetPrimary="pg-2")
    assert plan_of(assert_stalled(case, "OutdatedPodBroken")) == ["delete-primary pg-2"]
    assert case.decision().step is None


@pytest.mark.parametrize("recording", ["bad-image-corrected-forward", "bad-image-reverted-env-pending"])
def test_a_dead_standby_stays_while_the_operator_would_go_on_to_delete_the_primary(recording):
    assert in_the_way(allowed(recording)) == ["handback-safe"]
    assert str(allowed(recording, SWITCHING).decision().step) == "evict pg-3"


@pytest.mark.parametrize("is_corrected", [False, True])
def test_without_its_log_a_hung_manager_is_left_to_the_owner_whenever_the_cluster_was_edited(is_corrected):
    """The API server dates a new annotation, such as the opt-in itself, as it does a change of the spec."""
    case = allowed("single-bad-library", *[corrected] * is_corrected).without_logs().edited_spec(ago=15)
    verdict = case.verdict()
    assert (verdict.reason, verdict.plan, commands_of(verdict)) == ("PodNeverReady", (), [])
    assert "If the spec has been corrected since" in verdict.next_step
    assert "kubectl delete pod pg-1" in verdict.next_step


@pytest.mark.parametrize(
    ("logged", "step"),
    [
        ('invalid value for parameter "work_mem": "lots"', "delete-primary pg-1"),
        ('invalid value for parameter "work_mem": "1"', None),
        ('unrecognized configuration parameter "work_mem"', None),
        ('1 kB is outside the valid range for parameter "work_mem" (64 .. 2147483647)', None),
    ],
)
def test_a_hung_manager_is_ended_only_if_the_rejected_value_is_seen_to_have_changed(logged, step):
    case = allowed("single-bad-library").edited_spec(ago=15)
    case.spec["postgresql"] = {"parameters": {"work_mem": "1"}}
    case.logs(
        log_line("pg-1", case.ago(40), logged, severity="FATAL"),
        manager_line("pg-1", case.ago(39), "PostgreSQL process exited with errors", error="exit status 1"),
    )
    taken = case.decision().step
    assert (taken and str(taken)) == step


def test_a_hung_manager_is_ended_once_the_library_is_out_of_the_spec():
    assert str(allowed("single-bad-library", corrected).decision().step) == "delete-primary pg-1"


def test_a_recovery_is_not_cut_short_even_once_its_start_delay_is_raised():
    assert allowed("replay-outlasts-start-delay", spec(startDelay=7200)).decision().step is None


@pytest.mark.parametrize("pod", [None, "pg-3"])
def test_no_backup_protects_a_pod_that_never_started(pod):
    assert in_the_way(allowed("env-reverted", backup(pod, "pending"))) == []


def test_a_backup_protects_a_dead_pod_that_it_names_and_that_has_run():
    assert in_the_way(allowed("postgres-exited-not-restarted", backup("pg-1"))) == ["no-backup-running"]
    assert in_the_way(allowed("postgres-exited-not-restarted", backup(None, "pending"))) == []


def test_an_unready_standby_that_still_streams_is_not_taken_for_dead():
    edit = both(unready("pg-2"), unready("pg-3"))
    assert "others-ready" in allowed("healthy-1.30", edit).objections_to("evict pg-3").refused


def test_a_standby_in_recovery_is_left_to_finish():
    case = allowed("postgres-exited-not-restarted")
    case.answers["pg-1"] = "FATAL: the database system is starting up (SQLSTATE 57P03)"
    assert "recovering" in case.objections_to("evict pg-1").refused["gate-shut"].message


def test_a_paused_standby_stays_while_the_operator_has_pods_to_roll():
    assert "gate-shut" in in_the_way(
        allowed("standby-replay-paused", answer("pg-1", pendingRestart=True)).paused_by_a_limit("pg-2")
    )
