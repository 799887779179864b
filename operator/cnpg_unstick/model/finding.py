"""One cause, as a detector sees it. Most are also a normal moment of a rollout, so each says when it began."""

from dataclasses import dataclass
from datetime import datetime

from cnpg_unstick.model.advice import Advice
from cnpg_unstick.model.verdict import Confidence, Difference, Reason, Ref, State


@dataclass(frozen=True, slots=True)
class AtOnce:
    """No rollout passes through it, so it need not last."""

    began: datetime | None = None


@dataclass(frozen=True, slots=True)
class Since:
    """It counts `stall-after` from then, whatever else goes on in the Cluster."""

    began: datetime


@dataclass(frozen=True, slots=True)
class SinceLastProgress:
    """Progress anywhere in the Cluster starts the wait again."""

    began: datetime | None = None


@dataclass(frozen=True, slots=True)
class FirstSeen:
    """No object says when it began, so it counts from the first reading that showed it, or any later progress."""

    not_before: datetime | None = None
    began: None = None


Onset = AtOnce | Since | SinceLastProgress | FirstSeen


def since_or_first_seen(began: datetime | None) -> Since | FirstSeen:
    return Since(began) if began else FirstSeen()


def pod_ref(name: str) -> Ref:
    return Ref("Pod", name)


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    reason: Reason
    subject: Ref
    confidence: Confidence
    onset: Onset
    message: str
    advice: Advice
    evidence: tuple[str, ...] = ()  # each says where it was seen
    explains: tuple[Ref, ...] = ()  # their own findings fold into this one
    is_inconclusive: bool = False  # it may be no stall at all, so the state is Unknown
    meanwhile: State = State.PROGRESSING  # until it has lasted
    interim: str = ""  # the message until then, where `message` would overstate it
    diff: tuple[Difference, ...] = ()
