"""Causes that no recording shows, and their look-alikes, made by editing a recording of 1.30 that is close."""

import pytest

from cnpg_unstick.cnpg import phases
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.sources.record import as_lease
from tests.cases import Case, commands_of, job, log_line, manager_line, node, words_of
from tests.edits import annotate, answer, both, claim, forbid, objects, silence, spec, status, unready

HEALTHY = "healthy-1.30"
CRASHING = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 5}
ENV = [{"name": "UNRELATED", "value": "1"}]
ABSENT = [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "x"}}}]
SEGMENT, FROM_STREAM = "0" * 24, "could not receive data from WAL stream: ERROR:  "
HOOK = "Pre-reconcile hook stopped the reconciliation loop"


def says(pod, message, **fields):
    return lambda case: case.logs(manager_line(pod, case.ago(3), message, **fields))


def operator_says(*words, **when):
    return lambda case: case.operator_logs(*words, **when)


def gone(pod):
    def edit(case):
        case.remove_pod(pod)
        case.status["instancesStatus"]["healthy"].remove(pod)

    return edit


def not_begun(case):
    case.objects |= {Subject.PODS: [], Subject.PVCS: []}
    case.cluster["status"] = {}


def library_dropped_unlogged(case):
    del case.without_logs().spec["postgresql"]["shared_preload_libraries"]
    case.files["pg-1"] = "shared_preload_libraries = 'absent'"


def pgaudit_is_missing(case):
    case.spec["postgresql"] = {"parameters": {"pgaudit.log": "all"}}
    case.logs(
        log_line("pg-1", case.ago(100), 'could not access file "pgaudit": No such file', severity="FATAL"),
        manager_line("pg-1", case.ago(99), "PostgreSQL process exited with errors", error="exit status 1"),
    )


def condition(kind, **fields):
    return lambda case: case.set_condition(kind, **fields)


def verdict_of(recording, edit):
    case = Case(recording, stall_after="1s")
    edit(case)
    return case.verdict()


