"""A standby that needs WAL that is gone is cloned anew. The guards hold the proof."""

from cnpg_unstick.cnpg.operator import operator_version, unknown_release
from cnpg_unstick.cnpg.releases import knows_unrecoverable
from cnpg_unstick.cnpg.unrecoverable import MARK, is_marked
from cnpg_unstick.diagnosis.rebuild import may_hold_unique_writes
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext
from cnpg_unstick.repair.handback import PrimaryUpdate, primary_update, standbys_to_roll
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy, has_pods_to_roll


class RebuildStandby(Remedy):
    keeps_advice = True

    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        snapshot, name = empty.outcome, finding.subject.name
        standby = snapshot.instance(name)
        is_heard = snapshot.primary and snapshot.primary.status  # if not, the guards wait for that
        if standby is None or (is_heard and may_hold_unique_writes(snapshot, standby)):
            return NoPlan(
                f"{name} may hold writes that the primary lacks, so it is never rebuilt unattended."
            )
        if not knows_unrecoverable(operator_version(snapshot)):
            return NoPlan("A standby is rebuilt unattended only under CloudNativePG 1.28 or later.")
        if marked := next(filter(is_marked, snapshot.instances), None):
            return NoPlan(
                f"{marked.name} has the annotation {MARK} already. See why the operator has not acted."
            )
        return empty.then(Step(Action.REBUILD, name))

    def gate_shut(self, s: GuardContext) -> Answer:
        """The operator switches over only to a standby that streams, so without one it waits for us."""
        snapshot = s.snapshot
        if version := unknown_release(snapshot):
            return CannotTell(
                f"When CloudNativePG {version} acts on {MARK} is not known. Upgrade cnpg-unstick."
            )
        has_no_target = primary_update(snapshot) is PrimaryUpdate.SWITCH_OVER and not any(
            map(snapshot.streams, snapshot.standbys)
        )
        return None if has_no_target and not standbys_to_roll(snapshot) else has_pods_to_roll(snapshot)

    def may_return(self, snapshot: Snapshot) -> bool:
        """Only a log names this cause, and that may not have been read."""
        return not all(map(snapshot.streams, snapshot.standbys))
