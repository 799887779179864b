"""Marks a standby unrecoverable. The operator then deletes its pod and volumes, and clones a new one."""

from collections.abc import Sequence

from cnpg_unstick.cnpg.unrecoverable import NOTE, is_marked
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.steps.kind import Progress

SCOPE = Scope.REBUILD


def witness(snapshot: Snapshot, step: Step) -> str:
    """Our note stays when a mark is taken back, so that the step is not mistaken for one that was never sent."""
    pod = snapshot.instance(step.pod)
    return f"{pod.uid} {pod.annotations.get(NOTE, '')}" if pod and not pod.terminating else ""


def clones(snapshot: Snapshot) -> list[Instance]:
    """By their UIDs, since a clone has the old name only from 1.30."""
    originals = snapshot.record.original_pods.values() if snapshot.record else ()
    return [pod for pod in snapshot.standbys if pod.uid not in originals]


def progress(snapshot: Snapshot, claimed: Claimed) -> Progress:
    old = snapshot.instance(claimed.step.pod)
    if old and old.uid == claimed.witness.partition(" ")[0]:
        return Progress.UNDER_WAY if old.terminating or is_marked(old) else Progress.TAKEN_BACK
    is_done = snapshot.all_up and all(map(snapshot.streams, clones(snapshot)))
    return Progress.DONE if is_done else Progress.UNDER_WAY


def repeats(step: Step, taken: Sequence[Step]) -> str | None:
    return f"{step.pod} has been rebuilt once, and would have to be rebuilt again." if step in taken else None


def describe(step: Step) -> str:
    return f"Discarding {step.pod} and its volumes, and waiting until a new standby streams."
