"""ArchivingFailing: WAL does not reach the archive."""

from cnpg_unstick.model.snapshot import Snapshot

ARCHIVING = "ContinuousArchiving"
FEW_WAL_FILES = 10


def archiving_fails(snapshot: Snapshot) -> bool:
    cluster, primary = snapshot.cluster, snapshot.primary
    if not cluster.condition_is(ARCHIVING, "False") or cluster.postgres.skips_archiving:
        return False
    waiting = primary.status.waiting_wal_files if primary and primary.status else None
    # A plugin is tried though none is named the archiver. The owner expects no archive, so only a pile of WAL hurts.
    if cluster.plugins and not cluster.archiver_plugin:
        return (waiting or 0) > FEW_WAL_FILES
    return waiting != 0  # the condition changes only with the next file
