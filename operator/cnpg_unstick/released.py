"""Released classes and functions whose shape has changed, in terms of today's. Only aliases.py leads here."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from cnpg_unstick.diagnosis.table import DETECTORS
from cnpg_unstick.execution.evaluate import Evaluator
from cnpg_unstick.model import finding
from cnpg_unstick.model.needs import Afresh
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Confidence, Difference, Reason, State

FINDERS = tuple(detector.detect for detector in DETECTORS)


class Finding(finding.Finding):
    __slots__ = ()

    def __init__(
        self,
        *,
        reason: Reason,
        message: str,
        next_step: str,
        evidence: tuple[str, ...] = (),
        confidence: Confidence = Confidence.PROVEN,
        state: State = State.STALLED,
        pods: tuple[str, ...] = (),
        diff: tuple[Difference, ...] = (),
        at_once: bool = False,
        began: datetime | None = None,
        own_clock: bool = False,
        meanwhile: State = State.PROGRESSING,
        **added: Any,
    ) -> None:
        waits = finding.Since(began) if own_clock and began else finding.SinceLastProgress(began)
        super().__init__(
            reason=reason,
            message=message,
            next_step=next_step,
            evidence=evidence,
            confidence=confidence,
            state=state,
            pods=pods,
            diff=diff,
            meanwhile=meanwhile,
            **{"onset": finding.AtOnce(began) if at_once else waits, **added},
        )


class Examination(Evaluator):
    async def add(self, *subjects: Subject) -> None:
        await self.read(subjects)

    async def find_cause(self, *, thorough: bool = False) -> None:
        actor, self.actor = self.actor, replace(self.actor, thorough=thorough)
        self.reconsider()
        await self.evaluate()
        self.actor = actor
        self.reconsider()

    async def ask_permission(self) -> None:
        await self.read([Afresh(Subject.OWN_NAMESPACE), Afresh(Subject.FLEET)])

    async def ask_safety(self) -> None:
        await self.find_cause(thorough=True)

    async def name_suspects_of_any_refusal(self) -> None:
        await self.read([Subject.WEBHOOKS] * any(a.accepted is False for a in self.bundle.admission.values()))
