"""The repair record: all that one actor leaves for the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from cnpg_unstick.model.step import Step
from cnpg_unstick.model.timings import TIMINGS, Timings
from cnpg_unstick.model.verdict import Reason


class Stage(StrEnum):
    ACTIVE = "active"
    WAITING = "waiting"  # for a guard or the owner
    FAILED = "failed"
    SUCCEEDED = "succeeded"
    CLOSED = "closed"  # retried, superseded, or ended by other means


HOLDS_A_SLOT = (Stage.ACTIVE, Stage.FAILED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Claimed:
    """A step that was claimed, and may have been taken."""

    step: Step
    witness: str  # what taking it changes: the pod's UID, or the time the target primary was last set
    generation: int
    at: datetime
    progress_at: datetime | None = None
    done_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    cluster_uid: str
    operator_hash: str
    reason: Reason
    began_at: datetime
    original_pods: Mapping[str, str] = field(default_factory=dict)  # name to UID
    stage: Stage = Stage.ACTIVE
    steps: tuple[Claimed, ...] = ()
    remaining: tuple[Step, ...] = ()
    withdrawals: int = 0  # claims taken back since a step last took effect
    failure: str | None = None
    retry: str | None = None  # the `retry` annotation when it failed
    inherited_retry: str | None = None  # and the Namespace's, which that may have hidden

    holder: str | None = None
    renewed_at: datetime | None = None
    resource_version: str | None = None

    @property
    def is_open(self) -> bool:
        return self.stage not in (Stage.SUCCEEDED, Stage.CLOSED)

    @property
    def in_flight(self) -> Claimed | None:
        return self.steps[-1] if self.steps and self.steps[-1].done_at is None else None

    def holder_at(self, now: datetime, timings: Timings = TIMINGS) -> str | None:
        return self.holder if self.renewed_at and now < self.renewed_at + timings.claim_lifetime else None
