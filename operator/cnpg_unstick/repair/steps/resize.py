"""Raises the request of the PVC that holds an instance's WAL to the size in the spec."""

from collections.abc import Sequence

from cnpg_unstick.cnpg.waits import wal_pvc, wal_pvc_to_grow
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.steps.kind import Progress

SCOPE = Scope.RESIZE


def witness(snapshot: Snapshot, step: Step) -> str:
    pvc = wal_pvc(snapshot, step.pod)
    return (pvc and pvc.request) or ""


def progress(snapshot: Snapshot, claimed: Claimed) -> Progress:
    """If the owner has raised the size again, the next step follows at once."""
    pod = snapshot.instance(claimed.step.pod)
    is_done = (pod and pod.up) or wal_pvc_to_grow(snapshot, claimed.step.pod)
    return Progress.DONE if is_done else Progress.UNDER_WAY


def repeats(step: Step, taken: Sequence[Step]) -> str | None:
    """Only the owner can make it due again, by raising the size."""
    return None


def describe(step: Step) -> str:
    return f"Growing the PVC of {step.pod} to the size in the spec, and waiting until PostgreSQL runs there."
