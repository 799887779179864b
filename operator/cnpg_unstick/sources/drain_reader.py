"""The live reads for a drain. What all Clusters share is listed once, and no Node or stranger's pod is kept whole."""

from collections import defaultdict
from fractions import Fraction
from functools import partial
from math import inf

from cnpg_unstick.kube import resources
from cnpg_unstick.kube.api import SMALL_PAGE, ApiError, Json, each_item, list_items
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.preflight.drain.facts import Room
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.drain import read_requests
from cnpg_unstick.sources.fetch import volume_names
from cnpg_unstick.sources.fields import Fields, fields_of
from cnpg_unstick.sources.live import Reader
from cnpg_unstick.sources.scheduling import read_node

_UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
_SHARED = (Subject.NODES, Subject.VOLUMES, Subject.BUDGETS)


class DrainReader(Reader):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader.api, reader.pods, reader.reach, reader.timings)
        self.nodes: tuple[Node, ...] = ()

    async def list_nodes(self) -> tuple[Node, ...]:
        bodies = each_item(self.api, resources.NODES.path(), page_size=SMALL_PAGE)
        self.nodes = tuple([read_node(body) async for body in bodies])
        return self.nodes

    async def add(self, bundle: Bundle, *subjects: Subject) -> None:
        bundle.nodes = self.nodes
        bundle.put(Subject.NODES, [])
        if Subject.VOLUMES in subjects:
            await self.put(
                bundle, Subject.VOLUMES, self.by_name(resources.VOLUMES, None, volume_names(bundle))
            )
        if Subject.BUDGETS in subjects:
            await self.put(bundle, Subject.BUDGETS, self._own_budgets(bundle))
        await super().add(bundle, *(subject for subject in subjects if subject not in _SHARED))

    async def _own_budgets(self, bundle: Bundle) -> list[Json]:
        path = resources.BUDGETS.path(bundle.cluster.namespace)
        bundle.namespace_budgets = await self._recent(path, partial(list_items, self.api, path), inf)
        return [
            body
            for body in bundle.namespace_budgets
            if fields_of("PodDisruptionBudget", body)["metadata"]["labels"].text("cnpg.io/cluster")
            == bundle.cluster.name
        ]

    async def room(self, drained: frozenset[str]) -> Room | str:
        """Text says why it is unknown."""
        return await self._recent("room", partial(self._count_pods, drained), inf)

    async def _count_pods(self, drained: frozenset[str]) -> Room | str:
        free = {node.name: defaultdict(Fraction, node.allocatable) for node in self.nodes}
        displaced: dict[str, Fraction] = defaultdict(Fraction)
        try:
            async for body in each_item(self.api, resources.PODS.path(), _UNFINISHED, page_size=SMALL_PAGE):
                pod = fields_of("Pod", body)
                node = pod["spec"].text("nodeName")
                for name, amount in read_requests(pod["spec"]).items() if node in free else ():
                    free[node][name] -= amount
                    if node in drained and _comes_back_elsewhere(pod):
                        displaced[name] += amount
        except ApiError as error:
            return f"Cannot list the pods of all namespaces: {excerpt(error.message)}."
        return Room(free, displaced)


def _comes_back_elsewhere(pod: Fields) -> bool:
    """A static pod's owner is its Node."""
    owners = (owner.text("kind") for owner in pod["metadata"].each("ownerReferences"))
    return {"DaemonSet", "Node"}.isdisjoint(owners)
