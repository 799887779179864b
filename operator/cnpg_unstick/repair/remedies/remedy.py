"""What is particular to one repair. The guards follow from its steps, so it cannot skip any."""

from abc import ABC, abstractmethod

from cnpg_unstick.diagnosis.causes import Trait, has_trait
from cnpg_unstick.diagnosis.diagnose import Diagnosis
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.policy import Method
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import State
from cnpg_unstick.repair.guards.context import Answer, GuardContext, Refuse
from cnpg_unstick.repair.handback import PrimaryUpdate, primary_update, standbys_to_roll
from cnpg_unstick.repair.plan import NoPlan, Plan


class Remedy(ABC):
    keeps_advice = False  # the finding's own commands do the same by hand, and say what has to follow

    @abstractmethod
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan: ...

    def is_due(self, finding: Finding, diagnosis: Diagnosis, *, in_mid_repair: bool) -> bool:
        return finding in diagnosis.lasting

    def gate_shut(self, s: GuardContext) -> Answer:
        """Whether this cause holds the operator up right now, beyond what every repair asks."""
        return None

    def may_return(self, snapshot: Snapshot) -> bool:
        """Whether the cause is still there, though nothing is found at this moment."""
        return False

    def shows_a_failure(self, snapshot: Snapshot) -> bool:
        """Whether a plan that is made now can show that an earlier step has not worked."""
        return True

    def is_over(self, record: Record, diagnosis: Diagnosis) -> bool:
        return diagnosis.headline.state is State.HEALTHY or has_trait(
            diagnosis.headline.reason, Trait.ENDS_REPAIR
        )


def removal(snapshot: Snapshot, pod: str) -> Step:
    return Step(Action.EVICT if snapshot.policy.method is Method.EVICT else Action.RESTART, pod)


def has_pods_to_roll(snapshot: Snapshot) -> Answer:
    """For a cause that leaves every pod ready, and so does not hold the operator up."""
    is_idle = primary_update(snapshot) in (PrimaryUpdate.NONE, PrimaryUpdate.AWAIT_OWNER)
    if standbys_to_roll(snapshot) or not is_idle:
        return Refuse("The operator has pods to roll, and could take one down at any moment. Wait for it.")
    return None
