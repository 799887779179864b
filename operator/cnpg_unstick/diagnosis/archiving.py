"""ArchivingFailing: WAL does not reach the archive."""

from cnpg_unstick.model.finding import Finding, since_or_first_seen
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason

ARCHIVING = "ContinuousArchiving"
FEW_WAL_FILES = 10


def archiving_fails(snapshot: Snapshot) -> bool:
    cluster, status = snapshot.cluster, snapshot.primary and snapshot.primary.status
    if not cluster.condition_is(ARCHIVING, "False") or cluster.postgres.skips_archiving:
        return False
    waiting = (
        status.waiting_wal_files if status and status.is_primary else None
    )  # a replica cluster counts none
    # A plugin is tried though none is named the archiver. The owner expects no archive, so only a pile of WAL hurts.
    if cluster.plugins and not cluster.archiver_plugin:
        return (waiting or 0) > FEW_WAL_FILES
    return waiting != 0  # the condition changes only with the next file


def what_it_says(snapshot: Snapshot) -> str:
    return f"{ARCHIVING} is False: {snapshot.cluster.conditions[ARCHIVING].message}"


def find(snapshot: Snapshot) -> Finding | None:
    primary = snapshot.primary
    if primary is None or not primary.up or not archiving_fails(snapshot):
        return None
    return Finding(
        reason=Reason.ARCHIVING_FAILING,
        confidence=Confidence.PROVEN if primary.status else Confidence.LIKELY,
        onset=since_or_first_seen(snapshot.cluster.conditions[ARCHIVING].changed_at),
        message=f"{primary.name} cannot archive its WAL. Recent writes are in no backup, the WAL piles up until the "
        "disk is full, and after a switchover it could not rejoin.",
        interim="WAL archiving has just failed, and is being retried.",
        evidence=(what_it_says(snapshot),),
        next_step="Mend the way to the archive: its credentials, address or bucket. Never delete WAL files by hand. "
        "The archiver's error is in: "
        + snapshot.command("kubectl", "logs", primary.name, "--all-containers"),
    )
