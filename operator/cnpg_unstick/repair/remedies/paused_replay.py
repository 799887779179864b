"""A standby that has paused its replay over a limit is replaced. It starts again with the limit that it lacked."""

from cnpg_unstick.diagnosis.detectors.replication.replay import limit_that_paused
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.repair.guards.context import Answer, GuardContext
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy, has_pods_to_roll, removal


class ResumeReplay(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        snapshot = empty.outcome
        standby = snapshot.instance(finding.subject.name)
        if not (standby and limit_that_paused(snapshot, standby)):
            return NoPlan(
                f"No line in the log of {finding.subject.name} shows that a limit paused its replay. Someone may have "
                "paused it on purpose, so it is left as it is."
            )
        if not _predates_the_primary(snapshot, standby):
            return NoPlan(
                f"No primary has started since {standby.name} did, so a new pod would have the same limits."
            )
        return empty.then(removal(snapshot, standby.name))

    def gate_shut(self, s: GuardContext) -> Answer:
        return has_pods_to_roll(s.snapshot)


def _predates_the_primary(snapshot: Snapshot, standby: Instance) -> bool:
    """Only a primary's start or promotion writes other limits into the WAL."""
    starts = (snapshot.cluster.primary_changed_at, snapshot.primary and snapshot.primary.running_since)
    return standby.running_since is not None and any(at and at > standby.running_since for at in starts)
