"""Every guard. One name serves the code, the conditions, the metrics, the `waive` annotation and the docs."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

from cnpg_unstick.cnpg.waits import log_for_hooks
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.verdict import GuardName
from cnpg_unstick.repair.guards import (
    data,
    every_step,
    outage,
    permission,
    rebuild,
    removal,
    room,
    switchover,
)
from cnpg_unstick.repair.guards.context import Answer, GuardContext
from cnpg_unstick.repair.steps.table import kind_of


@dataclass(frozen=True, slots=True)
class Guard:
    name: GuardName
    allows: Callable[[GuardContext], Answer]
    _: KW_ONLY
    waivable: bool = False
    only_warns_a_terminal: bool = False
    judges_handback: bool = False  # also the step that the operator will take afterwards
    asked_again: bool = False  # on the last reading, just before the request
    needs: tuple[Subject, ...] = ()  # read afresh, once the owner allows the step
    also_needs: Callable[[GuardContext], Iterable[Need]] = lambda _: ()  # where that depends on the Cluster
    passes_by_itself: bool = False  # its refusal is no news to the owner
    settled_by_a_log: bool = False  # while it cannot tell, not even `repair` is advised

    def applies_to(self, step: Step) -> bool:
        return self.name in kind_of(step).guards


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
    Guard(GuardName.UNSUPERVISED, permission.unsupervised),
)

# These must hold for every step before the first is taken.
SAFETY = (
    Guard(GuardName.GATE_SHUT, every_step.gate_shut, passes_by_itself=True),
    Guard(GuardName.OPERATOR_RUNNING, every_step.operator_running, needs=(Subject.OPERATOR,)),
    Guard(
        GuardName.OPERATOR_WOULD_RECREATE,
        every_step.operator_would_recreate,
        needs=(Subject.PVCS, Subject.OBJECT_STORES),
        also_needs=lambda s: log_for_hooks(s.snapshot),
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
    Guard(
        GuardName.CONFIGURATION_LOADS,
        every_step.configuration_loads,
        waivable=True,
        settled_by_a_log=True,
        also_needs=every_step.log_if_in_doubt,
    ),
    Guard(GuardName.STEP_ACCEPTED, every_step.step_accepted),
    Guard(GuardName.NOT_PRIMARY, removal.not_primary),
    Guard(
        GuardName.REPLACEMENT_ADMITTED,
        removal.replacement_admitted,
        judges_handback=True,
        waivable=True,
        also_needs=removal.dry_run_and_suspects,
    ),
    Guard(
        GuardName.REPLACEMENT_CAN_START,
        room.replacement_can_start,
        judges_handback=True,
        waivable=True,
        needs=(Subject.NODES, Subject.PVCS),
        also_needs=room.nodes_and_loads,
    ),
    Guard(
        GuardName.COMMITS_CONTINUE,
        removal.commits_continue,
        judges_handback=True,
        waivable=True,
    ),
    Guard(GuardName.NO_REWIND, data.no_rewind, also_needs=data.log_if_silent),
    Guard(
        GuardName.PAUSE_EXPLAINED,
        removal.pause_explained,
        settled_by_a_log=True,
        also_needs=removal.log_if_paused,
    ),
    Guard(
        GuardName.SETTINGS_COMPATIBLE,
        switchover.settings_compatible,
        judges_handback=True,
    ),
    Guard(GuardName.ARCHIVING_WORKS, switchover.archiving_works, judges_handback=True),
    Guard(
        GuardName.NO_LOGICAL_SLOTS,
        switchover.no_logical_slots,
        waivable=True,
        judges_handback=True,
    ),
    Guard(GuardName.PRIMARY_CAN_REJOIN, switchover.primary_can_rejoin),
    Guard(
        GuardName.NO_DRAIN,
        switchover.no_drain,
        waivable=True,
        also_needs=switchover.nodes_if_supervised,
    ),
    Guard(GuardName.DATA_OUTLIVES_POD, outage.data_outlives_pod, needs=(Subject.PVCS,)),
    Guard(
        GuardName.POSTGRES_STOPPED,
        outage.postgres_stopped,
        asked_again=True,
        needs=(Subject.NODES,),
    ),
    Guard(GuardName.JOB_ONLY_JOINS, outage.job_only_joins, asked_again=True),
    Guard(GuardName.NO_FAILOVER, data.no_failover, asked_again=True, needs=(Subject.PVCS,)),
    Guard(
        GuardName.VOLUMES_SAFE,
        data.volumes_safe,
        judges_handback=True,
        needs=(Subject.PVCS,),
    ),
    Guard(
        GuardName.NO_LAST_COPY,
        data.no_last_copy,
        asked_again=True,
        needs=(Subject.PVCS, Subject.INSTANCE_LOGS),
    ),
    Guard(
        GuardName.CLONE_SOURCE_SOUND,
        rebuild.clone_source_sound,
        needs=(Subject.BACKUPS, Subject.INSTANCE_LOGS),
    ),
    Guard(GuardName.WAL_GONE, rebuild.wal_gone, asked_again=True, needs=(Subject.INSTANCE_LOGS,)),
    Guard(GuardName.ROOM_FOR_CLONE, rebuild.room_for_clone, needs=(Subject.PVCS, Subject.QUOTAS)),
)

GUARDS = PERMISSION + SAFETY
WAIVABLE = frozenset(guard.name for guard in GUARDS if guard.waivable)
PASS_BY_THEMSELVES = frozenset(guard.name for guard in GUARDS if guard.passes_by_itself)
ONLY_WARN_A_TERMINAL = frozenset(guard.name for guard in GUARDS if guard.only_warns_a_terminal)
SETTLED_BY_A_LOG = frozenset(guard.name for guard in GUARDS if guard.settled_by_a_log)
