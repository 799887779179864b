"""From a Step to its kind."""

from collections.abc import Sequence
from typing import assert_never

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import DeleteJob, DeletePrimary, Reason, RemoveStandby, Step, SwitchOver
from cnpg_unstick.repair.steps import delete_job, delete_primary, remove_standby, switch_over
from cnpg_unstick.repair.steps.kind import Progress, StepKind


def kind_of(step: Step) -> StepKind:
    match step.operation:
        case RemoveStandby():
            return remove_standby
        case SwitchOver():
            return switch_over
        case DeletePrimary():
            return delete_primary
        case DeleteJob():
            return delete_job
        case other:
            assert_never(other)


def scope_of(step: Step, reason: Reason | None) -> Scope:
    """The opt-in that it takes, in a repair of that cause."""
    is_awaited = step.moves_primary and reason is Reason.SUPERVISED_SWITCHOVER
    return Scope.SUPERVISED if is_awaited else kind_of(step).SCOPE


def scopes_of(steps: Sequence[Step], reason: Reason | None) -> frozenset[Scope]:
    return frozenset(scope_of(step, reason) for step in steps)


def pod_to_return(step: Step, snapshot: Snapshot) -> str:
    """The one that the operator is to make once the step is taken."""
    return snapshot.cluster.current_primary if isinstance(step.operation, DeleteJob) else step.pod


def witness(snapshot: Snapshot, step: Step) -> str:
    return kind_of(step).witness(snapshot, step)


def progress_of(claimed: Claimed, snapshot: Snapshot) -> Progress:
    if witness(snapshot, claimed.step) == claimed.witness:
        return Progress.UNSEEN
    return kind_of(claimed.step).progress(snapshot, claimed)


def after(step: Step, snapshot: Snapshot) -> Snapshot:
    return kind_of(step).after(snapshot, step)


def describe_step(step: Step) -> str:
    return kind_of(step).describe(step)
