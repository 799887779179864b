"""The check `storage`: no slot or backlog is eating a volume, and the data fits."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from cnpg_unstick.cnpg.waits import is_out_of_space, wal_storage
from cnpg_unstick.model.check import Check, failed, passed, unknown
from cnpg_unstick.model.cluster import Storage
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_size, parse_quantity
from cnpg_unstick.model.usage import Slot, Usage

_SEGMENT = 16 * 2**20
# Shares of a volume.
_NEARLY_FULL = 0.85  # a file system keeps some for itself
_NOT_ENFORCED = 1.1  # as on a hostPath, or with compression
_IDLE_SLOT, _BUSY_SLOT, _BACKLOG = 0.1, 0.5, 0.1
_LEAST_IDLE, _MOST_IDLE = 4 * _SEGMENT, 10 * 2**30
_LEAST_BACKLOG = 10 * _SEGMENT


@dataclass(frozen=True, slots=True)
class Fill:
    """Of one volume."""

    instance: str
    storage: Storage
    size: int
    data: int
    wal: int

    @property
    def share(self) -> float:
        return (self.data + self.wal) / self.size

    def __str__(self) -> str:
        parts = (f"{format_size(n)} of {what}" for n, what in ((self.data, "data"), (self.wal, "WAL")) if n)
        return f"PVC {self.instance}{self.storage.suffix} holds {listed(parts)} in {format_size(self.size)}."


def size_of(snapshot: Snapshot, instance: str, storage: Storage) -> int | None:
    """A PVC may be larger than the spec asks for, or not have grown yet."""
    capacities = (pvc.capacity for pvc in snapshot.pvcs_of(instance) if pvc.name == instance + storage.suffix)
    with suppress(ValueError):
        return max(int(parse_quantity(next(capacities, None) or storage.size or "")), 0) or None
    return None


def tenths_written(snapshot: Snapshot) -> int | None:
    """All WAL so far, in tenths of the data's volume. Data seldom grows by more than the WAL that it takes."""
    primary = snapshot.primary
    if primary is None or primary.status is None or primary.status.lsn is None:
        return None
    size = size_of(snapshot, primary.name, snapshot.cluster.storage[0])
    return 10 * primary.status.lsn // size if size else None


def usage_of(snapshot: Snapshot, instance: str) -> Usage | None:
    return next((usage for usage in snapshot.usage or () if usage.instance == instance), None)


def tells_its_slots(pod: Instance | None) -> bool:
    """Only a primary has them in /pg/status."""
    return bool(pod and pod.status and pod.status.is_primary)


def _slots_on(snapshot: Snapshot, pod: Instance | None) -> tuple[Slot, ...]:
    if pod and pod.status and tells_its_slots(pod):
        return pod.status.slots
    usage = usage_of(snapshot, pod.name) if pod else None
    return usage.slots if usage else ()


def hoarding_slots(snapshot: Snapshot, pod: Instance) -> list[Slot]:
    """The worst first. A standby has copies of the primary's slots, which go when those do."""
    size = size_of(snapshot, pod.name, wal_storage(snapshot))
    own = (
        slot
        for slot in _slots_on(snapshot, pod)
        if pod is snapshot.primary or not _may_be_a_copy(snapshot, slot)
    )
    return sorted((slot for slot in own if _hoards(slot, size)), key=lambda slot: -slot.held)


def _may_be_a_copy(snapshot: Snapshot, slot: Slot) -> bool:
    """A logical slot that is far behind its namesake was left behind, and its reader has made a new one."""
    primary = snapshot.primary
    if primary is None or not (tells_its_slots(primary) or usage_of(snapshot, primary.name)):
        return True
    originals = (each for each in _slots_on(snapshot, primary) if each.name == slot.name)
    return any(not slot.is_logical or slot.held <= 2 * each.held for each in originals)


def _hoards(slot: Slot, size: int | None) -> bool:
    if size is None:
        return not slot.is_active and slot.held >= _MOST_IDLE
    if slot.may_grow_by is not None and slot.held + slot.may_grow_by < size * _BUSY_SLOT:
        return False
    least = size * _BUSY_SLOT if slot.is_active else min(size * _IDLE_SLOT, _MOST_IDLE)
    return slot.held >= max(least, _LEAST_IDLE)


