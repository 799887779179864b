"""A Job that adds a standby, and keeps the primary's pod from being created, is deleted."""

from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy


class DeleteBlockingJob(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        return empty.then(Step(Action.DELETE_JOB, finding.subject.name))
