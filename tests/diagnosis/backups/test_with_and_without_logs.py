"""Each recording of a Cluster with an archive gets its verdict. Without logs it may be less exact, and never better."""

import pytest

from tests.cases import gist, recorded

WELL, LAPSED = "Healthy None None", "ScheduleSuspended BackupsFailing"
VERDICTS = {  # with the risks
    "backups-working": (WELL, ""),
    "archiving-no-base-backup": (WELL, "NoBaseBackup"),
    "schedule-suspended": (WELL, LAPSED),
    "backup-stuck-blocks-schedule": (WELL, "ScheduleBlocked"),
    "s3-wrong-credentials-after-failover": ("Stalled Degraded ArchivingFailing", LAPSED),
    "s3-hangs": ("Stalled Degraded ArchivingFailing", f"ArchiveBacklog {LAPSED}"),
    "switchover-while-s3-hangs": ("Stalled Down ArchiverBlocksSwitchover", LAPSED),
    "restore-right-under-way": ("Progressing Down None", ""),
    "restore-corrected-job-deleted": ("Progressing Down None", ""),
    "restore-wrong-servername": ("Stalled Down JobFailed", ""),
    "replica-archive-healthy": (WELL, ""),
    "replica-archive-source-broken": ("Stalled Degraded SourceNotFollowed", ""),
    "replica-streaming-source-broken": ("Stalled Degraded SourceNotFollowed", ""),
    "logical-slot-inactive": (WELL, "SlotHoldsWal"),
    "server-cert-expires-soon": (WELL, "CertificateExpiring"),
    "server-cert-expired-standby-reconnects": ("Stalled Degraded CertificateExpired", ""),
    "certificates-expired": ("Stalled None CertificateExpired", ""),
    "pooler-wrong-setting": (WELL, "PoolerDown"),
    "rewind-wal-gone": ("Stalled Degraded RewindFailed", ""),
    "two-faults": ("Stalled Degraded OutdatedPodBroken", ""),
}
WHERE_ONLY_A_LOG_TELLS = {
    "restore-right-under-way": "Unknown Down JobStuck",
    "replica-archive-source-broken": "Unknown None None",
    "rewind-wal-gone": "Stalled Degraded PodNeverReady",
}


def gist_and_risks(case):
    verdict = case.verdict()
    return gist(verdict), " ".join(risk.reason for risk in verdict.risks)


@pytest.mark.parametrize("recording", VERDICTS)
def test_a_recording_gets_its_verdict_and_its_risks_with_and_without_logs(recording):
    verdict, risks = VERDICTS[recording]
    assert gist_and_risks(recorded(recording)) == (verdict, risks)
    verdict = WHERE_ONLY_A_LOG_TELLS.get(recording, verdict)
    assert gist_and_risks(recorded(recording).without_logs()) == (verdict, risks)
