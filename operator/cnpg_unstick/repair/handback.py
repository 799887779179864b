"""What the operator will do once it moves again."""

from enum import Enum, auto
from functools import reduce

from cnpg_unstick.cnpg.operator import operator_version, unknown_release
from cnpg_unstick.cnpg.outdated import has_old_manager, why_outdated
from cnpg_unstick.cnpg.releases import recreates_primary_for_archiver
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.steps.table import after


class PrimaryUpdate(Enum):
    """How the operator brings the primary up to date."""

    NONE = auto()
    AWAIT_OWNER = auto()
    SWITCH_OVER = auto()
    RESTART_IN_PLACE = auto()
    DELETE = auto()


def _awaits_restart(instance: Instance) -> bool:
    return instance.status is not None and instance.status.pending_restart


def standbys_to_roll(snapshot: Snapshot) -> list[str]:
    return [i.name for i in snapshot.standbys if why_outdated(snapshot, i) or _awaits_restart(i)]


def primary_update(snapshot: Snapshot, *, assume_outdated: bool = False) -> PrimaryUpdate:
    cluster, primary = snapshot.cluster, snapshot.primary
    is_outdated = primary is not None and (assume_outdated or bool(why_outdated(snapshot, primary)))
    if primary is None or not (is_outdated or _awaits_restart(primary)):
        return PrimaryUpdate.NONE
    if cluster.supervised:
        return PrimaryUpdate.AWAIT_OWNER
    if cluster.restarts_primary:
        return PrimaryUpdate.DELETE if is_outdated else PrimaryUpdate.RESTART_IN_PLACE
    lacks_archiver = cluster.archiver_plugin and not primary.template.has_sidecar
    if not snapshot.standbys or (
        lacks_archiver and recreates_primary_for_archiver(operator_version(snapshot))
    ):
        return PrimaryUpdate.DELETE
    return PrimaryUpdate.SWITCH_OVER


def may_be_outdated(snapshot: Snapshot) -> bool:
    """Of the primary, where that cannot be told."""
    primary = snapshot.primary
    if primary is None or primary.status is None:
        return True
    # Even with updates in place, a release replaces the pods that lack something new of its own.
    predates_it = unknown_release(snapshot) is not None and has_old_manager(snapshot, primary)
    return (predates_it or primary.template.stale_parts is None) and not snapshot.cluster.pod_spec_frozen


def operators_switchover(snapshot: Snapshot) -> tuple[Snapshot, Step] | None:
    """The one that it will or may make, and the state from which: it rolls the standbys first."""
    if primary_update(snapshot, assume_outdated=may_be_outdated(snapshot)) is not PrimaryUpdate.SWITCH_OVER:
        return None
    # It also waits for each that does not run to have started again.
    stopped = (i.name for i in snapshot.standbys if i.status is None and (i.container_stopped or i.inactive))
    rolls = (Step(Action.RESTART, name) for name in dict.fromkeys((*standbys_to_roll(snapshot), *stopped)))
    state = reduce(lambda before, step: after(step, before), rolls, snapshot)
    target = min(state.standbys, key=lambda standby: (state.lag(standby) or 0, standby.name))
    return state, Step(Action.SWITCHOVER, target.name)


def operators_replacement(plan: Plan) -> tuple[Snapshot, Step] | None:
    """Of the former primary, which a plan that ends in a switchover leaves to the operator."""
    before = plan.states[-2]
    former = plan.outcome.instance(before.cluster.current_primary) if plan.steps[-1].moves_primary else None
    if former and (why_outdated(plan.outcome, former) or may_be_outdated(before)):
        return plan.outcome, Step(Action.RESTART, former.name)
    return None


def deletes_primary_afterwards(plan: Plan) -> bool:
    return primary_update(plan.outcome) is PrimaryUpdate.DELETE


def describe_afterwards(plan: Plan) -> str:
    snapshot = plan.outcome
    name, standbys = snapshot.cluster.current_primary, standbys_to_roll(snapshot)
    of_primary = {
        PrimaryUpdate.NONE: may_be_outdated(snapshot) and f"may find the primary, {name}, outdated",
        PrimaryUpdate.AWAIT_OWNER: f"waits for you to switch over from {name}",
        PrimaryUpdate.SWITCH_OVER: f"switches over and replaces {name}",
        PrimaryUpdate.RESTART_IN_PLACE: f"restarts the primary, {name}, in place",
        PrimaryUpdate.DELETE: f"deletes the primary, {name}, without a switchover",
    }[primary_update(snapshot)]
    first = {Action.RESIZE: "grows the other PVCs", Action.REBUILD: "clones a new standby"}.get(
        plan.steps[-1].action
    )
    moves = [move for move in (first, standbys and f"replaces {listed(standbys)}", of_primary) if move]
    return f"The operator then {', then '.join(moves or ['finds no pod left to replace'])}."
