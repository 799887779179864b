"""A pod that is not ready: why, and whether a replacement would do better."""

import json
from datetime import timedelta

import pytest

from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.sources.record import as_lease
from tests.cases import Case, commands_of, log_line, manager_line, plan_of
from tests.diagnosis.making import (
    CRASHING,
    HEALTHY,
    assert_names_the_cause,
    assert_stalled,
    condition,
    rolling,
    verdict_of,
)
from tests.edits import annotate, both, spec, status, unready

ENV = [{"name": "UNRELATED", "value": "1"}]
ABSENT = [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "x"}}}]
REWINDING = {"isPrimary": False, "instanceManagerVersion": "1.27.1", "isPgRewindRunning": True}
NO_SOCKET = "HTTP 500: dial unix /controller/run/.s.PGSQL.5432: connect: no such file or directory"


def says(pod, message, **fields):
    return lambda case: case.logs(manager_line(pod, case.ago(3), message, **fields))


def library_dropped_unlogged(case):
    del case.without_logs().spec["postgresql"]["shared_preload_libraries"]
    case.files["pg-1"] = "shared_preload_libraries = 'absent'"


def pgaudit_is_missing(case):
    case.spec["postgresql"] = {"parameters": {"pgaudit.log": "all"}}
    case.logs(
        log_line("pg-1", case.ago(100), 'could not access file "pgaudit": No such file', severity="FATAL"),
        manager_line("pg-1", case.ago(99), "PostgreSQL process exited with errors", error="exit status 1"),
    )


def restarted_and_outdated(answer, *, running_for):
    """pg-2 has been unready for 10 minutes, has had five restarts in its life, and lacks a change of image."""
    case = Case.ready_to_repair("bad-image-reverted")
    case.now += timedelta(minutes=20)
    case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["renewTime"] = case.ago(1)
    case.make_unready(
        "pg-2", since=600, restartCount=5, state={"running": {"startedAt": case.ago(running_for)}}
    )
    case.answers["pg-2"] = answer
    return case


