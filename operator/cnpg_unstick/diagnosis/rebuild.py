"""The advice to throw a standby's data away, and have it cloned afresh."""

from cnpg_unstick.cnpg.instance_log import WAL_SEGMENT
from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import discards_inactive_pods, knows_unrecoverable
from cnpg_unstick.cnpg.unrecoverable import MARK
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.model.advice import Advice, Command, advise, offer
from cnpg_unstick.model.cluster import BARMAN_CLOUD
from cnpg_unstick.model.commands import as_json, change, logs, look
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import A_NEW_SPELL, InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step

FOR_A_REBUILD = (Subject.PVCS,)
_RETAIN = as_json({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})


def has_sound_primary(snapshot: Snapshot) -> bool:
    """PostgreSQL itself answers as the one primary, nobody means to change that, and no standby knows better."""
    primary = snapshot.primary
    if not (primary and primary.status and snapshot.primary_is_up):
        return False
    rivals = [i for i in snapshot.standbys if i.status and i.status.is_primary and i.status.lsn is not None]
    newer = [i for i in snapshot.standbys if i.status and i.status.timeline > primary.status.timeline]
    is_of_one_database = not snapshot.cluster.condition_is("ConsistentSystemID", "False")
    answers = primary.status.is_primary and primary.status.lsn is not None
    return answers and is_of_one_database and not (rivals or newer)


def may_hold_unique_writes(snapshot: Snapshot, standby: Instance) -> bool:
    """Only a standby that is behind on the primary's own timeline certainly does not."""
    own, primarys = standby.status, snapshot.primary and snapshot.primary.status
    if not (own and primarys and own.timeline and own.lsn is not None and primarys.lsn is not None):
        return True
    has_forked = log_of(snapshot, standby.name).last(Sign.FORKED, Sign.REWIND_FAILED, Sign.PRIMARY_BEHIND)
    is_ahead = max(own.lsn, own.received_lsn or 0) > primarys.lsn
    return bool(has_forked) or own.timeline != primarys.timeline or is_ahead


def missing_segment(snapshot: Snapshot, standby: str) -> str | None:
    """The WAL file that it keeps asking the primary for."""
    refusal = log_of(snapshot, standby).ongoing(snapshot.now, Sign.WAL_REMOVED)
    found = WAL_SEGMENT.search(refusal.text) if refusal else None
    return found[0] if found else None


def failing_fetch(snapshot: Snapshot, standby: str) -> InstanceLine | None:
    """One answer of the archive in between does not show that it works."""
    failure = log_of(snapshot, standby).last(Sign.CANNOT_RESTORE)
    return failure if failure and snapshot.now - failure.at < A_NEW_SPELL else None


def archive_may_have_it(snapshot: Snapshot, standby: str) -> bool:
    """Until a log shows the archive's answer. The plugin fetches WAL even where it is not named the archiver."""
    if not (snapshot.cluster.declares_archive or BARMAN_CLOUD in snapshot.cluster.plugins):
        return False
    segment = missing_segment(snapshot, standby)
    answers = [line for line in log_of(snapshot, standby).all(Sign.FETCH_ANSWERED) if line.subject == segment]
    return not (answers and "not found" in answers[-1].text and snapshot.now - answers[-1].at < A_NEW_SPELL)


def has_lost_its_slot(snapshot: Snapshot, standby: str) -> bool:
    status = snapshot.primary and snapshot.primary.status
    return bool(status and any(slot.endswith(standby.replace("-", "_")) for slot in status.lost_slots))


def retain_volumes(snapshot: Snapshot, name: str) -> list[Command]:
    """`destroy --keep-pvc` would not do: on 1.30 the next instance takes the same name, and the kept PVC."""
    volumes = (pvc.volume for pvc in snapshot.pvcs_of(name) if pvc.volume)
    return [change(Step(Action.RETAIN_VOLUMES, name), "patch", "pv", pv, "-p", _RETAIN) for pv in volumes]


def rebuild(snapshot: Snapshot, standby: Instance, *, proven: bool, for_want_of_wal: bool = False) -> Advice:
    name, keep = standby.name, list[Command]()
    why = f"Discard {name}, and the operator creates a new standby."
    if may_hold_unique_writes(snapshot, standby):
        keep = retain_volumes(snapshot, name)
        if len(keep) < max(len(standby.pvcs), 1):
            return advise(
                f"The volumes of {name} must be kept before it is rebuilt, and they were not seen. Find them.",
                look("get", "pvc", "-l", f"cnpg.io/instanceName={name}"),
            )
        why = f"Set the volume of {name} to Retain, so that its writes can be recovered. If that works, discard {name}."
    if for_want_of_wal and archive_may_have_it(snapshot, name):
        return advise(
            f"See what the archive answers {name}.", look("logs", name, "--all-containers")
        ) + offer(
            f"Go on only if neither the primary nor the archive has that WAL. {why}",
            *keep,
            _discard(snapshot, name),
        )
    if proven:
        return advise(why, *keep, _discard(snapshot, name))
    return advise(f"See what PostgreSQL says on {name}.", logs(name)) + offer(
        f"Go on only if that log confirms the cause. {why}", *keep, _discard(snapshot, name)
    )


def _discard(snapshot: Snapshot, name: str) -> Command:
    """The annotation spares a primary, even if it is pasted late. Up to 1.30 the operator reads it only past W26."""
    step, version = Step(Action.DISCARD, name), operator_version(snapshot)
    is_read = discards_inactive_pods(version) or all(i.active for i in snapshot.instances)
    if knows_unrecoverable(version) and is_read:
        return change(step, "annotate", "pod", name, f"{MARK}=true")
    return change(step, "cnpg", "destroy", snapshot.cluster.name, name)
