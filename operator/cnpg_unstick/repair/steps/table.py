"""From a Step to its kind."""

from collections.abc import Sequence
from typing import assert_never

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import RemoveStandby, Step, SwitchOver
from cnpg_unstick.repair.steps import remove_standby, switch_over
from cnpg_unstick.repair.steps.kind import Progress, StepKind


def kind_of(step: Step) -> StepKind:
    match step.operation:
        case RemoveStandby():
            return remove_standby
        case SwitchOver():
            return switch_over
        case other:
            assert_never(other)


def scope_of(steps: Sequence[Step]) -> Scope:
    """The least opt-in that covers them all."""
    return next(scope for scope in Scope if all(scope.covers(kind_of(step).SCOPE) for step in steps))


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
