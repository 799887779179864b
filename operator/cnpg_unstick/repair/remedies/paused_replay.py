"""A standby that has paused its replay over a limit is replaced. It starts again with the limit that it lacked."""

from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.guards.context import Answer, GuardContext, Refuse
from cnpg_unstick.repair.handback import PrimaryUpdate, primary_update, standbys_to_roll
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy, removal


class ResumeReplay(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        snapshot = empty.outcome
        paused = [i for i in snapshot.standbys if i.status and i.status.replay_paused]
        if on_purpose := [i.name for i in paused if _was_asked_to_pause(snapshot, i)]:
            return NoPlan(
                f"The log of {listed(on_purpose)} shows a pause that no limit caused. That is never ended."
            )
        if standby := next((i for i in paused if _predates_the_primary(snapshot, i)), None):
            return empty.then(removal(snapshot, standby.name))
        return NoPlan(
            f"No primary has started since {listed(i.name for i in paused)} did, so nothing shows that a limit "
            "changed under it. A pause that may be deliberate is never ended."
        )

    def gate_shut(self, s: GuardContext) -> Answer:
        """A paused standby is ready, so it does not hold the operator up. That must have nothing to do."""
        is_idle = primary_update(s.snapshot) in (PrimaryUpdate.NONE, PrimaryUpdate.AWAIT_OWNER)
        if standbys_to_roll(s.snapshot) or not is_idle:
            return Refuse(
                "The operator has pods to roll, and could take one down at any moment. Wait for it."
            )
        return None


def _was_asked_to_pause(snapshot: Snapshot, standby: Instance) -> bool:
    log = log_of(snapshot, standby.name).after(Sign.STARTING)
    return bool(log.last(Sign.PAUSED)) and not log.last(Sign.LIMIT_TOO_LOW)


def _predates_the_primary(snapshot: Snapshot, standby: Instance) -> bool:
    """Only a primary's start or promotion writes other limits into the WAL. So a fresh pod is never replaced."""
    starts = (snapshot.cluster.primary_changed_at, snapshot.primary and snapshot.primary.running_since)
    return standby.running_since is not None and any(at and at > standby.running_since for at in starts)
