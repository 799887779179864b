"""A configuration split ends once every pod reports the hash that a fresh one would."""

from cnpg_unstick.cnpg.hashes import fresh_hash, hashes_differ, reporting
from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.cnpg.releases import Gate, gate_of
from cnpg_unstick.diagnosis.diagnose import Diagnosis
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.guards.context import UNKNOWN_OPERATOR, Answer, GuardContext, Refuse, unrest
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy, removal


class EndSplit(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        plan, snapshot = empty, empty.outcome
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
            plan = plan.then(removal(snapshot, standby.name))
        if primary not in odd:
            return plan

        targets = [standby for standby in plan.outcome.standbys if standby.config_hash == fresh]
        if not targets:
            return NoPlan("No standby could take over from the primary.")
        target = min(targets, key=lambda standby: _rank_as_target(plan.outcome, standby))
        return plan.then(Step(Action.SWITCHOVER, target.name)).then(removal(snapshot, primary))

    def is_due(self, finding: Finding, diagnosis: Diagnosis, *, in_mid_repair: bool) -> bool:
        """Between our own steps it need not last `stall-after` again."""
        return in_mid_repair or finding in diagnosis.lasting

    def gate_shut(self, s: GuardContext) -> Answer:
        if gate_of(operator_version(s.snapshot)) is not Gate.STRICT:
            return UNKNOWN_OPERATOR
        for instance in s.snapshot.instances:
            if answer := unrest(s.snapshot, instance):
                return answer
            if not instance.config_hash:
                return Refuse(f"{instance.name} reports no hash, which lets the operator go on. Wait for it.")
        if not (hashes_differ(s.snapshot) and s.pod and s.pod.up):
            return Refuse(f"The hashes, or {s.step.pod}, have just changed. Wait for them to settle.")
        return None

    def shows_a_failure(self, snapshot: Snapshot) -> bool:
        """While a standby is away, any hashes may differ."""
        return snapshot.all_up


def _rank_as_target(snapshot: Snapshot, standby: Instance) -> tuple[bool, bool, float, str]:
    """An outdated pod can report the fresh hash too, but the operator would move or delete it as primary."""
    asynchronous, lag, name = snapshot.switchover_rank(standby)
    return asynchronous, bool(why_outdated(snapshot, standby)), lag, name


def _unfit_to_follow(standby: Instance) -> bool:
    """Under a new primary with other limits than its own, it would pause its replay."""
    return standby.status is not None and (standby.status.pending_restart or standby.status.replay_paused)
