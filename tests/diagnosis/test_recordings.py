import pytest

from cnpg_unstick.cnpg.hashes import rebuild_all
from tests.cases import RECORDINGS, Case, plan_of, words_of

SPLIT = ("Stalled", "ConfigurationSplit")
VERDICTS = {
    "healthy": ("Healthy", None, []),
    "split-1-stalled": (*SPLIT, ["evict pg-2", "switchover pg-2", "evict pg-1"]),
    "split-2-standbys-replaced": (*SPLIT, ["switchover pg-2", "evict pg-1"]),
    "split-3-switched-over": (*SPLIT, ["evict pg-1"]),
    "split-4-repaired": ("Healthy", None, []),
    "split-equal-settings": (*SPLIT, ["evict pg-3", "switchover pg-1", "evict pg-2"]),
    "split-two-instances": (*SPLIT, ["switchover pg-2", "evict pg-1"]),
    "split-supervised": (*SPLIT, ["evict pg-2", "switchover pg-2", "evict pg-1"]),
    "split-setting-raised": (*SPLIT, ["evict pg-2", "evict pg-3", "switchover pg-2", "evict pg-1"]),
    "cnpg-report": (*SPLIT, []),
    "rolling-under-1.28.2": ("Progressing", None, []),
    "primary-deleted-by-hand": ("Progressing", None, []),
    "refused-first-pod": ("Stalled", "PodCreationRefused", []),
    "refused-mid-rollout": ("Stalled", "PodCreationRefused", []),
    "rollout-loop": ("Stalled", "RolloutLoop", []),
    "bad-image-reverted": ("Stalled", "OutdatedPodBroken", ["evict pg-2"]),
    "demoted-primary-cannot-archive": ("Stalled", "ArchivingFailing", []),
    "standby-replay-paused": ("Stalled", "ReplayPaused", []),
    "plugin-down": ("Stalled", "PluginUnavailable", []),
    "hibernated": ("Waiting", "Hibernated", []),
    "supervised-wait": ("Waiting", "SupervisedSwitchover", ["switchover pg-2"]),
}
SPLITS = [name for name in VERDICTS if name.startswith("split-") and name != "split-4-repaired"]


@pytest.mark.parametrize("recording", sorted(path.name for path in RECORDINGS.iterdir()))
def test_each_recording_gets_its_verdict(recording):
    verdict = Case(recording).verdict()
    assert (verdict.state, verdict.reason, plan_of(verdict)) == VERDICTS[recording]


@pytest.mark.parametrize("recording", SPLITS)
def test_a_split_is_proven_without_waiting(recording):
    verdict = Case(recording, stall_after="24h").verdict()
    assert (verdict.state, verdict.confidence) == ("Stalled", "proven")


@pytest.mark.parametrize(
    "recording", sorted(set(VERDICTS) - {"cnpg-report", "hibernated", "refused-first-pod"})
)
def test_the_rebuilt_file_is_the_one_that_the_real_pod_had(recording):
    snapshot = Case(recording).snapshot()
    rebuilt = rebuild_all(snapshot).by_pod
    answering = [pod for pod in snapshot.instances if pod.config_hash]
    assert answering
    for pod in answering:
        assert (rebuilt[pod.name].hash, rebuilt[pod.name].settings) == (pod.config_hash, pod.settings)


def test_the_founding_stall_differs_in_one_setting_and_needs_no_exec():
    case = Case("split-1-stalled")
    case.files = {}
    [difference] = case.verdict().diff
    assert difference.setting == "cnpg.synchronous_standby_names_metadata"
    fresh = '{"method":"ANY","number":1,"standbyNames":["pg-2","pg-3"]}'
    assert difference.values == {"pg-1": None, "pg-2": None, "pg-3": fresh}


def test_equal_settings_are_said_to_be_equal():
    verdict = Case("split-equal-settings").verdict()
    assert verdict.diff == ()
    assert "The settings are equal; only the hash differs." in verdict.evidence


@pytest.mark.parametrize(
    ("recording", "first_step", "refusals"),
    [
        ("split-1-stalled", "evict pg-2", {}),
        ("split-2-standbys-replaced", "switch over to pg-2", {}),
        ("split-3-switched-over", "evict pg-1", {}),
        ("split-equal-settings", "evict pg-3", {}),
        ("split-setting-raised", "evict pg-2", {}),
        ("split-supervised", "evict pg-2", {}),
        ("bad-image-reverted", "evict pg-2", {}),
        ("split-two-instances", "None", {"commits-continue": 1}),
    ],
)
def test_an_opted_in_recording_gets_its_first_step(recording, first_step, refusals):
    decision = Case.ready_to_repair(recording).decision()
    assert (str(decision.step), {o.guard: o.step for o in decision.in_the_way}) == (first_step, refusals)


@pytest.mark.parametrize("recording", [name for name, (_, _, plan) in VERDICTS.items() if not plan])
def test_opting_in_changes_nothing_where_there_is_no_safe_repair(recording):
    decision = Case.ready_to_repair(recording).decision()
    assert (decision.step, decision.record) == (None, None)


def test_under_supervised_the_owner_is_given_the_switchover():
    [refusal] = (
        Case("split-supervised").annotate({"cnpg-unstick.io/repair": "switchover"}).verdict().blocked_by
    )
    assert (refusal.guard, refusal.step) == ("unsupervised", 1)
    assert "The switchover to pg-2 is yours to make" in refusal.message


def test_without_pg_status_a_split_is_only_likely():
    verdict = Case("cnpg-report").verdict()
    assert (verdict.confidence, verdict.repairing) == ("likely", "NoSafeRepair")


@pytest.mark.parametrize(
    ("recording", "webhook"),
    [
        ("refused-first-pod", "env-injector"),
        ("refused-mid-rollout", "env-injector"),
        ("rollout-loop", "image-mirror"),
    ],
)
def test_the_webhook_at_fault_is_named_and_the_operators_own_are_not(recording, webhook):
    words = words_of(Case(recording).verdict())
    assert webhook in words
    assert "cnpg-mutating-webhook-configuration" not in words
