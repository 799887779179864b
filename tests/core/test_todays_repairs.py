"""What is done about each recorded stall of CloudNativePG 1.30, once the owner has allowed everything."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.actor import ONLOOKER
from tests.cases import Case, commands_of, every_recording, log_line, manager_line, node
from tests.core.test_guards import backup
from tests.edits import answer, both, spec, status, unready

EVERYTHING = "switchover,outage,supervised"
SWITCHING = spec(primaryUpdateMethod="switchover")
STEPS = {
    "bad-image-reverted": "evict pg-2",
    "env-reverted": "evict pg-3",
    "hibernation-waits-on-stall": "evict pg-3",
    "join-job-blocks-primary": "delete-job pg-2-join",
    "memory-limit-reverted": "evict pg-3",
    "old-primary-unauthorized": "evict pg-1",
    "postgres-exited-not-restarted": "evict pg-1",
    "single-bad-image-reverted": "delete-primary pg-1",
    "supervised-env-change": "switch over to pg-2",
    "supervised-wait": "switch over to pg-2",
}


def allowed(recording, *edits):
    case = Case.ready_to_repair(recording, EVERYTHING)
    case.objects[Subject.NODES] = [node(name) for name in {pod.node for pod in case.bundle().pods} - {None}]
    both(*edits)(case)
    return case


def in_the_way(case):
    return [objection.guard for objection in case.decision().in_the_way]


def corrected(case):
    del case.spec["postgresql"]["shared_preload_libraries"]


@pytest.mark.parametrize("recording", [name for name in every_recording() if not name.startswith("split-")])
def test_a_step_is_taken_on_these_recordings_and_on_no_other(recording):
    step = allowed(recording).decision().step
    assert (step and str(step)) == STEPS.get(recording)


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


def test_a_switchover_to_standbys_that_are_cut_off_is_refused_with_the_reason():
    verdict = allowed("supervised-standbys-cut-off").verdict()
    assert (
        "not streaming to pg-2 and pg-3" in {o.guard: o.message for o in verdict.blocked_by}["others-ready"]
    )
    assert "cnpg promote" not in verdict.next_step


def test_with_a_lowered_limit_the_advice_is_the_restart():
    verdict = allowed("supervised-limit-lowered").verdict()
    assert (verdict.state, verdict.plan) == ("Waiting", ())
    assert "kubectl cnpg restart pg pg-1" in verdict.next_step


@pytest.mark.parametrize(
    ("recording", "options", "opt_in"),
    [
        ("env-reverted", "", "replicas"),
        ("single-bad-image-reverted", " --allow outage", "outage"),
        ("join-job-blocks-primary", " --allow outage", "outage"),
        ("supervised-env-change", " --allow supervised", "supervised"),
    ],
)
def test_the_advice_names_the_consent_that_the_repair_takes(recording, options, opt_in):
    case = Case(recording)
    namespace, advice = case.cluster["metadata"]["namespace"], case.verdict().next_step
    assert commands_of(case.verdict()) == [f"cnpg-unstick repair pg{options} -n {namespace}"]
    assert f"cnpg-unstick.io/repair={opt_in} " in advice


def test_the_advice_to_opt_in_keeps_what_is_allowed_already():
    case = Case("single-bad-image-reverted").annotate({"cnpg-unstick.io/repair": "supervised,switchover"})
    assert "repair=switchover,outage,supervised " in case.verdict().next_step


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


def primary_has_an_older_image(case):
    pod = case.pod("pg-1")
    image, annotations = case.status["image"], pod["metadata"]["annotations"]
    annotations["cnpg.io/podSpec"] = annotations["cnpg.io/podSpec"].replace(f'"{image}"', f'"{image}.0"')


def test_a_backup_that_waits_for_the_switchover_is_a_risk_and_no_hindrance():
    case = allowed("supervised-env-change", backup(None, "pending"))
    assert in_the_way(case) == ["no-backup-running"]
    primary_has_an_older_image(case)
    assert str(case.decision().step) == "switch over to pg-2"
    case.actor = ONLOOKER
    assert [(risk.reason, risk.subject.name) for risk in case.verdict().risks] == [
        ("BackupAwaitsSwitchover", "nightly")
    ]


def test_a_stale_phase_is_no_reason_to_switch_over():
    edit = both(spec(primaryUpdateStrategy="supervised"), status(phase="Waiting for user action"))
    assert allowed("healthy-1.30", edit).decision().step is None


def test_a_paused_standby_stays_while_the_operator_has_pods_to_roll():
    assert "gate-shut" in in_the_way(
        allowed("standby-replay-paused", answer("pg-1", pendingRestart=True)).paused_by_a_limit("pg-2")
    )
