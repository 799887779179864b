"""A pod that is broken, and whose replacement would not be, is replaced."""

from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.guards.context import Answer, GuardContext, Refuse
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy, removal


class ReplaceStranded(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        snapshot, name = empty.outcome, finding.subject.name
        if name == snapshot.cluster.current_primary:
            return empty.then(Step(Action.DELETE_PRIMARY, name))
        return empty.then(removal(snapshot, name))

    def gate_shut(self, s: GuardContext) -> Answer:
        cluster, pod = s.snapshot.cluster, s.pod
        if cluster.requested_image not in (None, cluster.image):
            return Refuse(f"The operator has yet to take up {cluster.requested_image}. Wait for it.")
        if pod and not s.kind.ends_outage and pod.postgres_answers and not pod.status:
            return Refuse(f"PostgreSQL is recovering or shutting down on {pod.name}. Wait for it.")
        return None
