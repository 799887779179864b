"""Takes several Clusters through one operator upgrade, so that scenarios share its minutes."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import pykube
from pykube.query import Query

from e2e.harness.barman import Plugin
from e2e.harness.cnpg import Operator
from e2e.harness.controller import Controller
from e2e.harness.database import NAMESPACE_LABEL, Database
from e2e.harness.kube import Cluster, Kube
from e2e.harness.settings import Settings
from e2e.harness.shapes import Shape, Upgrade
from e2e.harness.target import RefusedError
from e2e.harness.waiting import eventually, unchanging

CLUSTERS_AT_ONCE = 7
RECONCILIATION = "cnpg.io/reconciliationLoop"
STALL_CONFIRMED_AFTER = 10  # through an open gate, the operator removes the next pod within five seconds


class Need(NamedTuple):
    upgrade: Upgrade
    shape: Shape


class Fleet:
    def __init__(self, kube: Kube, settings: Settings) -> None:
        self.kube = kube
        self.operator = Operator(kube, settings)
        self.plugin = Plugin(kube, settings)
        self.controller = Controller(kube, settings)
        self.postgres_image = settings.postgres_image
        self._upgrade: Upgrade | None = None
        self._databases: dict[str, Database] = {}

    def refuse_strangers(self) -> None:
        if not self.kube.kubectl("get", "crd", "clusters.postgresql.cnpg.io", "--ignore-not-found"):
            return
        ours = {namespace.name for namespace in self._namespaces()}
        for cluster in Query(self.kube.api, Cluster, pykube.all):
            if cluster.namespace not in ours:
                raise RefusedError(f"refusing to replace the operator of {cluster.namespace}/{cluster.name}")

    def provide(self, need: Need, later: Sequence[Need]) -> Database:
        """The Cluster for this test. If it has to be made, those of the next tests are made with it."""
        in_place = need.upgrade == self._upgrade and self.operator.version == need.upgrade.new
        if not (in_place and need.shape.name in self._databases):
            alike = takewhile(lambda each: each.upgrade == need.upgrade, [need, *later])
            shapes = {each.shape.name: each.shape for each in alike}
            self._prepare(need.upgrade, list(shapes.values())[:CLUSTERS_AT_ONCE])
        self.controller.deploy()  # first, so that it sees the rollout that precedes the stall
        database = self._databases[need.shape.name]
        database.cluster().patch({"metadata": {"annotations": {RECONCILIATION: None}}})
        if need.shape.stalls:
            eventually("the rollout to stall", database.is_split)
            unchanging("the number of steps", lambda: len(database.history.steps), STALL_CONFIRMED_AFTER)
        return database

    def launch(self, shape: Shape) -> Database:
        """One more Cluster beside those there are, with a client of its own for use in a thread."""
        database = Database(Kube(self.kube.kubeconfig), shape, self.postgres_image)
        database.create()
        eventually(f"{database.namespace} to be healthy", database.is_healthy, timeout=600, interval=2)
        database.start_history()
        self._databases[shape.name] = database
        return database

    def discard(self, database: Database) -> None:
        self._databases.pop(database.shape.name).history.stop()
        for volume in database.volumes():  # advice may have kept one
            if volume.obj["spec"]["persistentVolumeReclaimPolicy"] == "Retain":
                volume.patch({"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
        self._delete(database.namespace)

    def clear(self) -> None:
        """Remove every Cluster of this run, and of any run before it."""
        for database in list(self._databases.values()):
            self.discard(database)
        for namespace in self._namespaces():
            self._delete(namespace.name)
        eventually("the test namespaces to go", lambda: not self._namespaces())

    def _prepare(self, upgrade: Upgrade, shapes: list[Shape]) -> None:
        self._upgrade = None
        self.clear()
        self.operator.install(upgrade.old)
        if any(shape.barman for shape in shapes):
            self.plugin.install()
        databases = [Database(self.kube, shape, self.postgres_image) for shape in shapes]
        for database in databases:
            database.create()
        for database in databases:
            eventually(f"{database.namespace} to be healthy", database.is_healthy, timeout=900, interval=2)
            # The new operator meets each Cluster when its test begins. Seven stalls at once starve two cores.
            database.cluster().patch({"metadata": {"annotations": {RECONCILIATION: "disabled"}}})
            database.start_history()
            self._databases[database.shape.name] = database

        self.operator.install(upgrade.new)
        self._upgrade = upgrade

    def _namespaces(self) -> list[pykube.Namespace]:
        return list(Query(self.kube.api, pykube.Namespace).filter(selector=NAMESPACE_LABEL))

    def _delete(self, namespace: str) -> None:
        self.kube.kubectl("delete", "namespace", namespace, "--wait=false", "--ignore-not-found")
        # Left alone, a primary may take minutes over its shutdown.
        self.kube.kubectl("delete", "pods", "--all", "-n", namespace, "--grace-period=1", "--wait=false")
