"""The risks of a volume that fills: a slot, a backlog of WAL, or the data itself."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.waits import is_out_of_space, wal_storage
from cnpg_unstick.diagnosis import space
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.progress import last_progress
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.cluster import Storage
from cnpg_unstick.model.commands import IN_GIT_TOO, drop_slot, look, pvc_sizes
from cnpg_unstick.model.finding import AtOnce, Finding, FirstSeen, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_size
from cnpg_unstick.model.usage import Slot
from cnpg_unstick.model.verdict import Confidence, Reason, Ref

_MOST_SLOTS = 3


def metrics_at_rest(snapshot: Snapshot) -> list[Subject]:
    """Not at every moment of a rollout: each reading has every instance run its queries."""
    has_lasted = snapshot.now - last_progress(snapshot) >= snapshot.policy.stall_after
    is_due = snapshot.all_up or has_lasted or any(is_out_of_space(snapshot, i) for i in snapshot.instances)
    return [Subject.METRICS] if is_due and any(i.up and i.status for i in snapshot.instances) else []


def size_field(storage: Storage) -> str:
    return f"spec.{'walStorage' if storage.role == 'PG_WAL' else 'storage'}.size"


def _standby_of(snapshot: Snapshot, slot: Slot) -> str | None:
    """The operator names each standby's slot after it, behind a prefix that the spec may change."""
    names = () if slot.is_logical else snapshot.cluster.instance_names
    return next(
        (name for name in names if slot.name.endswith(name.replace("-", "_").replace(".", "_"))), None
    )


def describe(slot: Slot, pod: Instance) -> str:
    return (
        f"The {'logical' if slot.is_logical else 'physical'} slot {slot.name} holds {format_size(slot.held)} of WAL "
        f"on {pod.name}, and {'its reader is behind' if slot.is_active else 'nothing reads it'}."
    )


def release(snapshot: Snapshot, slot: Slot, pod: Instance) -> Advice:
    if standby := _standby_of(snapshot, slot):
        return advise(f"Do not drop {slot.name}: {standby} needs that WAL. Have {standby} catch up.")
    if slot.is_active:
        return advise(f"Have the reader of {slot.name} catch up, or bound it with max_slot_wal_keep_size.")
    return offer(
        f"Start whatever reads {slot.name} again. Or confirm that nothing will, and drop it: its reader would have "
        "to start afresh. The next checkpoint frees the WAL.",
        drop_slot(pod.name, slot.name),
    )


@detector(reads=(Subject.PVCS,), also_reads=metrics_at_rest, when_quiet=True)
def slots(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in snapshot.instances:
        if found := space.hoarding_slots(snapshot, pod)[:_MOST_SLOTS]:
            size = space.size_of(snapshot, pod.name, wal_storage(snapshot))
            may_pass = all(_standby_of(snapshot, slot) for slot in found)  # as while a standby joins
            yield Finding(
                reason=Reason.SLOT_HOLDS_WAL if space.tells_its_slots(pod) else Reason.STANDBY_SLOT_HOLDS_WAL,
                subject=pod_ref(pod.name),
                confidence=Confidence.PROVEN,
                onset=FirstSeen() if may_pass else AtOnce(),
                message=f"WAL piles up on {pod.name} for slot {listed(sorted(slot.name for slot in found))}. Once the "
                "volume is full, PostgreSQL stops, and so does the operator.",
                evidence=(
                    *(describe(slot, pod) for slot in found),
                    *([f"Its volume has {format_size(size)} in all."] if size else []),
                ),
                advice=tuple(line for slot in found for line in release(snapshot, slot, pod)),
            )


@detector(reads=(Subject.PVCS,), when_quiet=True)
def backlog(snapshot: Snapshot) -> Iterator[Finding]:
    primary = snapshot.cluster.current_primary
    if waiting := space.backlog(snapshot):
        yield Finding(
            reason=Reason.ARCHIVE_BACKLOG,
            subject=pod_ref(primary),
            confidence=Confidence.PROVEN,
            onset=FirstSeen(),  # a bulk load leaves one for a while
            message=f"WAL that waits for the archiver is filling the volume of {primary}.",
            evidence=(f"{format_size(waiting)} wait.",),
            advice=advise(
                "Never delete WAL files by hand. Mend the archiver or speed it up, and until then make room.",
                look("logs", primary, "--all-containers"),
            ),
        )


@detector(reads=(Subject.PVCS,), also_reads=metrics_at_rest, when_quiet=True)
def nearly_full(snapshot: Snapshot) -> Iterator[Finding]:
    """All instances hold the same data, so there is one finding for each kind of volume."""
    found = space.nearly_full(snapshot)
    for storage in dict.fromkeys(fill.storage for fill in found):
        fills = [fill for fill in found if fill.storage == storage]
        pvcs = [fill.instance + storage.suffix for fill in fills]
        yield Finding(
            reason=Reason.VOLUME_NEARLY_FULL,
            subject=Ref("PersistentVolumeClaim", pvcs[0]),
            confidence=Confidence.PROVEN,
            onset=AtOnce(),
            message=f"There is little room left in PVC {listed(pvcs)}.",
            evidence=tuple(map(str, fills)),
            advice=advise(
                f"Raise {size_field(storage)} now: the operator grows no PVC once PostgreSQL has stopped. "
                f"{IN_GIT_TOO} See the present sizes.",
                pvc_sizes(snapshot.cluster),
            ),
        )
