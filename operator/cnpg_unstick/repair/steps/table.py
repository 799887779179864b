"""Every kind of step, with the guards that it meets. A printed command meets them as our own steps do."""

from collections.abc import Mapping, Sequence

from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import GuardName, Reason
from cnpg_unstick.repair.steps import (
    advised,
    delete_job,
    delete_primary,
    rebuild,
    remove_standby,
    resize,
    switch_over,
)
from cnpg_unstick.repair.steps.kind import Progress, Repair, StepKind

G = GuardName
_PERMISSION = frozenset({G.OPTED_IN, G.NOT_PAUSED, G.IN_WINDOW, G.FLEET_BUDGET, G.NOT_FAILED})
_POD_COMES_BACK = frozenset({G.OPERATOR_RUNNING, G.OPERATOR_WOULD_RECREATE})
# Who is primary afterwards, and could the operator delete a PVC? Whatever lets the operator act has to answer both.
_FREES_OPERATOR = frozenset({G.NO_FAILOVER, G.VOLUMES_SAFE})
_OF_A_REPAIR = (
    _PERMISSION | _POD_COMES_BACK | {G.GATE_SHUT, G.OLD_PODS_UNWANTED, G.SPEC_UNDERSTOOD, G.STEP_ACCEPTED}
)
_WHILE_UP = _OF_A_REPAIR | {
    G.OTHERS_READY, G.PRIMARY_STABLE, G.STANDBYS_CAUGHT_UP, G.NO_BACKUP_RUNNING, G.HANDBACK_SAFE, G.CONFIGURATION_LOADS,
}  # fmt: skip
_IN_AN_OUTAGE = _OF_A_REPAIR | _FREES_OPERATOR | {G.REPLACEMENT_ADMITTED, G.DATA_OUTLIVES_POD}

# fmt: off
_REMOVE_STANDBY = StepKind(
    guards=_WHILE_UP | {
        G.NOT_PRIMARY, G.REPLACEMENT_ADMITTED, G.REPLACEMENT_CAN_START, G.COMMITS_CONTINUE, G.VOLUMES_SAFE,
        G.NO_REWIND, G.PAUSE_EXPLAINED,
    },
    after=remove_standby.after, removes_pod=True, repair=remove_standby,
)

