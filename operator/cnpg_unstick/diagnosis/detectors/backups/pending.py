"""BackupAwaitsSwitchover: the operator takes no backup from a pod on another image than the Cluster's."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


def _primary_is_outdated(snapshot: Snapshot) -> bool:
    primary = snapshot.primary
    return primary is not None and primary.template.image not in (None, snapshot.cluster.image)


def backups_awaiting_switchover(snapshot: Snapshot) -> list[str]:
    waiting = (b.name for b in snapshot.unfinished_backups if b.pending and b.pod is None)
    return list(waiting) if _primary_is_outdated(snapshot) else []


def _waits_for_the_owner(snapshot: Snapshot) -> bool:
    return snapshot.cluster.phase == phases.WAITING_FOR_USER and _primary_is_outdated(snapshot)


@detector(also_reads=lambda snapshot: [Subject.BACKUPS] if _waits_for_the_owner(snapshot) else [])
def awaits_switchover(snapshot: Snapshot) -> Iterator[Finding]:
    for name in backups_awaiting_switchover(snapshot) if _waits_for_the_owner(snapshot) else ():
        yield Finding(
            reason=Reason.BACKUP_AWAITS_SWITCHOVER,
            subject=Ref("Backup", name),
            confidence=Confidence.PROVEN,
            onset=AtOnce(),
            message=f"Backup {name} stays pending until the switchover, because the primary's image is outdated. "
            "Its ScheduledBackup makes no other meanwhile.",
            advice=(),
        )
