"""A standby that cannot start, and whose replacement could, is replaced."""

from cnpg_unstick.model.finding import Finding
from cnpg_unstick.repair.plan import Plan
from cnpg_unstick.repair.remedies.remedy import Remedy, removal


class ReplaceStandby(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan:
        return empty.then(removal(empty.outcome, finding.pods[0]))
