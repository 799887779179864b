"""Every recording of CloudNativePG 1.30, and every case made after a public report, with its logs and without."""

import pytest

from cnpg_unstick.model.shell import PLAIN_SHELL
from tests.cases import Case, commands_of, gist, recordings_of_1_30, words_of

REPAIR = "cnpg-unstick repair pg"
PATCH = "kubectl patch clusters.postgresql.cnpg.io pg --type=merge -p "
LEAVE_CLAIMS = PATCH + """'{"spec":{"storage":{"resizeInUseVolumes":false}}}'"""

# State, impact and reason; words that it has to say; how each command that changes anything begins.
RIGHT = {
    "healthy-1.30": ("Healthy None None", "", []),
    "healthy-with-plugin": ("Healthy None None", "", []),
    "quantity-respelled": ("Healthy None None", "", []),
    "env-reverted": ("Stalled Degraded OutdatedPodBroken", 'secret "absent" not found', [REPAIR]),
    "hibernation-waits-on-stall": ("Stalled Degraded OutdatedPodBroken", "pg-3", [REPAIR]),
    "memory-limit-reverted": ("Stalled Degraded OutdatedPodBroken", "OOMKilled", [REPAIR]),
    "bad-image-corrected-forward": ("Stalled Degraded OutdatedPodBroken", "15.99", [PATCH, REPAIR]),
    "bad-image-reverted-env-pending": (
        "Stalled Degraded OutdatedPodBroken",
        "the same change in Git",
        [PATCH, REPAIR],
    ),
    "old-primary-unauthorized": ("Stalled Degraded PodStranded", "Unauthorized", [REPAIR]),
    "priority-class-missing": ("Stalled Degraded PodCreationRefused", "no PriorityClass", []),
    "supervised-env-change": ("Waiting None SupervisedSwitchover", "pg-1", [REPAIR]),
    "supervised-standbys-cut-off": (
        "Stalled Degraded StandbyNotStreaming",
        "could not connect to the primary",
        [],
    ),
    "supervised-limit-lowered": (
        "Waiting None SupervisedRestart",
        "Promote nothing",
        ["kubectl cnpg restart pg pg-1"],
    ),
    "parameter-rejected": ("Stalled None ConfigurationRejected", 'parameter "work_mem": "lots"', []),
    "resize-refused": ("Stalled None VolumeResizeRefused", "must support resize", [LEAVE_CLAIMS]),
    "resize-refused-pod-gone": (
        "Stalled Degraded VolumeResizeRefused",
        "must support resize",
        [LEAVE_CLAIMS],
    ),
    "standby-ready-not-streaming": ("Stalled Degraded StandbyNotStreaming", "Permission denied", []),
    "standby-wal-gone": (
        "Stalled Degraded StandbyWalRemoved",
        "has already been removed",
        ["kubectl annotate pod pg-2 alpha.cnpg.io/unrecoverable=true"],
    ),
    "standby-diverged": (
        "Stalled Degraded StandbyDiverged",
        "writes that are missing",
        ["kubectl patch pv pvc-"],
    ),
    "single-bad-image-reverted": ("Stalled Down OutdatedPodBroken", "15.99", [REPAIR]),
    "single-bad-library": ("Stalled Down PodNeverReady", 'could not access file "absent"', []),
    "join-cannot-connect": ("Stalled Degraded JobStuck", "is not permitted to log in", []),
    "join-job-blocks-primary": ("Stalled Down JobBlocksPrimary", "pg-2-join", [REPAIR]),
    "claim-without-job": ("Stalled Degraded VolumeOrphaned", "initializing", ["kubectl delete pvc pg-2"]),
    "major-upgrade-failed": (
        "Stalled Down JobFailed",
        "libldap",
        [PATCH + """'{"spec":{"imageName":"localhost/postgresql:15"}}'"""],
    ),
    "objectstore-missing": ("Stalled None ObjectStoreMissing", "ObjectStore backups", []),
    "objectstore-missing-broken-standby": (
        "Stalled Degraded ObjectStoreMissing",
        "Also OutdatedPodBroken",
        [],
    ),
    "disk-full-spec-grown": (
        "Stalled Down DiskFull",
        "no free disk space",
        ["""kubectl patch pvc pg-1 -p '{"spec":{"resources":{"requests":{"storage":"5Gi"}}}}'"""],
    ),
    "drain-blocked": ("Stalled None DrainBlocked", "budget pg-primary", []),
    "switchover-target-replaying": ("Stalled Down SwitchoverBlocked", "pg-2 is replaying", []),
    "restore-job-failed": ("Stalled Down JobFailed", "Expected empty archive", []),
    "operator-cannot-reach-instances": ("Stalled None InstanceUnreachable", "i/o timeout", []),
    "healthy-phase-no-pods": (
        "Stalled Down NotReconciled",
        "no pods, and the status is stale",
        ["kubectl annotate --overwrite", "kubectl wait"],
    ),
    "postgres-exited-not-restarted": ("Stalled Degraded PodStranded", "has not restarted it", [REPAIR]),
    "replay-outlasts-start-delay": ("Stalled Down StartDelayTooShort", "redo starts at 4/1C000028", []),
}
# Where only a log shows the cause.
WITHOUT_LOGS = {
    "old-primary-unauthorized": "Stalled Degraded PodNeverReady",
    "parameter-rejected": "Unknown None None",
    "standby-wal-gone": "Stalled Degraded StandbyNotStreaming",
    "objectstore-missing": "Healthy None None",
    "objectstore-missing-broken-standby": "Stalled Degraded OutdatedPodBroken",
}


def test_no_recording_is_left_out():
    assert sorted(RIGHT) == sorted(folder.name for folder in recordings_of_1_30().iterdir())


@pytest.mark.parametrize("recording", RIGHT)
def test_it_names_the_cause_quotes_the_line_and_gives_the_cure(recording):
    verdict, (expected, words, beginnings) = Case(recording).verdict(), RIGHT[recording]
    assert gist(verdict) == expected
    assert words in words_of(verdict)
    commands = commands_of(verdict)
    assert len(commands) == len(beginnings), verdict.next_step
    assert all(map(str.startswith, commands, beginnings)), commands


@pytest.mark.parametrize("recording", RIGHT)
def test_without_logs_it_stands_as_far_as_the_objects_carry_it_and_does_no_more(recording):
    seeing, blind = Case(recording).verdict(), Case(recording).without_logs().verdict()
    assert gist(blind) == WITHOUT_LOGS.get(recording, RIGHT[recording][0])
    # The guards of a repair have their say when it runs.
    assert {c for c in commands_of(blind) if not c.startswith(REPAIR)} <= set(commands_of(seeing))


@pytest.mark.parametrize(
    "recording", sorted(set(WITHOUT_LOGS) - {"objectstore-missing-broken-standby", "parameter-rejected"})
)
def test_where_only_a_log_shows_the_cause_it_is_less_sure_and_says_what_it_did_not_see(recording):
    verdict = Case(recording).without_logs().verdict()
    assert verdict.confidence == "likely"
    assert any("not seen" in line or "would say more" in line for line in verdict.evidence)


def test_only_a_rebuild_and_an_unfinished_copy_are_marked_as_discarding():
    effects = {name: [i.effect for i in PLAIN_SHELL.commands(Case(name).verdict().advice)] for name in RIGHT}
    assert {name: each for name, each in effects.items() if "discards" in each} == {
        "standby-wal-gone": ["discards"],
        "standby-diverged": ["discards"],
        "claim-without-job": ["discards"],
    }
