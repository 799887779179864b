"""What every kind of step has to say about itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.verdict import GuardName


class Progress(Enum):
    UNSEEN = auto()  # claimed, with nothing to show that it was taken
    UNDER_WAY = auto()
    TAKEN_BACK = auto()
    DONE = auto()


class Repair(Protocol):
    """Of a step that a repair takes."""

    SCOPE: Scope  # the opt-in that it takes

    def witness(self, snapshot: Snapshot, step: Step) -> str:
        """A value that changes when the step is taken, by whoever takes it."""

    def progress(self, snapshot: Snapshot, claimed: Claimed) -> Progress:
        """Once the witness has changed."""

    def repeats(self, step: Step, taken: Sequence[Step]) -> str | None:
        """Why one repair may not take it after those."""

    def describe(self, step: Step) -> str: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class StepKind:
    guards: frozenset[GuardName]
    # The state that it leaves if it goes well, against which later steps are judged.
    after: Callable[[Snapshot, Step], Snapshot] = lambda snapshot, _: snapshot
    removes_pod: bool = False
    clones: bool = False  # another instance takes the place of its own, by a mark that can be taken back
    # For a standby, it ends when the primary goes down. Left open or failed, it would bar that repair.
    steps_aside: bool = False
    ends_outage: bool = False  # it is taken while the primary is down
    disturbs_nothing: bool = False  # no instance stops, so it relies on no standby
    shown_by: tuple[Subject, ...] = ()  # read while it is under way, besides the pods
    needs_owner: bool = False  # it rests on something that only the owner knows
    repair: Repair | None = None  # None: it is only ever advised
