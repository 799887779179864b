"""Everything that runs in the simulator's event loop."""

import asyncio
import time
from contextlib import suppress

from cnpg_unstick.sandbox.control_plane import ControlPlane
from cnpg_unstick.sandbox.model import Cluster, World, related
from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.model.environment import NODES
from cnpg_unstick.sandbox.simulator.client import PASSING_ERRORS, Client
from cnpg_unstick.sandbox.simulator.mirror import Mirror
from cnpg_unstick.sandbox.simulator.network import Network
from cnpg_unstick.sandbox.simulator.player import Player
from cnpg_unstick.sandbox.simulator.pod_link import end_pod
from cnpg_unstick.sandbox.simulator.publisher import Publisher

_INTERVAL = 0.1


class Simulator:
    def __init__(self, plane: ControlPlane, world: World, tasks: asyncio.TaskGroup, client: Client) -> None:
        self.lock = asyncio.Lock()  # held by whoever changes the model
        self.players: dict[tuple[str, str], Player] = {}
        self._world, self._tasks, self._client = world, tasks, client
        self._clusters = Mirror(client, "/apis/postgresql.cnpg.io/v1/clusters", self._wake_player)
        self._pods = Mirror(client, "/api/v1/pods", self._wake_player)
        self._surroundings = Publisher(client)
        network = Network(self.players.values, plane.certificate, plane.key)
        for job in (self._clusters.follow(), self._pods.follow(), network.serve(plane.egress_socket)):
            tasks.create_task(job)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            with suppress(*PASSING_ERRORS):
                await self.publish_related()
                await self._finish_orphans()

    async def add(self, clusters: list[Cluster]) -> None:
        players = [Player(self._client, self._clusters, self._pods, self.lock, each) for each in clusters]
        for outcome in await asyncio.gather(*map(self._begin, players), return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def sync(self, *, reread: bool) -> None:
        """Exchange everything once. While the API server is away, that is nothing."""
        with suppress(*PASSING_ERRORS):
            if reread:
                await asyncio.gather(self._clusters.refresh(), self._pods.refresh())
            await self.publish_related()
            await asyncio.gather(*(player.sync() for player in self.players.values()))

    async def publish_related(self) -> None:
        operator, now = self._world.environment.operator, time.time()
        deployment, lease = (
            related.operator_deployment(operator, now),
            related.operator_lease(operator, now),
        )
        nodes = related.nodes(silent=frozenset(self._world.environment.silent_nodes))
        await self._surroundings.publish([*nodes, lease, deployment])

    async def _begin(self, player: Player) -> None:
        key = (player.cluster.namespace, player.cluster.name)
        self.players[key] = player
        try:
            await player.create()
        except BaseException:
            del self.players[key], self._world.clusters[key]
            raise
        self._tasks.create_task(self._play(key, player))

    async def _play(self, key: tuple[str, str], player: Player) -> None:
        await player.play()
        async with self.lock:
            del self.players[key], self._world.clusters[key]

    def _wake_player(self, changed: Json) -> None:
        if player := self._player_of(changed):
            player.wake.set()

    def _player_of(self, document: Json) -> Player | None:
        metadata = document["metadata"]
        cluster = metadata.get("labels", {}).get("cnpg.io/cluster", metadata["name"])
        return self.players.get((metadata["namespace"], cluster))

    async def _finish_orphans(self) -> None:
        """A deleted pod waits for its kubelet, also when its Cluster is gone."""
        for pod in list(self._pods.objects.values()):
            waiting = (
                pod["metadata"].get("deletionGracePeriodSeconds") and pod["spec"].get("nodeName") in NODES
            )
            if waiting and not self._player_of(pod):
                await end_pod(self._client, pod, at_once=True)
