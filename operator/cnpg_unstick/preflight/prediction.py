"""What preflight concludes. The values of the enumerations are public."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cnpg_unstick.cnpg.releases import RELEASES, Gate, Version
from cnpg_unstick.model.advice import Vetted
from cnpg_unstick.model.verdict import Difference, Objection, Reason, Verdict


class Outlook(StrEnum):
    WILL_STALL = "WillStall"
    UNKNOWN = "Unknown"
    SAFE = "Safe"


class Disruption(StrEnum):
    """What becomes of the primary, if the rollout gets that far."""

    NONE = "none"
    SWITCHOVER = "switchover"
    RESTART = "restart"


_PAST_ANY_SPLIT = frozenset(version for version, release in RELEASES.items() if release.gate is Gate.BYPASS)


@dataclass(frozen=True, slots=True)
class Prediction:
    namespace: str
    name: str
    outlook: Outlook
    message: str
    reason: Reason | None = None
    managers: tuple[Version, ...] = ()
    diff: tuple[Difference, ...] = ()
    ways_round: tuple[Vetted | str, ...] = ()
    repair_blocked_by: tuple[Objection, ...] = ()
    notes: tuple[Vetted | str, ...] = ()
    safe_versions: frozenset[Version] = _PAST_ANY_SPLIT  # under which its pods cannot split
    disruption: Disruption | None = None  # None: the Cluster could not be read
    advice: Vetted = field(default_factory=Vetted)  # what makes it ready
    unchecked: tuple[str, ...] = ()  # by the names of the checks

    @property
    def rank(self) -> tuple[int, str, str]:
        """The worst sorts first."""
        return list(Outlook).index(self.outlook), self.namespace, self.name


def unforeseeable(verdict: Verdict, why: str) -> Prediction:
    return Prediction(verdict.namespace, verdict.name, Outlook.UNKNOWN, why)


def safe(verdict: Verdict, why: str, **details: Any) -> Prediction:
    return Prediction(verdict.namespace, verdict.name, Outlook.SAFE, why, **details)
