"""What every kind of step has to say about itself."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Protocol

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Step


class Progress(Enum):
    UNSEEN = auto()  # claimed, with no sign that it was taken
    UNDER_WAY = auto()
    TAKEN_BACK = auto()
    DONE = auto()


class StepKind(Protocol):
    SCOPE: Scope  # the opt-in that it takes

    def witness(self, snapshot: Snapshot, step: Step) -> str:
        """A value that changes when the step is taken, by whoever takes it."""

    def progress(self, snapshot: Snapshot, claimed: Claimed) -> Progress:
        """Once the witness has changed."""

    def after(self, snapshot: Snapshot, step: Step) -> Snapshot:
        """The state that it leaves if it goes well, against which later steps are judged."""

    def repeats(self, step: Step, taken: Sequence[Step]) -> str | None:
        """Why one repair may not take it after those."""

    def describe(self, step: Step) -> str: ...
