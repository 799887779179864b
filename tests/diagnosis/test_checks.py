"""Good news needs evidence: neither a cause that we do not know nor a read that we lack gives an all-clear."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnpg_unstick.diagnosis.detectors.unexplained import failing_checks
from cnpg_unstick.diagnosis.diagnose import diagnose
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.decide import decide
from tests.cases import Case, all_recordings, commands_of, gist, log_line, node, recorded, words_of
from tests.edits import annotate, answer, both, objects, unready

# Their READMEs allow it: something is seen to advance, or the owner has asked for the wait.
MAY_PROGRESS = {
    "primary-deleted-by-hand",
    "recovery-german",
    "recovery-past-start-delay",
    "restore-corrected-job-deleted",
    "restore-right-under-way",
    "rewind-unseen",
    "rolling-under-1.28.2",
}


@pytest.mark.parametrize("recording", all_recordings())
def test_with_every_detector_switched_off_nothing_that_hurts_reads_as_good_news(recording):
    case = recorded(recording)
    verdict = diagnose(case.snapshot(), [failing_checks]).verdict
    if case.verdict().impact in ("Down", "Degraded") and verdict.state != "Stalled":
        assert verdict.state == "Progressing"
        assert recording in MAY_PROGRESS or case.now - verdict.since < case.snapshot().policy.stall_after
    elif case.verdict().state == "Healthy":
        assert verdict.state == "Healthy"


@pytest.mark.parametrize(
    ("recording", "expected", "check"),
    [
        ("primary-node-off-lone", "Stalled Down", "writable"),
        ("standby-node-notready", "Stalled Degraded", "replicating"),
        ("disk-full-table-data", "Stalled Down", "writable"),
        ("disk-full-standby", "Stalled Degraded", "replicating"),
        ("s3-hangs", "Stalled Degraded", "archiving"),
        ("switchover-while-s3-hangs", "Stalled Down", "writable"),
        ("failover-waits-on-wal-receivers", "Stalled Down", "writable"),
        ("replica-archive-source-broken", "Stalled Degraded", "replicating"),
        ("replica-streaming-source-broken", "Stalled Degraded", "replicating"),
        ("resize-refused", "Stalled None", "reconciling"),
    ],
)
def test_a_symptom_fails_its_check(recording, expected, check):
    verdict = recorded(recording).verdict()
    assert gist(verdict).startswith(expected)
    assert verdict.checks[check].fails


def test_a_failing_check_with_no_detector_says_what_fails_since_when_and_what_to_read():
    verdict = diagnose(recorded("primary-node-off-lone").snapshot(), [failing_checks])
    assert (verdict.headline.reason, verdict.impact, bool(verdict.headline.since)) == (
        "Unexplained",
        "Down",
        True,
    )
    assert "The check writable fails" in verdict.headline.message
    assert any("logs" in command.argv for each in verdict.headline.advice for command in each.commands)


def test_a_busy_primary_whose_archiver_catches_up_passes():
    case = recorded("s3-hangs")
    answer(case.status["currentPrimary"], lastArchivedWALTime=case.ago(2))(case)
    assert gist(case.verdict()) == "Healthy None None"


def test_a_deadline_counts_only_while_the_node_that_enforces_it_is_alive():
    case = recorded("standby-node-notready")
    assert case.verdict().state == "Stalled"
    objects(Subject.NODES, *(node(name) for name in ("node1", "node2", "node3")))(case)
    assert case.verdict().state == "Progressing"


def test_a_session_cannot_fake_a_full_disk():
    case = Case("healthy-1.30")
    full = {
        "severity": "ERROR",
        "sql_state_code": "53100",
        "backend_type": "client backend",
        "user_name": "app",
    }
    raised = log_line("pg-1", case.ago(1), "x", **full, context="PL/pgSQL function f() line 1 at RAISE")
    assert case.logs(raised).verdict().state == "Healthy"
    assert (
        case.logs(log_line("pg-1", case.ago(1), "could not extend file", **full)).verdict().reason
        == "DiskFull"
    )


def test_a_cluster_that_was_just_woken_is_given_time():
    case = Case("healthy-phase-no-pods").annotate({"cnpg.io/hibernation": "off"})
    owned = {"f:metadata": {"f:annotations": {"f:cnpg.io/hibernation": {}}}}
    case.cluster["metadata"]["managedFields"] = [{"time": case.ago(3), "fieldsV1": owned}]
    assert case.verdict().state == "Progressing"


def findings_of(case):
    return [f"{each.kind} {each.reason} {each.subject.name}" for each in case.verdict().findings]


def test_two_faults_give_two_findings():
    assert findings_of(recorded("two-faults")) == [
        "stall OutdatedPodBroken pg-2",
        "stall ArchivingFailing pg-1",
    ]


def test_each_broken_pod_has_its_finding():
    case = Case("env-reverted")
    killed = (
        {"waiting": {"reason": "CrashLoopBackOff"}},
        {"terminated": {"reason": "OOMKilled", "exitCode": 137}},
    )
    unready("pg-2", state=killed[0], lastState=killed[1])(case)
    assert sorted(findings_of(case)) == ["stall OutdatedPodBroken pg-3", "stall PodNeverReady pg-2"]


def test_a_cause_folds_in_what_it_explains():
    case = Case("healthy-1.30")
    both(*map(unready, ("pg-1", "pg-2", "pg-3")))(case)
    assert findings_of(case) == ["stall PodNeverReady pg-1"]


def test_a_wait_hides_no_stall():
    assert findings_of(Case("supervised-standbys-cut-off")) == [
        "stall StandbyNotStreaming pg-2",
        "wait SupervisedSwitchover pg",
    ]


def test_a_risk_changes_no_state_and_can_be_accepted():
    case = Case("campaign/lone-primary-has-a-void-token")
    assert (case.verdict().state, findings_of(case)) == ("Healthy", ["risk LoneTokenRefused pg-1"])
    annotate("ignore", "lonetokenrefused")(case)
    assert findings_of(case) == []


def test_a_hung_primary_is_not_blamed_on_a_resize_that_the_operator_never_got_to():
    case = Case("resize-refused").without_logs()
    unready(case.status["currentPrimary"])(case)
    assert case.verdict().reason == "PodNeverReady"


def test_hibernation_that_waits_on_a_stall_is_named():
    assert "Hibernation was asked for" in words_of(Case("hibernation-waits-on-stall").verdict())


def test_a_missing_library_is_named_with_its_field():
    assert (
        "library absent out of spec.postgresql.shared_preload_libraries"
        in Case("single-bad-library").verdict().next_step
    )


def test_a_pvc_that_gets_no_volume_names_its_class():
    case = recorded("anti-affinity-scale-up")
    pvc = case.find(Subject.PVCS, "pg-4")
    pvc["spec"].update(storageClassName="absent", volumeName=None)
    assert "StorageClass absent" in words_of(case.verdict())


def test_a_kept_pvc_with_the_name_that_a_join_needs_is_named_and_not_discarded():
    case = Case("join-cannot-connect")
    metadata = case.find(Subject.PVCS, "pg-2")["metadata"]
    del metadata["ownerReferences"]
    metadata["annotations"]["cnpg.io/pvcStatus"] = "detached"
    assert (findings_of(case), commands_of(case.verdict())) == (["stall VolumeKept pg-2"], [])


GOOD_NEWS = ("Healthy", "Progressing", "Waiting")
READS = [each for each in Subject if each is not Subject.PODS]
# A right that is withheld, or a file that is left out. Most users may not read Nodes, the controller reads no logs
# by default, and a sound Cluster must not read Unknown to either. So these stalls then go unseen, and no others.
SHOWN_ONLY_BY = {
    "DrainBlocked": {Subject.NODES, Subject.BUDGETS},
    "DiskFull": {Subject.INSTANCE_LOGS},  # of a primary that runs on
}
RETAINS = '"persistentVolumeReclaimPolicy":"Retain"'


def changes_of(verdict):
    """`repair` reads for itself, and to retain a volume is only more care."""
    commands = {command for line in commands_of(verdict) for command in line.split(" && ")}
    return {c for c in commands if not c.startswith("cnpg-unstick repair") and RETAINS not in c}


def lacking(recording, subjects, pods, *, failed):
    case = recorded(recording)
    for subject in subjects:
        case.forbid(subject)
    silenced = [name for number, name in enumerate(sorted(case.answers)) if number in pods]
    case.answers.update(dict.fromkeys(silenced, "no answer within 5 s"))
    snapshot = case.snapshot()
    return case, replace(
        snapshot, failed_reads=dict.fromkeys((*subjects, *silenced), "It failed.") if failed else {}
    )


@settings(max_examples=500, deadline=None)
@given(
    st.sampled_from(all_recordings()),
    st.sets(st.sampled_from(READS)),
    st.sets(st.integers(0, 3)),
    st.booleans(),
)
def test_no_read_that_is_missing_improves_a_verdict_or_adds_a_command(recording, subjects, pods, failed):
    whole, (_, snapshot) = recorded(recording).verdict(), lacking(recording, subjects, pods, failed=failed)
    partial = decide(snapshot).verdict
    is_excused = not failed and subjects & SHOWN_ONLY_BY.get(whole.reason, set())
    if whole.state not in GOOD_NEWS and not is_excused:
        assert partial.state not in GOOD_NEWS
    if whole.state != "Healthy" and not is_excused:
        assert partial.state != "Healthy"
    assert changes_of(partial) <= changes_of(whole)


@pytest.mark.parametrize("recording", ["split-2-standbys-replaced", "split-3-switched-over"])
def test_a_rollout_is_not_progressing_when_no_pod_answers(recording):
    case, _ = lacking(recording, (), range(3), failed=False)
    assert case.verdict().state == "Unknown"


def test_a_silent_standby_is_rebuilt_only_with_its_volume_retained():
    case, _ = lacking("standby-wal-gone", (), {1}, failed=False)
    (line,) = commands_of(case.verdict())
    assert line.index(RETAINS) < line.index("unrecoverable")


@pytest.mark.parametrize("recording", all_recordings())
def test_without_instance_logs_as_in_the_controller_it_is_never_contrary(recording):
    seeing, (case, _) = (
        recorded(recording).verdict(),
        lacking(recording, [Subject.INSTANCE_LOGS], (), failed=False),
    )
    blind = case.verdict()
    assert blind.state in (seeing.state, "Unknown") or recording == "disk-full-table-data"
    assert set(blind.plan) <= set(seeing.plan) or blind.blocked_by
