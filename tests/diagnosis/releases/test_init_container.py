"""After 1.30 an init container fills a new instance's volumes. All that is said of a Job is said of it."""

import json
from datetime import timedelta

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.saved.redact import Redactor
from cnpg_unstick.sources.fetch import _logs_worth_reading
from cnpg_unstick.sources.pod import read_pod
from tests.cases import Case, commands_of, gist, manager_line, plan_of, recorded, words_of

JOINING, FILLER = "next-join-cannot-connect", "bootstrap-instance"
CRASHED = {
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
    "restartCount": 4,
}


def filler(case, **status):
    case.pod("pg-3")["status"]["initContainerStatuses"][1].update(status)
    return case


def without_pods(case, *names):
    for name in names:
        case.remove_pod(name)
        del case.answers[name]
    case.status.update(
        instancesStatus={"failed": ["pg-3"]}, danglingPVC=list(names), instancesReportedState={}
    )
    return case


def only(case, *names):
    for gone in set(case.status["instanceNames"]) - set(names):
        case.objects[Subject.PVCS].remove(case.find(Subject.PVCS, gone))
    case.status["instanceNames"], case.spec["instances"] = list(names), len(names)
    return case


def first_primary(task):
    case = only(without_pods(recorded(JOINING), "pg-1", "pg-2"), "pg-3")
    case.status.update(currentPrimary="", targetPrimary="pg-3", danglingPVC=[])
    case.pod("pg-3")["spec"]["initContainers"][1]["command"][2] = task
    return case


def copying(case):
    case.answers["pg-1"]["pgStatBasebackupsInfo"] = [{"application_name": "pg-3-join"}]
    return case.logs()


def on_a_reverted_image(case):
    annotations = case.pod("pg-3")["metadata"]["annotations"]
    annotations["cnpg.io/podSpec"] = annotations["cnpg.io/podSpec"].replace("postgresql:15", "typo:15")
    return filler(case, state={"waiting": {"reason": "ImagePullBackOff"}}).logs()


def test_a_join_that_cannot_connect_is_quoted_and_nothing_is_deleted():
    verdict = recorded(JOINING).verdict()
    assert (gist(verdict), verdict.confidence) == ("Stalled Degraded BootstrapStuck", "proven")
    assert "is not permitted to log in" in words_of(verdict)
    assert f"logs pg-3 -c {FILLER}" in verdict.next_step
    assert (commands_of(verdict), plan_of(verdict)) == ([], [])


def test_without_its_log_a_join_to_which_the_primary_sends_nothing_is_still_a_stall():
    verdict = recorded(JOINING).without_logs().verdict()
    assert (gist(verdict), verdict.confidence) == ("Stalled Degraded BootstrapStuck", "likely")


def test_a_join_that_copies_is_no_stall_however_long_it_takes():
    case = copying(recorded(JOINING))
    case.now += timedelta(hours=3)
    case.forbid(Subject.OPERATOR)
    assert case.verdict().state == "Progressing"


def test_a_crash_loop_does_not_pass_for_progress_while_an_attempt_copies():
    case = copying(recorded(JOINING))
    filler(case, **CRASHED | {"state": {"running": {"startedAt": case.ago(3)}}})
    assert gist(case.verdict()) == "Stalled Degraded BootstrapFailed"


def test_postgresql_gets_its_time_to_start_after_a_long_join():
    case = recorded(JOINING).logs()
    filler(case, state={"terminated": {"exitCode": 0, "finishedAt": case.ago(2)}})
    assert case.verdict().state == "Progressing"


def test_a_restore_that_fails_is_quoted_and_deleting_its_pod_is_left_to_the_owner():
    case = filler(first_primary("restore"), **CRASHED)
    verdict = case.logs(
        manager_line("pg-3", case.ago(5), "restore error", error="no target backup found")
    ).verdict()
    assert gist(verdict) == "Stalled Down BootstrapFailed"
    assert "no target backup found" in words_of(verdict)
    assert "kubectl delete pod pg-3" in verdict.next_step
    assert commands_of(verdict) == []


def test_a_restore_into_an_archive_that_is_not_empty_gets_another_server_name():
    case = filler(first_primary("restore"), **CRASHED)
    error = "WAL archive check failed for server pg: Expected empty archive"
    verdict = case.logs(manager_line("pg-3", case.ago(5), error)).verdict()
    assert "new serverName" in verdict.next_step
    assert "delete" not in verdict.next_step


def test_a_silent_restore_is_neither_a_stall_nor_good_news():
    assert gist(first_primary("restore").logs().verdict()) == "Unknown Down BootstrapStuck"


def test_a_restore_whose_log_advances_is_progress():
    case = first_primary("restore")
    case.logs(manager_line("pg-3", case.ago(5), "copying", logger="barman-cloud-restore"))
    assert case.verdict().state == "Progressing"


def test_a_first_pod_on_a_reverted_image_is_deleted():
    verdict = on_a_reverted_image(first_primary("init")).verdict()
    assert commands_of(verdict) == ["kubectl delete pod pg-3 -n shop"]


def test_a_joining_pod_on_a_reverted_image_is_repaired():
    decision = on_a_reverted_image(Case.ready_to_repair(JOINING)).decision()
    assert (plan_of(decision.verdict), decision.verdict.blocked_by) == (["evict pg-3"], ())


def test_a_join_that_keeps_the_primary_away_is_deleted_behind_a_fence():
    verdict = only(without_pods(recorded(JOINING), "pg-1", "pg-2"), "pg-1", "pg-3").verdict()
    assert gist(verdict) == "Stalled Down PodBlocksPrimary"
    assert "join of pg-3" in verdict.message
    pasted = " ".join(commands_of(verdict))
    assert (
        pasted.index("fencedInstances=") < pasted.index("delete pod pg-3") < pasted.index("fencedInstances-")
    )


@pytest.mark.parametrize("status", [{}, CRASHED])
def test_a_volume_that_was_filled_before_is_never_taken_for_empty(status):
    case = filler(recorded(JOINING), **status)
    case.find(Subject.PVCS, "pg-3")["metadata"]["annotations"]["cnpg.io/pvcStatus"] = "ready"
    verdict = case.verdict()
    assert "Discard nothing" in verdict.next_step
    assert "kubectl delete" not in verdict.next_step


def test_an_unfinished_volume_without_a_pod_is_left_to_the_operator():
    case = without_pods(recorded(JOINING), "pg-3")
    case.status["instancesStatus"] = {"healthy": ["pg-1", "pg-2"]}
    verdict = case.verdict()
    assert verdict.reason == "PodCreationRefused"
    assert "delete pvc" not in verdict.next_step


def test_a_live_run_reads_the_log_of_that_container():
    case = recorded(JOINING)
    assert ("pg-3", FILLER, False) in _logs_worth_reading(case.bundle(), case.now)


def test_a_bundle_keeps_what_the_container_does_and_none_of_the_owners_sql():
    case = first_primary("init")
    pod = case.pod("pg-3")
    pod["spec"]["initContainers"][1]["command"] += ["--post-init-sql", "SELECT 'hunter2'"]
    kept = Redactor(case.snapshot()).object("Pod", pod)
    assert read_pod(kept).filler == read_pod(pod).filler
    assert "hunter2" not in json.dumps(kept)
