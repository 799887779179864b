"""Who would take the steps."""

from dataclasses import dataclass
from datetime import timedelta

from cnpg_unstick.model.policy import Policy, Scope

DEFAULT_MAX_REPAIRS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Actor:
    identity: str | None = None  # None: an onlooker, who only reports
    consent: Scope | None = None  # given at a terminal, in place of the `repair` annotation
    allow: frozenset[Scope] = frozenset()  # what that consent names besides
    approved: frozenset[str] | None = None  # the pods and Jobs that the plan shown there would remove
    max_repairs: int = DEFAULT_MAX_REPAIRS
    step_timeout: timedelta = timedelta(minutes=10)  # beyond smartShutdownTimeout
    lacks_right_to: frozenset[Scope] = frozenset()  # a controller may be installed without these
    thorough: bool = False  # it shows all that is known, so it asks every guard, allowed or not
    seeks_risks: bool = True  # a forecast reads nothing for their sake

    def granted(self, policy: Policy) -> frozenset[Scope]:
        return (self.allow | {self.consent}) if self.consent else policy.scopes


ONLOOKER = Actor()
EXPLAINER = Actor(thorough=True)
FORECASTER = Actor(thorough=True, seeks_risks=False)
