"""Deletes the pod of a primary in which PostgreSQL does not run, for the operator to make afresh."""

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.steps import remove_standby
from cnpg_unstick.repair.steps.fresh_pod import fresh_pod
from cnpg_unstick.repair.steps.kind import Progress

SCOPE = Scope.OUTAGE

witness, repeats = remove_standby.witness, remove_standby.repeats


def progress(snapshot: Snapshot, claimed: Claimed) -> Progress:
    primary = snapshot.primary
    is_back = primary is not None and primary.up and primary.role == "primary"
    return Progress.DONE if is_back else Progress.UNDER_WAY


def after(snapshot: Snapshot, step: Step) -> Snapshot:
    return snapshot.with_instances(fresh_pod(snapshot, snapshot.cluster.current_primary))


def describe(step: Step) -> str:
    return f"Deleting {step.pod}, where PostgreSQL does not run, and waiting until a primary is ready."
