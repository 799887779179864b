"""Who would take the steps."""

from dataclasses import dataclass
from datetime import timedelta

from cnpg_unstick.model.policy import Scope

DEFAULT_MAX_REPAIRS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Actor:
    identity: str | None = None  # None: an onlooker, who only reports
    consent: Scope | None = None  # given at a terminal, in place of the `repair` annotation
    approved: frozenset[str] | None = None  # the pods that the plan shown there would remove
    max_repairs: int = DEFAULT_MAX_REPAIRS
    step_timeout: timedelta = timedelta(minutes=10)  # beyond smartShutdownTimeout
    thorough: bool = False  # it shows all that is known, so it asks every guard, allowed or not


ONLOOKER = Actor()