def backlog(snapshot: Snapshot) -> int | None:
    """Bytes of WAL that wait for the archiver, if they are a good part of the primary's volume."""
    primary = snapshot.primary
    if primary is None or primary.status is None:
        return None
    size, waiting = (
        size_of(snapshot, primary.name, wal_storage(snapshot)),
        primary.status.waiting_wal_files * _SEGMENT,
    )
    return waiting if size and waiting > max(size * _BACKLOG, _LEAST_BACKLOG) else None


def fills_of(snapshot: Snapshot, instance: str) -> Iterator[Fill]:
    """What is absent counts as nothing, so each is the least that its volume holds."""
    usage, wal, storages = usage_of(snapshot, instance), wal_storage(snapshot), snapshot.cluster.storage
    if usage is None:
        return
    # The size of a database does not say which tablespace has it.
    data = 0 if _has_tablespaces(snapshot) else usage.data or 0
    for storage in dict.fromkeys((storages[0], wal)):
        if size := size_of(snapshot, instance, storage):
            yield Fill(
                instance, storage, size, data * (storage is storages[0]), (usage.wal or 0) * (storage is wal)
            )


def _has_tablespaces(snapshot: Snapshot) -> bool:
    return any(storage.role == "PG_TABLESPACE" for storage in snapshot.cluster.storage)


def nearly_full(snapshot: Snapshot) -> list[Fill]:
    fills = (fill for pod in snapshot.instances for fill in fills_of(snapshot, pod.name))
    return [fill for fill in fills if _NEARLY_FULL <= fill.share < _NOT_ENFORCED]


def has_room(snapshot: Snapshot) -> Check:
    if full := [pod.name for pod in snapshot.instances if is_out_of_space(snapshot, pod)]:
        return failed(f"There is no room for WAL on {listed(full)}.", *full)
    for pod in snapshot.instances:
        for slot in hoarding_slots(snapshot, pod):
            return failed(f"Slot {slot.name} holds {format_size(slot.held)} of WAL on {pod.name}.", pod.name)
    if waiting := backlog(snapshot):
        return failed(
            f"{format_size(waiting)} of WAL wait for the archiver.", snapshot.cluster.current_primary
        )
    if fills := nearly_full(snapshot):
        return failed(str(fills[0]), *dict.fromkeys(fill.instance for fill in fills))
    if not snapshot.instances:
        return unknown("No instance runs that could say how full its volumes are.")
    if why := next(filter(None, (_why_unmeasured(snapshot, pod) for pod in snapshot.instances)), None):
        return unknown(why)
    fullest = max(fill.share for pod in snapshot.instances for fill in fills_of(snapshot, pod.name))
    return passed(f"No slot or backlog piles up WAL, and the fullest volume is at {fullest:.0%}.")


def _why_unmeasured(snapshot: Snapshot, pod: Instance) -> str | None:
    usage, unsure = usage_of(snapshot, pod.name), "How full the volumes are is unknown."
    if usage is None:
        if Subject.METRICS in snapshot.gaps:
            return f"{unsure} {snapshot.why_unknown(Subject.METRICS)}"
        if snapshot.usage is None:
            return "Sizes are in the instances' metrics, which were not read."
        return f"{unsure} {pod.name} does not answer."
    if usage.wal is None or usage.data is None:
        return f"{unsure} The metrics of {pod.name} lack a size, as when the default queries are turned off."
    if _has_tablespaces(snapshot):
        return f"{unsure} The metrics do not say which tablespace holds the data."
    if not all(size_of(snapshot, pod.name, each) for each in snapshot.cluster.storage):
        return f"{unsure} Neither the spec nor the PVCs of {pod.name} give a size."
    if over := next((fill for fill in fills_of(snapshot, pod.name) if fill.share >= _NOT_ENFORCED), None):
        return f"{unsure} {over} So its storage does not keep to that size."
    return None
