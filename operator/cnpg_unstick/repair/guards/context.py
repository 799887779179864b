"""What a guard is asked, and what it may answer."""

from dataclasses import dataclass

from cnpg_unstick.model.advice import Advice, offer
from cnpg_unstick.model.commands import restart
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.actor import Actor
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.steps.kind import StepKind
from cnpg_unstick.repair.steps.table import kind_of, scope_of


@dataclass(frozen=True, slots=True)
class Refuse:
    """Says why, and how to lift it. Holds no age or byte count, so it stays the same while the cause does."""

    message: str
    proven: bool = False  # the harm is certain, so no waiver is offered against it
    way_out: Advice = ()


@dataclass(frozen=True, slots=True)
class CannotTell:
    """Stops a step as surely as a refusal does."""

    message: str
    way_out: Advice = ()


Answer = Refuse | CannotTell | None

UNKNOWN_OPERATOR = CannotTell(
    "The operator's version is unknown, and so is whether it would go on by itself."
)


@dataclass(frozen=True, slots=True, kw_only=True)
class GuardContext:
    snapshot: Snapshot  # just before the step: read for the first, forecast for the others
    step: Step
    plan: Plan
    actor: Actor
    record: Record | None  # of the repair that the step belongs to, once that has begun
    needs_second_reading: bool = False

    @property
    def pod(self) -> Instance | None:
        return self.snapshot.instance(self.step.pod)

    @property
    def kind(self) -> StepKind:
        return kind_of(self.step)

    @property
    def scope(self) -> Scope:
        return scope_of(self.step, self.plan.reason)

    @property
    def removes_a_dead_standby(self) -> bool:
        """It serves no reads, confirms no commits and could not be promoted, so its removal takes nothing down."""
        pod, primary = self.pod, self.snapshot.primary
        if not (self.kind.removes_pod and pod and primary and primary.status) or pod is primary:
            return False
        return not (pod.ready or pod.postgres_answers or pod.name in primary.status.standbys)

    @property
    def relied_on(self) -> list[Instance]:
        """The instances that must be sound. Where the step takes nothing down, others may be down as well."""
        if self.kind.ends_outage or self.removes_a_dead_standby:
            return [i for i in self.others if i.ready or i.status or i is self.snapshot.primary]
        return self.others

    @property
    def others(self) -> list[Instance]:
        """Every instance but the one that is being removed."""
        return [i for i in self.snapshot.instances if not (self.kind.removes_pod and i.name == self.step.pod)]

    @property
    def other_standbys(self) -> list[Instance]:
        return [i for i in self.others if i.name != self.snapshot.cluster.current_primary]


def no_status(instance: Instance) -> CannotTell:
    return CannotTell(f"There is no /pg/status from {instance.name}: {instance.status_error or 'not read'}")


def unrest(snapshot: Snapshot, instance: Instance) -> Answer:
    status = instance.status
    if status is None:
        return no_status(instance)
    if status.restarting or status.rewinding or status.upgrading:
        return Refuse(f"{instance.name} is restarting or upgrading in place. Wait for it.")
    if status.is_primary and status.pending_decrease:
        return Refuse(
            "A limit was lowered, and the primary must restart first.",
            way_out=offer("If it does not restart by itself.", restart(snapshot.cluster, instance.name)),
        )
    return None
