"""Which evictions the API server allows."""

from collections.abc import Iterator, Mapping

from cnpg_unstick.model.scheduling import Requirement, Selector
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.preflight.drain.facts import EvictionBudget, Facts

PRIMARY, REPLICA = "primary", "replica"
DEMOTED = "unhealthy"  # the role that the operator gives to the old primary during a switchover
CLUSTER_LABEL = "cnpg.io/cluster"
ROLE_LABELS = ("cnpg.io/instanceRole", "role")


def labels_in_role(labels: Mapping[str, str], role: str) -> dict[str, str]:
    return {**labels, **dict.fromkeys(ROLE_LABELS, role)}


def _operators_own(snapshot: Snapshot, facts: Facts) -> Iterator[EvictionBudget]:
    cluster = snapshot.cluster
    waits_for_nodes = facts.in_maintenance and not cluster.discards_volumes

    def budget(name: str, role: str, minimum: int) -> EvictionBudget:
        labels = (
            Requirement(CLUSTER_LABEL, "In", (cluster.name,)),
            Requirement(ROLE_LABELS[0], "In", (role,)),
        )
        return EvictionBudget(name=name, selector=Selector(labels), minimum=minimum, is_operators=True)

    if facts.enable_pdb is False:
        return
    if not (waits_for_nodes and cluster.instances == 1):
        yield budget(f"{cluster.name}-primary", PRIMARY, 1)
    if cluster.instances > 2 and not waits_for_nodes:
        yield budget(cluster.name, REPLICA, cluster.instances - 2)


class Budgets:
    """Those that were read. Where the operator's own may have been left out, they follow from the spec."""

    def __init__(self, snapshot: Snapshot, facts: Facts, *, live: bool) -> None:
        seen = {budget.name: budget for budget in facts.budgets or ()}
        are_all_seen = live and facts.budgets is not None
        self.assumed = [b for b in _operators_own(snapshot, facts) if not are_all_seen and b.name not in seen]
        self._covering = {
            (pod.name, role): tuple(
                budget
                for budget in (*seen.values(), *self.assumed)
                if budget.selector.matches(labels_in_role(pod.labels, role))
            )
            for pod in snapshot.instances
            for role in (PRIMARY, REPLICA, DEMOTED)
        }
        self._roles_now = {
            pod.name: PRIMARY if pod is snapshot.primary else REPLICA for pod in snapshot.instances if pod.up
        }

    def covering(self, pod: str, role: str) -> tuple[EvictionBudget, ...]:
        return self._covering[pod, role]

    def not_worked_out(self) -> list[str]:
        return sorted({b.name for each in self._covering.values() for b in each if b.minimum is None})

    def refusing(self, pod: str, roles: Mapping[str, str]) -> tuple[EvictionBudget, ...]:
        """`roles` has every ready pod. One with several budgets cannot be evicted, whatever they allow."""
        budgets = self.covering(pod, roles[pod])
        if len(budgets) > 1:
            return budgets
        return tuple(budget for budget in budgets if not self._has_one_to_spare(budget, roles))

    def _has_one_to_spare(self, budget: EvictionBudget, roles: Mapping[str, str]) -> bool:
        strangers = 0 if budget.is_operators else max(budget.ready - self._count(budget, self._roles_now), 0)
        return budget.minimum is None or strangers + self._count(budget, roles) > budget.minimum

    def _count(self, budget: EvictionBudget, roles: Mapping[str, str]) -> int:
        return sum(budget in self._covering[pod_and_role] for pod_and_role in roles.items())
