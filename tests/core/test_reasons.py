"""The reasons and edges that no recording shows, made by editing one that is close."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from cnpg_unstick.diagnosis.mismatches import spec_mismatches
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.sources.record import as_lease
from tests.cases import Case, job, log_line, plan_of, words_of

SIDECAR_REFUSAL = "startupProbe: Forbidden: may not be set for init containers without restartPolicy=Always"
REWINDING = {"isPrimary": False, "instanceManagerVersion": "1.27.1", "isPgRewindRunning": True}
CRASHING = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 5}


def rolling():
    """A healthy Cluster whose phase has been otherwise for some minutes."""
    case = Case("healthy")
    case.status["phase"] = "Upgrading cluster"
    case.set_condition("Ready", status="False", lastTransitionTime=case.ago(150))
    return case


def assert_stalled(case, reason, *words):
    verdict = case.verdict()
    assert (verdict.state, verdict.reason) == ("Stalled", reason)
    assert all(word in words_of(verdict) for word in words), words_of(verdict)
    return verdict


def test_pods_of_one_version_that_disagree_have_drifted_and_the_file_shows_how():
    case = Case.ready_to_repair("healthy")
    case.answers["pg-2"]["loadedConfigurationHash"] = "0" * 64
    case.files["pg-2"] = case.files["pg-2"].replace("'400'", "'200'") + "\napp.token = 's3cret'"
    verdict = assert_stalled(case, "ConfigurationDrift", "not been applied by pg-2")
    assert {d.setting: d.values["pg-2"] for d in verdict.diff} == {
        "app.token": "(hidden value 1)",
        "max_connections": "200",
    }
    assert (verdict.plan, verdict.repairing) == ((), "NoSafeRepair")
    assert "s3cret" not in repr(verdict) + repr(case.snapshot())


def test_hashes_that_differ_just_after_an_edit_are_no_stall():
    case = Case("healthy")
    case.answers["pg-2"]["loadedConfigurationHash"] = "0" * 64
    case.cluster["metadata"]["managedFields"] = [{"time": case.ago(2), "fieldsV1": {"f:spec": {}}}]
    assert case.verdict().state == "Progressing"


def test_a_split_that_cannot_be_rebuilt_has_to_last_and_says_why_there_is_no_diff():
    case = Case("split-1-stalled", stall_after="5m")
    case.answers["pg-3"]["loadedConfigurationHash"] = "0" * 64
    case.files, case.gaps[Subject.SETTINGS] = {}, "no permission for pods/exec"
    assert case.verdict().state == "Progressing"
    case.annotate({"cnpg-unstick.io/stall-after": "2m"})
    verdict = assert_stalled(case, "ConfigurationSplit", "no permission for pods/exec")
    assert (verdict.confidence, plan_of(verdict)[0]) == ("likely", "evict pg-2")


def under_operator(case, commit):
    [container] = case.deployment["spec"]["template"]["spec"]["containers"]
    next(v for v in container["env"] if v["name"] == "OPERATOR_IMAGE_NAME")["value"] = (
        f"cloudnative-pg:{commit}"
    )
    case.status.update(
        cloudNativePGCommitHash=commit, cloudNativePGOperatorHash="new", availableArchitectures=[]
    )
    return case


def test_an_operator_that_passes_the_split_itself_is_left_to_it():
    case = under_operator(Case.ready_to_repair("split-1-stalled"), "8b59f395")
    decision = case.decision()
    assert (decision.plan, decision.verdict.reason) == ((), "RolloutNotStarted")


def test_stalled_and_then_upgraded_the_odd_pod_is_the_newer_one():
    verdict = under_operator(Case("split-1-stalled"), "9daa6813").verdict()
    assert plan_of(verdict) == ["evict pg-3"]
    assert verdict.afterwards == "The operator then replaces pg-2, then switches over and replaces pg-1."


def test_with_no_fresh_pod_and_no_confirmed_recipe_there_is_no_plan():
    case = under_operator(Case("split-1-stalled"), "9daa6813")
    case.answers["pg-3"]["loadedConfigurationHash"] = "0" * 64
    assert (case.verdict().plan, case.verdict().repairing) == ((), "NoSafeRepair")


def test_a_replica_cluster_is_diagnosed_and_never_repaired():
    case = Case.ready_to_repair("split-1-stalled")
    case.spec["replica"] = {"enabled": True}
    assert (assert_stalled(case, "ConfigurationSplit").repairing, case.decision().step) == (
        "NoSafeRepair",
        None,
    )


def test_the_switchover_goes_to_a_synchronous_standby_and_then_to_the_least_behind():
    case = Case("split-2-standbys-replaced")
    case.answers["pg-1"]["currentLsn"] = case.answers["pg-3"]["replayLsn"] = "1/100"
    case.answers["pg-2"]["replayLsn"] = "1/0"
    assert plan_of(case.verdict())[0] == "switchover pg-3"
    case.link("pg-3")["syncState"] = "potential"
    assert plan_of(case.verdict())[0] == "switchover pg-2"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("HTTP 500: password=s3cret is wrong", "HTTP 500"),
        ({"hello": "world"}, "makes no sense"),
        ({"isPrimary": [1], "instanceManagerVersion": "1.26.1"}, "isPrimary is not true or false"),
        ({"isPrimary": False, "instanceManagerVersion": "1.26.1", "replayLsn": "x"}, "not a WAL position"),
    ],
)
def test_a_pod_with_no_usable_answer_is_named_and_stops_any_step(answer, cause):
    case = Case.ready_to_repair("split-1-stalled")
    case.answers["pg-2"], case.steady_for = answer, timedelta(minutes=1)
    verdict = assert_stalled(case, "InstanceUnreachable", "pg-2", cause)
    assert case.decision().step is None
    assert "s3cret" not in repr(verdict)


@pytest.mark.parametrize("silent", [["pg-2"], ["pg-1", "pg-2", "pg-3"]])
def test_could_not_tell_is_never_healthy(silent):
    case = Case("healthy")
    case.answers |= dict.fromkeys(silent, "no answer within 5 s")
    verdict = case.verdict()
    assert (verdict.state, "no answer within 5 s" in verdict.message) == ("Unknown", True)


def test_with_no_way_to_any_pod_the_api_objects_give_a_likely_split():
    case = Case("split-1-stalled")
    case.answers = dict.fromkeys(case.answers, "forbidden")
    assert assert_stalled(case, "ConfigurationSplit", "forbidden").confidence == "likely"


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


def test_a_broken_primary_is_not_replaced_as_if_it_were_a_standby():
    case = Case.ready_to_repair("bad-image-reverted")
    case.status.update(currentPrimary="pg-2", targetPrimary="pg-2")
    assert plan_of(assert_stalled(case, "OutdatedPodBroken")) == ["delete-primary pg-2"]
    assert case.decision().step is None


def test_a_demoted_primary_that_lacks_the_archiver_is_replaced():
    case = Case("demoted-primary-cannot-archive")
    case.spec["plugins"] = [{"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}]
    assert plan_of(assert_stalled(case, "OutdatedPodBroken", "lacks the sidecar")) == ["evict pg-2"]


def test_replay_that_advances_is_progress_and_replay_that_stands_is_not():
    case = rolling()
    case.make_unready("pg-2")
    first = remember(None, case.snapshot())
    states = []
    for lsn in (case.answers["pg-2"]["replayLsn"], "1/0"):
        case.answers["pg-2"]["replayLsn"] = lsn
        snapshot = case.snapshot()
        states.append(decide(replace(snapshot, history=remember(first, snapshot))).verdict.state)
    assert states == ["Stalled", "Progressing"]


def test_crash_recovery_is_progress_until_the_start_delay_is_over():
    case = rolling()
    case.make_unready("pg-2")
    case.answers["pg-2"] = "HTTP 500: FATAL: the database system is starting up"
    assert case.verdict().state == "Progressing"
    case.spec["startDelay"] = 60
    assert (case.verdict().state, case.verdict().reason) == ("Unknown", "PodNeverReady")
    assert_stalled(case.logs(log_line("pg-2", case.ago(100), "redo starts at 0/1000028")), "PodNeverReady")


NO_SOCKET = "HTTP 500: dial unix /controller/run/.s.PGSQL.5432: connect: no such file or directory"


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


def test_a_long_shutdown_is_progress_until_its_time_is_up():
    case = Case("primary-deleted-by-hand")
    case.objects.pop(Subject.OPERATOR)
    case.now += timedelta(minutes=25)
    assert case.verdict().state == "Progressing"
    case.now += timedelta(minutes=10)
    assert_stalled(case, "InstanceUnreachable", "still terminating")


def test_a_job_that_advances_is_progress_and_a_failed_one_is_not():
    case = rolling()
    case.objects[Subject.JOBS] = [job("pg-4-join", active=1)]
    case.answers["pg-1"]["pgStatBasebackupsInfo"] = [{"application_name": "pg-4-join"}]
    assert case.verdict().state == "Progressing"
    case.spec["imageName"] = "localhost/postgresql:17"
    failed = [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]
    case.objects[Subject.JOBS] = [job("pg-1-major-upgrade", "major-upgrade", failed=7, conditions=failed)]
    assert_stalled(case, "JobFailed", "BackoffLimitExceeded", "Go back to the former image")


def test_a_job_that_gets_no_pod_quotes_its_event():
    case = rolling()
    case.objects[Subject.JOBS] = [job("pg-1-initdb", "initdb")]
    event = {
        "reason": "FailedCreate",
        "involvedObject": {"name": "pg-1-initdb"},
        "message": "exceeded quota: small",
    }
    case.objects[Subject.EVENTS] = [event]
    assert assert_stalled(case, "PodCreationRefused", "exceeded quota: small").confidence == "proven"


@pytest.mark.parametrize(
    ("refusal", "kubernetes", "cause", "not_the_cause"),
    [
        (SIDECAR_REFUSAL, (1, 26), "Kubernetes 1.26 does not have", "env-injector"),
        (SIDECAR_REFUSAL, (1, 32), "env-injector", "Upgrade Kubernetes"),
        ("exceeded quota: small, requested: pods=1", (1, 32), "ResourceQuota", "env-injector"),
        ('violates PodSecurity "restricted:latest"', (1, 32), "Pod Security admission", "env-injector"),
        (
            'admission webhook "validate.kyverno.svc" denied the request',
            (1, 32),
            "admission policy",
            "env-injector",
        ),
    ],
)
def test_a_refusal_is_quoted_and_traced_to_its_cause(refusal, kubernetes, cause, not_the_cause):
    case = Case("refused-mid-rollout")
    case.extras |= {"admission": {"pg-3": Admission(False, refusal)}, "kubernetes": kubernetes}
    verdict = assert_stalled(case, "PodCreationRefused", refusal, cause)
    assert (verdict.confidence, not_the_cause in words_of(verdict)) == ("proven", False)


def test_a_webhook_whose_selector_does_not_match_is_no_suspect():
    case = Case("refused-mid-rollout")
    del case.objects[Subject.NAMESPACE][0]["metadata"]["labels"]["env-injector"]
    assert "env-injector" not in words_of(case.verdict())


def test_a_pod_that_has_only_just_gone_is_not_refused():
    case = Case("split-1-stalled")
    before = remember(None, case.snapshot())
    case.remove_pod("pg-2")
    snapshot = case.snapshot()
    assert decide(replace(snapshot, history=remember(before, snapshot))).verdict.state == "Progressing"


def test_outdated_pods_that_nobody_replaces_are_timed_from_the_operators_start():
    case = under_operator(Case("healthy"), "8b442dcc")
    assert_stalled(case, "RolloutNotStarted", "another version of the operator")
    case.find(Subject.OPERATOR, "db9c8771.cnpg.io")["spec"]["acquireTime"] = case.ago(5)
    assert case.verdict().state == "Progressing"


def test_three_rollouts_that_each_finished_are_no_loop():
    case = rolling()
    case.make_unready("pg-2", since=3)
    times = {"firstTimestamp": case.ago(3000), "lastTimestamp": case.ago(5)}
    event = {
        "reason": "UpgradingInstance",
        "message": "Upgrading instance pg-2",
        "involvedObject": {"name": "pg"},
    }
    case.objects[Subject.EVENTS] = [{**event, **times, "count": 3}]
    assert case.verdict().state == "Progressing"


def test_a_loop_is_still_a_loop_while_its_pod_is_away():
    case = Case("rollout-loop")
    case.remove_pod("pg-2")
    assert_stalled(case, "RolloutLoop", "image-mirror")


def test_a_target_that_never_promotes_blocks_the_switchover():
    case = rolling()
    case.status.update(targetPrimary="pg-2", targetPrimaryTimestamp=case.ago(60))
    assert_stalled(case, "SwitchoverBlocked", "pg-2 was asked to take over")


def test_a_target_that_is_not_streaming_blocks_the_switchover():
    case = Case("supervised-wait")
    case.spec["primaryUpdateStrategy"], case.status["phase"] = "unsupervised", "Upgrading cluster"
    for standby in ("pg-2", "pg-3"):
        case.answers[standby]["isWalReceiverActive"] = False
    assert_stalled(case, "SwitchoverBlocked", "not streaming")


def test_a_stopped_operator_is_reported_under_a_healthy_phase_too():
    case = Case("healthy")
    case.deployment["status"]["availableReplicas"] = 0
    assert case.verdict().state == "Unknown"
    case.now += timedelta(minutes=1)
    assert_stalled(case, "OperatorUnavailable", "no available pod")


def test_a_plugin_that_is_down_is_found_without_the_phase():
    case = Case("plugin-down")
    case.status["phase"] = "Waiting for the instances to become active"
    assert_stalled(case, "PluginUnavailable", "Deployment barman-cloud")


def test_a_full_disk_is_known_by_its_exit_code():
    case = rolling()
    case.make_unready("pg-1", **CRASHING, lastState={"terminated": {"exitCode": 4}})
    assert_stalled(case, "DiskFull", "pg-1")


def test_a_pod_kept_away_by_a_resize_is_not_called_refused():
    case = rolling()
    case.remove_pod("pg-3")
    case.status["resizingPVC"] = ["pg-3"]
    assert_stalled(case, "VolumeResizePending", "pg-3")


@pytest.mark.parametrize(
    ("phase", "reason", "words"),
    [
        ("Invalid cluster definition", "InvalidDefinition", "the details"),
        ("Cluster has incomplete or invalid image catalog", "InvalidDefinition", "the details"),
        ("Instance Status Extraction Error: HTTP communication issue", "InstanceUnreachable", "port 8000"),
        ("A phase from a newer release", "Unexplained", "The check reconciling fails"),
    ],
)
def test_a_phase_is_believed_where_it_is_the_only_evidence(phase, reason, words):
    case = rolling()
    case.status.update(phase=phase, phaseReason="the details")
    assert_stalled(case, reason, words)


@pytest.mark.parametrize(
    ("annotations", "phase", "reason"),
    [
        ({"cnpg.io/fencedInstances": '["*"]'}, "Cluster in healthy state", "Fenced"),
        ({"cnpg.io/reconciliationLoop": "disabled"}, "Cluster in healthy state", "ReconciliationDisabled"),
        ({}, "Cluster upgrade delayed", "RolloutDelayed"),
    ],
)
def test_a_wait_that_the_owner_chose_is_no_stall(annotations, phase, reason):
    case = rolling().annotate(annotations)
    case.status["phase"] = phase
    assert (case.verdict().state, case.verdict().reason) == ("Waiting", reason)


@pytest.mark.parametrize(
    "phase", ["Cluster in healthy state", "Cluster upgrade delayed", "Waiting for user action"]
)
def test_a_stale_phase_does_not_hide_a_split(phase):
    case = Case("split-1-stalled")
    case.status["phase"] = phase
    assert_stalled(case, "ConfigurationSplit")
    assert not [line for line in case.verdict().evidence if line.startswith("Also")]


def test_where_the_spec_differs_from_what_runs_is_listed():
    case = Case("healthy")
    assert spec_mismatches(case.snapshot()) == ()
    case.spec.update(storage={"size": "2Gi", "storageClass": "fast"}, imageName="postgresql:15.21")
    case.answers["pg-1"]["pendingRestart"] = True
    assert set(spec_mismatches(case.snapshot())) >= {
        "PVC pg-1 has storage class standard, not fast.",
        "PVC pg-1 holds 1Gi, not 2Gi.",
        "pg-1 runs ghcr.io/cloudnative-pg/postgresql:15.20, not postgresql:15.21.",
        "pg-1 has settings that await a restart.",
    }


def test_the_switchover_that_the_owner_is_asked_for_holds_still_and_is_not_asked_for_twice():
    case = Case("split-2-standbys-replaced").annotate({"cnpg-unstick.io/repair": "replicas"})
    case.answers["pg-1"]["currentLsn"] = case.answers["pg-3"]["replayLsn"] = "1/100"
    case.answers["pg-2"]["replayLsn"] = "1/0"
    assert "kubectl cnpg promote pg pg-2" in case.verdict().next_step
    case.status.update(targetPrimary="pg-3", targetPrimaryTimestamp=case.ago(1))
    verdict = case.verdict()
    assert "promote" not in verdict.repair_message + verdict.next_step
