"""Every guard. One name serves the code, the conditions, the metrics, the `waive` annotation and the docs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import GuardName, Step
from cnpg_unstick.repair.guards import every_step, permission, removal, switchover
from cnpg_unstick.repair.guards.context import Answer, GuardContext


class Applies(Enum):
    ALWAYS = auto()
    TO_REMOVAL = auto()
    TO_SWITCHOVER = auto()

    def to(self, step: Step) -> bool:
        return {Applies.TO_REMOVAL: step.removes_pod, Applies.TO_SWITCHOVER: step.moves_primary}.get(
            self, True
        )


@dataclass(frozen=True, slots=True)
class Guard:
    name: str
    allows: Callable[[GuardContext], Answer]
    applies: Applies = Applies.ALWAYS
    waivable: bool = False
    only_warns_a_terminal: bool = False
    judges_handback: bool = False  # also the switchover that the operator will make afterwards
    needs: tuple[Subject, ...] = ()  # read afresh, once the owner allows the step
    also_needs: Callable[[GuardContext], Iterable[Need]] = lambda _: ()  # where that depends on the Cluster
    passes_by_itself: bool = False  # its refusal is no news to the owner


# These gate one step: a refusal of a later step does not stop the earlier ones.
PERMISSION = (
    Guard(GuardName.OPTED_IN, permission.opted_in),
    Guard(GuardName.NOT_PAUSED, permission.not_paused, needs=(Subject.OWN_NAMESPACE,)),
    Guard(GuardName.IN_WINDOW, permission.in_window, only_warns_a_terminal=True),
    Guard(
        GuardName.FLEET_BUDGET,
        permission.fleet_budget,
        only_warns_a_terminal=True,
        needs=(Subject.FLEET,),
        passes_by_itself=True,
    ),
    Guard(GuardName.NOT_FAILED, permission.not_failed),
    Guard(GuardName.UNSUPERVISED, permission.unsupervised, Applies.TO_SWITCHOVER),
)

# These must hold for every step before the first is taken.
SAFETY = (
    Guard(GuardName.GATE_SHUT, every_step.gate_shut, passes_by_itself=True),
    Guard(GuardName.OPERATOR_RUNNING, every_step.operator_running, needs=(Subject.OPERATOR,)),
    Guard(
        GuardName.OPERATOR_WOULD_RECREATE,
        every_step.operator_would_recreate,
        needs=(Subject.PVCS, Subject.OBJECT_STORES),
        also_needs=every_step.log_for_hooks,
    ),
    Guard(GuardName.OTHERS_READY, every_step.others_ready),
    Guard(GuardName.PRIMARY_STABLE, every_step.primary_stable),
    Guard(GuardName.STANDBYS_CAUGHT_UP, every_step.standbys_caught_up, judges_handback=True),
    Guard(
        GuardName.NO_BACKUP_RUNNING,
        every_step.no_backup_running,
        needs=(Subject.BACKUPS,),
        waivable=True,
        judges_handback=True,
    ),
    Guard(GuardName.OLD_PODS_UNWANTED, every_step.old_pods_unwanted),
    Guard(GuardName.HANDBACK_SAFE, every_step.handback_safe, waivable=True),
    Guard(GuardName.SPEC_UNDERSTOOD, every_step.spec_understood, waivable=True),
    Guard(GuardName.STEP_ACCEPTED, every_step.step_accepted),
    Guard(GuardName.NOT_PRIMARY, removal.not_primary, Applies.TO_REMOVAL),
    Guard(
        GuardName.REPLACEMENT_ADMITTED,
        removal.replacement_admitted,
        Applies.TO_REMOVAL,
        waivable=True,
        also_needs=removal.dry_run_and_suspects,
    ),
    Guard(
        GuardName.REPLACEMENT_CAN_START,
        removal.replacement_can_start,
        Applies.TO_REMOVAL,
        waivable=True,
        needs=(Subject.NODES, Subject.PVCS),
        also_needs=removal.other_nodes,
    ),
    Guard(GuardName.COMMITS_CONTINUE, removal.commits_continue, Applies.TO_REMOVAL, waivable=True),
    Guard(GuardName.VOLUMES_SAFE, removal.volumes_safe, Applies.TO_REMOVAL, needs=(Subject.PVCS,)),
    Guard(
        GuardName.SETTINGS_COMPATIBLE,
        switchover.settings_compatible,
        Applies.TO_SWITCHOVER,
        judges_handback=True,
    ),
    Guard(GuardName.ARCHIVING_WORKS, switchover.archiving_works, Applies.TO_SWITCHOVER, judges_handback=True),
    Guard(
        GuardName.NO_LOGICAL_SLOTS,
        switchover.no_logical_slots,
        Applies.TO_SWITCHOVER,
        waivable=True,
        judges_handback=True,
    ),
)

GUARDS = PERMISSION + SAFETY
WAIVABLE = frozenset(guard.name for guard in GUARDS if guard.waivable)
PASS_BY_THEMSELVES = frozenset(guard.name for guard in GUARDS if guard.passes_by_itself)
