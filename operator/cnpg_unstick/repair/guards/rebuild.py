"""Is there no way back for this standby, and would its clone do better?"""

from datetime import timedelta

from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.rebuild import (
    archive_may_have_it,
    failing_fetch,
    has_lost_its_slot,
    missing_segment,
)
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.units import is_less
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse

_RECENTLY = timedelta(minutes=1)  # a standby tries again every 5 s
_REFUSES_INVALID_SLOTS_FROM = 18
_USED_BY_A_CLONE = ("storage", "persistentvolumeclaims", "count/jobs.batch")


def wal_gone(s: GuardContext) -> Answer:
    snapshot, name = s.snapshot, s.step.pod
    log, segment = log_of(snapshot, name), missing_segment(snapshot, name)
    refusal = log.last(Sign.WAL_REMOVED)
    if not log:
        return CannotTell(f"Only the log of {name} can show that its WAL is gone. {log.why_unseen}")
    if not (segment and refusal) or snapshot.now - refusal.at > _RECENTLY:
        return Refuse(
            f"The log of {name} does not show that the primary still lacks the WAL that it asks for."
        )
    if refusal.at - refusal.first_at < snapshot.timings.rest:
        return Refuse(f"{name} has only just begun to ask for that WAL file. Wait for its next attempts.")
    major = snapshot.cluster.postgres.major or _REFUSES_INVALID_SLOTS_FROM
    if has_lost_its_slot(snapshot, name) and major >= _REFUSES_INVALID_SLOTS_FROM:
        return Refuse(
            f"The replication slot of {name} is invalidated. The primary would refuse a clone as well."
        )
    if failing_fetch(snapshot, name):
        return Refuse(
            f"{name} fails to fetch WAL from the archive, which may well have it. Fix that, and it catches up."
        )
    if archive_may_have_it(snapshot, name):
        return CannotTell(f"No log of {name} shows that the archive lacks that WAL file too.")
    return None


def clone_source_sound(s: GuardContext) -> Answer:
    """With an archive, a new standby comes from the newest snapshot. Backups run on a standby by default."""
    snapshot, cluster, name = s.snapshot, s.snapshot.cluster, s.step.pod
    if not cluster.declares_archive:
        return None
    if snapshot.backups is None:
        return CannotTell(snapshot.why_unknown(Subject.BACKUPS))
    snapshots = (backup for backup in snapshot.backups if backup.is_snapshot and backup.completed)
    newest = max(snapshots, key=lambda backup: backup.created_at or snapshot.now, default=None)
    segment, cure = missing_segment(snapshot, name), "Take a new snapshot Backup of the primary first."
    if newest and newest.pod == name:
        return Refuse(
            f"The new standby would come from Backup {newest.name}, a snapshot of {name} itself, and could have "
            f"the same fault. {cure}",
            proven=True,
        )
    if newest and segment and not (newest.begin_wal and cluster.has_archive):
        return CannotTell(
            f"The new standby would come from Backup {newest.name}, and the archive may lack the WAL since. {cure}"
        )
    if newest and segment and newest.begin_wal <= segment:
        return Refuse(
            f"The new standby would come from Backup {newest.name}, and need the same WAL that is gone. {cure}",
            proven=True,
        )
    if not newest and segment and (cluster.restores_from or "").startswith("volumesnapshots/"):
        return CannotTell(
            f"If {cluster.restores_from} still exists, the new standby comes from it, and needs the same WAL. {cure}"
        )
    return None


def room_for_clone(s: GuardContext) -> Answer:
    """A clone gets new PVCs by the spec. Its Job, while it waits for them, keeps every lost pod from coming back."""
    snapshot, cluster = s.snapshot, s.snapshot.cluster
    if snapshot.pvcs is None or snapshot.quotas is None:
        return CannotTell(snapshot.why_unknown(Subject.PVCS if snapshot.pvcs is None else Subject.QUOTAS))
    pvcs = {pvc.name: pvc for pvc in snapshot.pvcs}
    for storage in cluster.storage:
        own, primarys = (pvcs.get(name + storage.suffix) for name in (s.step.pod, cluster.current_primary))
        if not (own and primarys):
            return CannotTell(f"The PVCs of {s.step.pod} or of the primary were not found.")
        if is_less(storage.size, primarys.request):
            return Refuse(
                f"A clone would get {storage.size}, and PVC {primarys.name} has been grown to {primarys.request}. "
                "Raise the size in the spec."
            )
        if not own.is_provisioned or storage.storage_class not in (None, own.storage_class):
            return CannotTell(
                f"PVC {own.name} was not provisioned by the StorageClass in the spec, so a clone may get no volume."
            )
    for quota in snapshot.quotas:
        for resource in (each for each in quota.hard if each.endswith(_USED_BY_A_CLONE)):
            more = resource.endswith("jobs.batch")  # its PVCs only take the place of others
            if quota.used.get(resource, 0) + more > quota.hard[resource]:
                return Refuse(f"ResourceQuota {quota.name} leaves no {resource} for a clone. Raise it.")
    return None
