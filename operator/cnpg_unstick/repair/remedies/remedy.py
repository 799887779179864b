"""What is particular to one repair. The guards follow from its steps, so it cannot skip any."""

from abc import ABC, abstractmethod

from cnpg_unstick.diagnosis.diagnose import Diagnosis
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.policy import Method
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Action, Reason, State, Step
from cnpg_unstick.repair.guards.context import Answer, GuardContext
from cnpg_unstick.repair.plan import NoPlan, Plan

_OPERATOR_HAS_MOVED_ON = (Reason.SUPERVISED_SWITCHOVER, Reason.ROLLOUT_DELAYED, Reason.HIBERNATED)


class Remedy(ABC):
    needs: tuple[Subject, ...] = ()  # for its warnings, whether or not it may run

    @abstractmethod
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan: ...

    def is_due(self, finding: Finding, diagnosis: Diagnosis, *, in_mid_repair: bool) -> bool:
        return finding in diagnosis.lasting

    def gate_shut(self, s: GuardContext) -> Answer:
        """Whether this cause holds the operator up right now, beyond what every repair asks."""
        return None

    def warnings(self, snapshot: Snapshot) -> tuple[str, ...]:
        """What goes wrong for as long as the repair is put off."""
        return ()

    def may_return(self, snapshot: Snapshot) -> bool:
        """Whether the cause is still there, though nothing is found at this moment."""
        return False

    def shows_a_failure(self, snapshot: Snapshot) -> bool:
        """Whether a plan that is made now can show that an earlier step has not worked."""
        return True

    def is_over(self, record: Record, diagnosis: Diagnosis) -> bool:
        return diagnosis.verdict.state is State.HEALTHY or diagnosis.verdict.reason in _OPERATOR_HAS_MOVED_ON


def removal(snapshot: Snapshot, pod: str) -> Step:
    return Step(Action.EVICT if snapshot.policy.method is Method.EVICT else Action.RESTART, pod)
