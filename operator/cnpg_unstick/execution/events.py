"""The Events of a repair. Every actor names an occasion alike, so each is posted once."""

from dataclasses import dataclass

from cnpg_unstick.model.record import Record
from cnpg_unstick.model.text import one_line
from cnpg_unstick.model.verdict import Repairing, Verdict
from cnpg_unstick.repair.steps.table import repair_of


@dataclass(frozen=True, slots=True)
class PendingEvent:
    occasion: str
    reason: str
    message: str
    warning: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", one_line(self.message))


def repair_events(verdict: Verdict, record: Record | None) -> list[PendingEvent]:
    """The latest steps, and then the end of the repair or its stopping short."""
    failed = verdict.repairing is Repairing.FAILED
    if (
        record is None
        or not (record.steps or failed)
        or verdict.repairing in (None, Repairing.BLOCKED, Repairing.NO_SAFE_REPAIR)
    ):
        return []
    if not record.is_open and verdict.repairing is not Repairing.SUCCEEDED:
        return []
    began = record.began_at.timestamp()
    steps = [
        PendingEvent(
            f"{began} {number}",
            Repairing.during(claimed.step),
            repair_of(claimed.step).describe(claimed.step),
        )
        for number, claimed in enumerate(record.steps, 1)
    ]
    if verdict.repairing is not None and not verdict.repairing.under_way:
        steps.append(PendingEvent(f"{began} {len(steps)}", verdict.repairing, verdict.repair_message, failed))
    # The one before as well: whoever took that step may have died before it could post.
    return steps[-2:]
