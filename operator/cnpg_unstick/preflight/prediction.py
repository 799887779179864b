"""What preflight concludes. The values of the enumerations are public."""

from dataclasses import dataclass, field
from enum import StrEnum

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


@dataclass(frozen=True, slots=True, kw_only=True)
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
    safe_versions: frozenset[Version] = frozenset()  # under which its pods cannot split
    disruption: Disruption | None = None  # None: the Cluster could not be read
    advice: Vetted = field(default_factory=Vetted)  # what makes it ready
    unchecked: tuple[str, ...] = ()  # by the names of the checks


def unforeseeable(verdict: Verdict, why: str) -> Prediction:
    return unread(verdict.namespace, verdict.name, why)


def unread(namespace: str, name: str, why: str) -> Prediction:
    past_any_split = frozenset(
        version for version, release in RELEASES.items() if release.gate is Gate.BYPASS
    )
    return Prediction(
        namespace=namespace,
        name=name,
        outlook=Outlook.UNKNOWN,
        message=why,
        safe_versions=past_any_split,
    )
