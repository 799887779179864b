"""Every guard. One name serves the code, the conditions, the metrics, the `waive` annotation and the docs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from cnpg_unstick.model.verdict import Step
from cnpg_unstick.repair.guards import every_step, permission, removal, switchover
from cnpg_unstick.repair.guards.situation import Answer, Situation


class Applies(Enum):
    ALWAYS = auto()
    TO_REMOVAL = auto()
    TO_SWITCHOVER = auto()

    def to(self, step: Step) -> bool:
        return self is Applies.ALWAYS or (self is Applies.TO_REMOVAL) == step.removes_pod


@dataclass(frozen=True, slots=True)
class Guard:
    name: str
    allows: Callable[[Situation], Answer]
    applies: Applies = Applies.ALWAYS
    waivable: bool = False
    only_warns_a_terminal: bool = False
    judges_handback: bool = False  # also the switchover that the operator will make afterwards


# These gate one step: a refusal of a later step does not stop the earlier ones.
PERMISSION = (
    Guard("opted-in", permission.opted_in),
    Guard("not-paused", permission.not_paused),
    Guard("in-window", permission.in_window, only_warns_a_terminal=True),
    Guard("fleet-budget", permission.fleet_budget, only_warns_a_terminal=True),
    Guard("not-failed", permission.not_failed),
    Guard("unsupervised", permission.unsupervised, Applies.TO_SWITCHOVER),
)

# These must hold for every step before the first is taken.
SAFETY = (
    Guard("gate-shut", every_step.gate_shut),
    Guard("operator-running", every_step.operator_running),
    Guard("operator-would-recreate", every_step.operator_would_recreate),
    Guard("others-ready", every_step.others_ready),
    Guard("primary-stable", every_step.primary_stable),
    Guard("standbys-caught-up", every_step.standbys_caught_up, judges_handback=True),
    Guard("no-backup-running", every_step.no_backup_running, waivable=True, judges_handback=True),
    Guard("old-pods-unwanted", every_step.old_pods_unwanted),
    Guard("handback-safe", every_step.handback_safe, waivable=True),
    Guard("spec-understood", every_step.spec_understood, waivable=True),
    Guard("step-accepted", every_step.step_accepted),
    Guard("not-primary", removal.not_primary, Applies.TO_REMOVAL),
    Guard("replacement-admitted", removal.replacement_admitted, Applies.TO_REMOVAL, waivable=True),
    Guard("replacement-can-start", removal.replacement_can_start, Applies.TO_REMOVAL, waivable=True),
    Guard("commits-continue", removal.commits_continue, Applies.TO_REMOVAL, waivable=True),
    Guard("volumes-safe", removal.volumes_safe, Applies.TO_REMOVAL),
    Guard("settings-compatible", switchover.settings_compatible, Applies.TO_SWITCHOVER, judges_handback=True),
    Guard("archiving-works", switchover.archiving_works, Applies.TO_SWITCHOVER, judges_handback=True),
    Guard(
        "no-logical-slots",
        switchover.no_logical_slots,
        Applies.TO_SWITCHOVER,
        waivable=True,
        judges_handback=True,
    ),
)

GUARDS = PERMISSION + SAFETY
WAIVABLE = frozenset(guard.name for guard in GUARDS if guard.waivable)