CAUSES = {
    "a failed rewind": (
        HEALTHY,
        both(
            unready("pg-3"),
            says("pg-3", "pg_rewind: error: could not find previous WAL record", logger="pg_rewind"),
        ),
        "RewindFailed",
        "could not find previous WAL record",
    ),
    "a library that has since been dropped": (
        "single-bad-library",
        lambda case: case.spec["postgresql"].pop("shared_preload_libraries"),
        "PodStranded",
        "corrected",
    ),
    "the same, by its file alone": ("single-bad-library", library_dropped_unlogged, "PodStranded", "edited"),
    "an edit that leaves the library in": (
        "single-bad-library",
        lambda case: case.edited_spec(ago=5),
        "PodNeverReady",
        "absent",
    ),
    "a library that a parameter still asks for": (
        "single-bad-library",
        pgaudit_is_missing,
        "PodNeverReady",
        "pgaudit",
    ),
    "a broken primary beside a fenced standby": (
        HEALTHY,
        both(unready("pg-1", **CRASHING), annotate("cnpg.io/fencedInstances", '["pg-2"]')),
        "PodNeverReady",
        "Also Fenced",
    ),
    "a broken pod, and an unrelated change": (
        HEALTHY,
        both(unready("pg-3", **CRASHING), spec(env=ENV)),
        "PodNeverReady",
        "Nothing ties that",
    ),
    "the same with a new image": (
        HEALTHY,
        both(unready("pg-3", **CRASHING), status(image="pg:15.9")),
        "PodNeverReady",
        "Nothing ties that",
    ),
    "an edit that leaves the missing Secret in": (
        "env-reverted",
        spec(env=[*ENV, *ABSENT]),
        "PodNeverReady",
        "absent",
    ),
    "a limit that is lowered further": (
        "memory-limit-reverted",
        spec(resources={"limits": {"memory": "1Mi"}}),
        "PodNeverReady",
        "OOM",
    ),
    "a disk that was full once": (
        "disk-full-spec-grown",
        lambda case: case.make_unready("pg-1", state={"running": {"startedAt": case.ago(100)}}),
        "PodNeverReady",
        "pg-1",
    ),
    "an old standby that turns unready while archiving fails": (
        "drain-blocked",
        both(
            status(currentPrimary="pg-0", targetPrimary="pg-0"),
            unready("pg-1"),
            condition("ContinuousArchiving", status="False"),
        ),
        "PodNeverReady",
        "pg-1",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    assert_names_the_cause(*CAUSES[cause])


@pytest.mark.parametrize(
    ("error", "discards"),
    [
        ("could not find previous WAL record at 0/5000028", True),
        ("could not fetch remote file: SSL SYSCALL error: EOF detected", False),
        ("full_page_writes must be enabled in the source server", False),
    ],
)
def test_a_failed_rewind_leads_to_a_rebuild_only_if_no_attempt_can_succeed(error, discards):
    case = Case(HEALTHY)
    unready("pg-3")(case)
    case.logs(
        *(
            manager_line("pg-3", case.ago(ago), f"pg_rewind: error: {error}", logger="pg_rewind")
            for ago in (40, 5)
        )
    )
    assert any("unrecoverable" in command for command in commands_of(case.verdict())) == discards


def test_the_log_to_read_is_that_of_the_container_that_fails():
    verdict = verdict_of("memory-limit-reverted", spec(resources={"limits": {"memory": "1Mi"}}))
    assert "kubectl logs pg-3 -c bootstrap-controller" in verdict.next_step


@pytest.mark.parametrize(
    ("container", "words"),
    [
        ({**CRASHING, "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}, "OOMKilled"),
        ({"state": {"waiting": {"reason": "ErrImagePull"}}}, "cannot be pulled"),
        (
            {"state": {"waiting": {"reason": "CreateContainerConfigError", "message": "no secret"}}},
            "no secret",
        ),
    ],
)
def test_a_pod_whose_replacement_would_be_the_same_is_never_touched(container, words):
    case = Case.ready_to_repair("healthy")
    case.make_unready("pg-2", **container)
    assert assert_stalled(case, "PodNeverReady", words).plan == ()


def test_an_unschedulable_pod_is_broken_only_once_the_spec_has_been_corrected():
    case = rolling()
    case.make_unready("pg-2", state={})
    case.pod("pg-2")["status"]["conditions"][-1].update(status="False", message="0/3 nodes are available")
    assert_stalled(case, "PodNeverReady", "0/3 nodes")
    annotations = case.pod("pg-2")["metadata"]["annotations"]
    annotations["cnpg.io/podSpec"] = json.dumps(
        {**json.loads(annotations["cnpg.io/podSpec"]), "nodeSelector": {"a": "b"}}
    )
    assert plan_of(assert_stalled(case, "OutdatedPodBroken", "node selector")) == ["evict pg-2"]


def test_a_demoted_primary_that_lacks_the_archiver_is_replaced():
    case = Case("demoted-primary-cannot-archive")
    case.spec["plugins"] = [{"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}]
    assert plan_of(assert_stalled(case, "OutdatedPodBroken", "lacks the sidecar")) == ["evict pg-2"]


def test_crash_recovery_is_progress_until_the_start_delay_is_over():
    case = rolling()
    case.make_unready("pg-2")
    case.answers["pg-2"] = "HTTP 500: FATAL: the database system is starting up"
    assert case.verdict().state == "Progressing"
    case.spec["startDelay"] = 60
    assert (case.verdict().state, case.verdict().reason) == ("Unknown", "PodNeverReady")
    assert_stalled(case.logs(log_line("pg-2", case.ago(100), "redo starts at 0/1000028")), "PodNeverReady")


@pytest.mark.parametrize("answer", [REWINDING, "HTTP 500: FATAL: the database system is starting up"])
def test_old_restarts_do_not_make_a_recovering_pod_a_broken_one(answer):
    decision = restarted_and_outdated(answer, running_for=590).decision()
    assert (decision.verdict.state, decision.plan) == ("Progressing", ())


def test_a_pod_in_a_crash_loop_is_replaced_but_never_in_mid_rewind():
    assert str(restarted_and_outdated(NO_SOCKET, running_for=100).decision().step) == "evict pg-2"
    decision = restarted_and_outdated(REWINDING, running_for=100).decision()
    assert (decision.step, "pg_rewind" in decision.verdict.repair_message) == (None, True)


def test_a_pod_that_looks_broken_in_mid_repair_must_still_last_stall_after():
    case = restarted_and_outdated(NO_SOCKET, running_for=100)
    cluster = case.bundle().cluster
    record = Record(
        cluster_uid=cluster.uid,
        operator_hash=cluster.operator_hash,
        reason=Reason.CONFIGURATION_SPLIT,
        began_at=case.now,
        stage=Stage.WAITING,
    )
    case.objects[Subject.RECORD] = [as_lease(record, cluster)]
    assert str(case.decision().step) == "evict pg-2"
    assert case.annotate({"cnpg-unstick.io/stall-after": "11m"}).decision().step is None
