"""The fewest steps that get the operator moving again."""

from dataclasses import dataclass, replace

from cnpg_unstick.cnpg.hashes import fresh_hash, reporting
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.policy import Method
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Action, Finding, Reason, Step
from cnpg_unstick.repair import handback
from cnpg_unstick.repair.forecast import after

REPAIRABLE = (Reason.CONFIGURATION_SPLIT, Reason.OUTDATED_POD_BROKEN)


@dataclass(frozen=True, slots=True)
class Plan:
    reason: Reason
    steps: tuple[Step, ...]
    states: tuple[Snapshot, ...]  # before each step, and after the last

    def then(self, step: Step) -> "Plan":
        return replace(self, steps=(*self.steps, step), states=(*self.states, after(step, self.outcome)))

    @property
    def outcome(self) -> Snapshot:
        return self.states[-1]


@dataclass(frozen=True, slots=True)
class NoPlan:
    why: str


def make_plan(snapshot: Snapshot, finding: Finding) -> Plan | NoPlan:
    if snapshot.cluster.is_replica:
        return NoPlan(
            "A replica cluster is never repaired: nothing shows whether its standbys are keeping up."
        )
    removal = Action.EVICT if snapshot.policy.method is Method.EVICT else Action.RESTART
    plan = Plan(finding.reason, (), (snapshot,))
    if finding.reason is Reason.OUTDATED_POD_BROKEN:
        return plan.then(Step(removal, finding.pods[0]))

    fresh = fresh_hash(snapshot)
    if not reporting(snapshot):
        return NoPlan("Without the pods' /pg/status, a split is never repaired.")
    if fresh is None:
        return NoPlan("No pod runs the operator's own manager, and the rebuilt hashes are not confirmed.")
    odd = {instance.name for instance in reporting(snapshot) if instance.config_hash != fresh}
    primary = snapshot.cluster.current_primary

    standbys = [i for i in snapshot.standbys if i.name in odd or (primary in odd and _unfit_to_follow(i))]
    # One whose replay is paused falls ever further behind, and would hold up the removal of any other.
    standbys.sort(key=lambda standby: not (standby.status and standby.status.replay_paused))
    for standby in standbys:
        plan = plan.then(Step(removal, standby.name))
    if primary not in odd:
        return plan

    targets = [standby for standby in plan.outcome.standbys if standby.config_hash == fresh]
    if not targets:
        return NoPlan("No standby could take over from the primary.")
    target = min(targets, key=lambda standby: _rank_as_target(plan.outcome, standby))
    return plan.then(Step(Action.SWITCHOVER, target.name)).then(Step(removal, primary))


def _rank_as_target(snapshot: Snapshot, standby: Instance) -> tuple[bool, bool, float, str]:
    """An outdated pod can report the fresh hash too, but the operator would move or delete it as primary."""
    asynchronous, lag, name = snapshot.switchover_rank(standby)
    return asynchronous, bool(why_outdated(snapshot, standby)), lag, name


def _unfit_to_follow(standby: Instance) -> bool:
    """Under a new primary with other limits than its own, it would pause its replay."""
    return standby.status is not None and (standby.status.pending_restart or standby.status.replay_paused)


def deletes_primary_afterwards(plan: Plan) -> bool:
    return handback.primary_update(plan.outcome) is handback.PrimaryUpdate.DELETE


def describe_afterwards(plan: Plan) -> str:
    return handback.describe(plan.outcome)
