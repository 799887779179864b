"""A join Job that keeps the primary's pod from being made is deleted."""

from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.verdict import Action, Step
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy


class DeleteBlockingJob(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        joins = [job for job in empty.outcome.jobs or () if job.role == "join" and not job.complete]
        if not joins:
            return NoPlan("Only a join Job is ever deleted. Any other may be at work on the data.")
        return empty.then(Step(Action.DELETE_JOB, joins[0].name))
