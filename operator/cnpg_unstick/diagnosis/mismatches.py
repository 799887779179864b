"""Where the spec says one thing and something else runs, stalled or not."""

from collections.abc import Iterator

from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import is_less


def spec_mismatches(snapshot: Snapshot) -> tuple[str, ...]:
    return (*_of_storage(snapshot), *_of_instances(snapshot))


def _of_storage(snapshot: Snapshot) -> Iterator[str]:
    for wanted in snapshot.cluster.storage:
        for pvc in (
            pvc for pvc in snapshot.pvcs or () if pvc.role == wanted.role and pvc.name.endswith(wanted.suffix)
        ):
            if wanted.storage_class and pvc.storage_class != wanted.storage_class:
                yield f"PVC {pvc.name} has storage class {pvc.storage_class}, not {wanted.storage_class}."
            if is_less(pvc.capacity, wanted.size):  # drivers round up, so a larger one is no mismatch
                yield f"PVC {pvc.name} holds {pvc.capacity}, not {wanted.size}."


def _of_instances(snapshot: Snapshot) -> Iterator[str]:
    image = snapshot.cluster.requested_image or snapshot.cluster.image
    for instance in snapshot.instances:
        if image and instance.image and instance.image != image:
            yield f"{instance.name} runs {instance.image}, not {image}."
        if instance.status and instance.status.pending_restart:
            yield f"{instance.name} has settings that await a restart."
