"""Deletes a join Job, which lets the operator get as far as making the primary's pod."""

from collections.abc import Sequence
from dataclasses import replace

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.steps import delete_primary

SCOPE = Scope.OUTAGE

progress = delete_primary.progress


def witness(snapshot: Snapshot, step: Step) -> str:
    return next((job.uid for job in snapshot.jobs or () if job.name == step.pod and not job.deleting), "")


def without_job(snapshot: Snapshot, step: Step) -> Snapshot:
    return replace(
        snapshot, jobs=snapshot.jobs and tuple(job for job in snapshot.jobs if job.name != step.pod)
    )


def after(snapshot: Snapshot, step: Step) -> Snapshot:
    return delete_primary.after(without_job(snapshot, step), step)


def repeats(step: Step, taken: Sequence[Step]) -> str | None:
    is_again = any(earlier.action is step.action for earlier in taken)
    return "A Job has been deleted once, and another would have to be." if is_again else None


def describe(step: Step) -> str:
    return f"Deleting Job {step.pod}, and waiting until a primary is ready."
