"""The fewest steps that get the operator moving again."""

from dataclasses import dataclass, replace

from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.steps.table import after


@dataclass(frozen=True, slots=True)
class Plan:
    reason: Reason
    steps: tuple[Step, ...]
    states: tuple[Snapshot, ...]  # before each step, and after the last

    def then(self, step: Step) -> "Plan":
        return replace(self, steps=(*self.steps, step), states=(*self.states, after(step, self.outcome)))

    @property
    def outcome(self) -> Snapshot:
        return self.states[-1]


@dataclass(frozen=True, slots=True)
class NoPlan:
    why: str