KINDS: Mapping[Action, StepKind] = {
    Action.EVICT: _REMOVE_STANDBY,
    Action.RESTART: _REMOVE_STANDBY,
    Action.SWITCHOVER: StepKind(
        guards=_WHILE_UP | {
            G.UNSUPERVISED, G.SETTINGS_COMPATIBLE, G.ARCHIVING_WORKS, G.NO_LOGICAL_SLOTS, G.PRIMARY_CAN_REJOIN,
            G.NO_DRAIN,
        },
        after=switch_over.after, repair=switch_over,
    ),
    Action.DELETE_PRIMARY: StepKind(
        guards=_IN_AN_OUTAGE | {G.REPLACEMENT_CAN_START, G.POSTGRES_STOPPED},
        after=delete_primary.after, removes_pod=True, ends_outage=True, repair=delete_primary,
    ),
    Action.DELETE_JOB: StepKind(
        guards=_IN_AN_OUTAGE | {G.JOB_ONLY_JOINS}, after=delete_job.after, ends_outage=True, repair=delete_job,
    ),
    Action.RESIZE: StepKind(
        guards=_PERMISSION | _FREES_OPERATOR | {G.STEP_ACCEPTED},
        after=advised.with_room, disturbs_nothing=True, steps_aside=True, shown_by=(Subject.PVCS,), repair=resize,
    ),
    # Like a dead standby, it is no reserve, so nothing is asked of the others' lag.
    Action.REBUILD: StepKind(
        guards=_REMOVE_STANDBY.guards - {G.STANDBYS_CAUGHT_UP} | {
            G.WAL_GONE, G.NO_LAST_COPY, G.CLONE_SOURCE_SOUND, G.ROOM_FOR_CLONE,
        },
        after=remove_standby.after, removes_pod=True, clones=True, steps_aside=True, repair=rebuild,
    ),

    Action.DELETE_UNREADY: StepKind(
        guards=_POD_COMES_BACK | _FREES_OPERATOR | {G.NO_REWIND}, after=advised.without_pod, removes_pod=True,
    ),
    # Its successor gets new volumes and a new place, so little that is asked of a replacement applies.
    Action.DISCARD: StepKind(
        guards=_POD_COMES_BACK | {
            G.NO_BACKUP_RUNNING, G.HANDBACK_SAFE, G.NOT_PRIMARY, G.COMMITS_CONTINUE, G.VOLUMES_SAFE, G.NO_REWIND,
            G.NO_LAST_COPY, G.CLONE_SOURCE_SOUND,
        },
        after=remove_standby.after, removes_pod=True,
    ),
    # Nothing shows whether pg_rewind runs on a silent node. The owner says that it is off, and the volume is retained.
    Action.ABANDON: StepKind(
        guards=_POD_COMES_BACK | {
            G.HANDBACK_SAFE, G.NOT_PRIMARY, G.COMMITS_CONTINUE, G.VOLUMES_SAFE, G.NO_LAST_COPY, G.CLONE_SOURCE_SOUND,
        },
        after=remove_standby.after, removes_pod=True, needs_owner=True,
    ),
    Action.CLEAR_POD: StepKind(guards=_FREES_OPERATOR | {G.OPERATOR_RUNNING, G.NOT_PRIMARY}),
    Action.DECLARE_NODE_OFF: StepKind(guards=_POD_COMES_BACK | _FREES_OPERATOR, needs_owner=True),
    Action.UNCORDON: StepKind(guards=_FREES_OPERATOR, needs_owner=True),
    Action.INVITE_SWITCHOVER: StepKind(
        guards=_FREES_OPERATOR | {G.ARCHIVING_WORKS, G.NO_LOGICAL_SLOTS, G.PRIMARY_CAN_REJOIN, G.CONFIGURATION_LOADS},
        needs_owner=True,
    ),
    Action.DELETE_UNFINISHED_PVCS: StepKind(guards=_FREES_OPERATOR | {G.NO_LAST_COPY}),
    Action.RESTART_PRIMARY: StepKind(guards=frozenset({G.PRIMARY_STABLE, G.NO_BACKUP_RUNNING, G.CONFIGURATION_LOADS})),
    Action.HIBERNATE: StepKind(guards=_POD_COMES_BACK | _FREES_OPERATOR | {G.NO_BACKUP_RUNNING, G.CONFIGURATION_LOADS}),
    Action.RESUME_OPERATOR: StepKind(guards=_FREES_OPERATOR),
    Action.UNFENCE: StepKind(guards=_FREES_OPERATOR, after=advised.unfenced),
    Action.ALLOW_EVICTION: StepKind(guards=_FREES_OPERATOR | {G.CONFIGURATION_LOADS}, needs_owner=True),
    Action.DROP_SLOT: StepKind(guards=frozenset(), needs_owner=True),
    # They free no wait of the Cluster's loop. Whatever may start a cold snapshot is only offered.
    Action.TAKE_BACKUP: StepKind(guards=frozenset({G.OPERATOR_RUNNING})),
    Action.DELETE_BACKUP: StepKind(guards=frozenset({G.OPERATOR_RUNNING})),
    # These only keep something from happening.
    Action.FENCE: StepKind(guards=frozenset({G.VOLUMES_SAFE}), after=advised.fenced),
    Action.REUSE_PVCS: StepKind(guards=frozenset(), after=advised.reusing_pvcs),
    Action.RETAIN_VOLUMES: StepKind(guards=frozenset(), after=advised.with_volumes_retained),
    Action.UNMARK: StepKind(guards=frozenset()),
    Action.INSTRUCT_US: StepKind(guards=frozenset()),
}
# fmt: on


def kind_of(step: Step) -> StepKind:
    return KINDS[step.action]


def repair_of(step: Step) -> Repair:
    if repair := kind_of(step).repair:
        return repair
    raise ValueError(f"no repair takes the step {step}")


def scope_of(step: Step, reason: Reason | None) -> Scope:
    """The opt-in that it takes, in a repair of that cause."""
    is_awaited = step.moves_primary and reason is Reason.SUPERVISED_SWITCHOVER
    return Scope.SUPERVISED if is_awaited else repair_of(step).SCOPE


def scopes_of(steps: Sequence[Step], reason: Reason | None) -> frozenset[Scope]:
    return frozenset(scope_of(step, reason) for step in steps)


def pod_to_return(step: Step, snapshot: Snapshot) -> str:
    """The one that the operator is to create once the step is taken."""
    return snapshot.cluster.current_primary if step.action is Action.DELETE_JOB else step.pod


def witness(snapshot: Snapshot, step: Step) -> str:
    return repair_of(step).witness(snapshot, step)


def progress_of(claimed: Claimed, snapshot: Snapshot) -> Progress:
    if witness(snapshot, claimed.step) == claimed.witness:
        return Progress.UNSEEN
    return repair_of(claimed.step).progress(snapshot, claimed)


def after(step: Step, snapshot: Snapshot) -> Snapshot:
    return kind_of(step).after(snapshot, step)