CAUSES = {
    "a major below the data's": (
        HEALTHY,
        spec(imageName="localhost/postgresql:14"),
        "InvalidDefinition",
        "never downgrades",
    ),
    "an ObjectStore that is seen to be gone": (
        "healthy-with-plugin",
        objects(Subject.OBJECT_STORES),
        "ObjectStoreMissing",
        "backups",
    ),
    "another plugin's hook": (
        HEALTHY,
        both(spec(plugins=[{"name": "x.example"}]), operator_says(HOOK, "x.example")),
        "PluginHookStopped",
        "x.example",
    ),
    "two primaries": (
        HEALTHY,
        answer("pg-3", isPrimary=True, currentLsn="0/7000000"),
        "TwoPrimaries",
        "pg-3 steps down",
    ),
    "an unused token": (
        HEALTHY,
        spec(replica={"enabled": False, "promotionToken": "abc"}),
        "PromotionStuck",
        "token",
    ),
    "a demotion, which fences": (
        HEALTHY,
        both(
            status(switchReplicaClusterStatus={"inProgress": True}),
            annotate("cnpg.io/fencedInstances", '["*"]'),
        ),
        "DemotionStuck",
        "Do not lift the fence",
    ),
    "no quorum": (
        HEALTHY,
        both(unready("pg-1"), operator_says("Strong consistency check failed. Preventing failover.")),
        "FailoverDenied",
        "can lose commits",
    ),
    "a claim that cannot be made": (
        HEALTHY,
        spec(walStorage={"size": "1Gi"}),
        "VolumeCreationRefused",
        "pg-1-wal",
    ),
    "a Job that cannot be made": (
        HEALTHY,
        both(spec(instances=4), operator_says("Unable to create Job", "exceeded quota: jobs")),
        "PodCreationRefused",
        "ResourceQuota",
    ),
    "a missing Backup": (
        HEALTHY,
        both(not_begun, spec(bootstrap={"recovery": {"backup": {"name": "nightly"}}})),
        "BootstrapSourceMissing",
        "nightly",
    ),
    "every claim lost": (
        HEALTHY,
        both(not_begun, status(phase=phases.UNRECOVERABLE, phaseReason="no PVCs exist")),
        "Unrecoverable",
        "no PVCs exist",
    ),
    "a restart that goes unanswered": (
        HEALTHY,
        status(phase=phases.RESTARTING_PRIMARY[0]),
        "RestartPending",
        "pg-1",
    ),
    "an update in place": (
        HEALTHY,
        status(phase=phases.ARCHITECTURE_MISSING),
        "ManagerUpgradeFailed",
        "in place",
    ),
    "archiving": (
        HEALTHY,
        both(
            condition("ContinuousArchiving", status="False", message="403"), answer("pg-1", readyWalFiles=1)
        ),
        "ArchivingFailing",
        "403",
    ),
    "a failed rewind": (
        HEALTHY,
        both(
            unready("pg-3"),
            says("pg-3", "pg_rewind: error: could not find previous WAL record", logger="pg_rewind"),
        ),
        "RewindFailed",
        "could not find previous WAL record",
    ),
    "a primary that only the operator cannot hear": (
        HEALTHY,
        lambda case: case.status["instancesReportedState"]["pg-1"].update(isPrimary=False),
        "InstanceUnreachable",
        "the primary",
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
    "archiving in a replica cluster, which counts no files": (
        HEALTHY,
        both(
            condition("ContinuousArchiving", status="False"),
            spec(replica={"enabled": True}),
            answer("pg-1", isPrimary=False, readyWalFiles=0),
        ),
        "ArchivingFailing",
        "pg-1",
    ),
    "a lost slot": (
        "standby-ready-not-streaming",
        both(
            lambda case: case.answers["pg-2"]["replicationSlotsInfo"][1].update(walStatus="lost"),
            forbid(Subject.INSTANCE_LOGS),
        ),
        "StandbyWalRemoved",
        "slot as lost",
    ),
    "nothing known": (
        HEALTHY,
        both(status(phase="Applying configuration", phaseReason="why"), operator_says("Still waiting")),
        "Unexplained",
        "reason: why The operator's latest log line about this Cluster: Still waiting",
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
    "a pod missing while another is fenced": (
        HEALTHY,
        both(gone("pg-3"), unready("pg-2"), annotate("cnpg.io/fencedInstances", '["pg-2"]')),
        "Fenced",
        "create the pod of pg-3",
    ),
    "an exited container on a node that does not answer": (
        "postgres-exited-not-restarted",
        lambda case: case.objects.update(
            {Subject.NODES: [node(case.pod("pg-1")["spec"]["nodeName"], ready=False)]}
        ),
        "NodeLost",
        "is not ready",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_names_the_cause_and_not_its_look_alike(cause):
    recording, edit, reason, words = CAUSES[cause]
    verdict = verdict_of(recording, edit)
    assert verdict.reason == reason
    assert words in words_of(verdict)
    assert "PodCreationRefused" not in words_of(verdict)


@pytest.mark.parametrize(
    ("recording", "edit"),
    [
        ("healthy-with-plugin", operator_says(HOOK, "barman-cloud.cloudnative-pg.io")),
        (HEALTHY, both(spec(plugins=[{"name": "x.example"}]), operator_says(HOOK, "x.example", ago=3600))),
        (HEALTHY, both(condition("ContinuousArchiving", status="False"), answer("pg-1", readyWalFiles=0))),
        ("resize-refused", lambda case: case.spec["storage"].update(resizeInUseVolumes=False)),
        ("drain-blocked", objects(Subject.BUDGETS)),
    ],
)
def test_trouble_that_is_over_is_not_reported(recording, edit):
    assert verdict_of(recording, edit).state == "Healthy"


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


def test_a_copy_whose_job_has_succeeded_is_no_orphan():
    verdict = verdict_of("claim-without-job", objects(Subject.JOBS, job("pg-2-join", succeeded=1)))
    assert "delete pvc" not in verdict.next_step


def test_a_primary_that_has_restarted_for_a_lowered_limit_is_not_restarted_again():
    verdict = verdict_of(
        "supervised-limit-lowered", answer("pg-1", pendingRestart=False, pendingRestartForDecrease=False)
    )
    assert (verdict.reason, commands_of(verdict)) == ("RestartPending", [])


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


@pytest.mark.parametrize(
    "edit",
    [
        both(condition("ContinuousArchiving", status="False"), answer("pg-1", readyWalFiles=0)),
        lambda case: answer("pg-1", readyWalFiles=50, lastArchivedWAL="1", lastArchivedWALTime=case.ago(1))(
            case
        ),
        both(answer("pg-2", pendingRestart=True), answer("pg-3", pendingRestart=True)),
    ],
)
def test_no_promotion_is_advised_that_a_guard_would_refuse(edit):
    verdict = verdict_of("supervised-env-change", edit)
    assert verdict.reason == "SupervisedSwitchover"
    assert "promote" not in verdict.next_step
    assert not any("repair" in command for command in commands_of(verdict))


def test_no_deletion_is_advised_in_a_replica_cluster():
    verdict = verdict_of("env-reverted", spec(replica={"enabled": True, "source": "origin"}))
    assert verdict.reason == "OutdatedPodBroken"
    assert "delete" not in verdict.next_step


def test_a_volume_that_grows_only_offline_needs_its_pod_restarted():
    pending = [{"type": "FileSystemResizePending", "status": "True"}]
    verdict = verdict_of(HEALTHY, claim("status", conditions=pending))
    assert verdict.reason == "VolumeResizePending"
    assert "kubectl cnpg restart pg pg-2" in verdict.next_step


def test_the_log_to_read_is_that_of_the_container_that_fails():
    verdict = verdict_of("memory-limit-reverted", spec(resources={"limits": {"memory": "1Mi"}}))
    assert "kubectl logs pg-3 -c bootstrap-controller" in verdict.next_step


@pytest.mark.parametrize(
    ("recording", "edit", "impact"),
    [
        ("hibernated", both(), None),
        (HEALTHY, annotate("cnpg.io/fencedInstances", '["*"]'), None),
        (HEALTHY, both(*map(silence, ("pg-1", "pg-2", "pg-3"))), None),
        (HEALTHY, answer("pg-2", replayPaused=True), "Degraded"),
        (HEALTHY, status(targetPrimary="pg-2"), "Down"),
        ("standby-wal-gone", lambda case: case.spec["postgresql"].update(synchronous={"number": 1}), "Down"),
    ],
)
def test_impact_is_of_this_moment_and_null_where_it_cannot_be_told_or_is_chosen(recording, edit, impact):
    assert verdict_of(recording, edit).impact == impact


@pytest.mark.parametrize("stage", [Stage.WAITING, Stage.FAILED])
def test_an_open_repair_record_does_not_hide_a_new_and_different_stall(stage):
    case = Case("resize-refused")
    alone, cluster = case.verdict(), case.bundle().cluster
    record = Record(
        cluster_uid=cluster.uid,
        operator_hash=cluster.operator_hash,
        reason=Reason.OUTDATED_POD_BROKEN,
        began_at=case.now,
        stage=stage,
    )
    case.objects[Subject.RECORD] = [as_lease(record, cluster)]
    assert (case.verdict().reason, case.verdict().next_step) == (alone.reason, alone.next_step)
