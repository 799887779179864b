"""What the controller has already said of a Cluster. Unlike its memory, that outlives a restart."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from cnpg_unstick.diagnosis.detector import Needs
from cnpg_unstick.model.cluster import Condition
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason, Ref

_ONE = r"(\w+)(?: \((\w+) ([^\s()]+)\))?"
_RISK, _HEADING = re.compile(_ONE), re.compile(f"Risks: ({_ONE}(?:, {_ONE})*)")


@dataclass(frozen=True, slots=True)
class Risk:
    reason: str  # perhaps one of a later release
    subject: Ref | None = None

    def __str__(self) -> str:
        return f"{self.reason} ({self.subject.kind} {self.subject.name})" if self.subject else self.reason


def heading(risks: Iterable[Risk]) -> str:
    """The first sentence of the AtRisk condition, from which `risks_in` reads them back."""
    return f"Risks: {', '.join(map(str, risks))}."


def risks_in(at_risk: Condition | None) -> tuple[Risk, ...]:
    if at_risk is None or at_risk.status != "True":
        return ()
    if not (found := _HEADING.match(at_risk.message)):  # a bundle does not keep the message
        return (Risk(at_risk.reason),)
    return tuple(
        Risk(reason, Ref(kind, name) if kind else None) for reason, kind, name in _RISK.findall(found[1])
    )


def reported_since(snapshot: Snapshot, *reasons: Reason) -> datetime | None:
    """Since when one of its conditions has been True, if that is for one of these reasons."""
    stalled, at_risk = map(snapshot.cluster.conditions.get, (f"{PREFIX}Stalled", f"{PREFIX}AtRisk"))
    if stalled and stalled.status == "True" and stalled.reason in reasons:
        return stalled.changed_at
    return at_risk.changed_at if at_risk and any(r.reason in reasons for r in risks_in(at_risk)) else None


def log_while_reported(*reasons: Reason) -> Needs:
    """For what only a log shows: nothing else would show that it is over."""
    return lambda snapshot: [Subject.INSTANCE_LOGS] if reported_since(snapshot, *reasons) else []
