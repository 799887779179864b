"""The Clusters that scenarios ask for, and the operator upgrades that they go through."""

from dataclasses import dataclass, field
from typing import NamedTuple

from e2e.harness.kube import Object
from e2e.harness.settings import Settings

CLUSTER_NAME = "pg"
PREFIX = "cnpg-unstick.io/"
OBJECT_STORE = "backups"


class Upgrade(NamedTuple):
    old: str
    new: str

    def __str__(self) -> str:
        return self.old if self.old == self.new else f"{self.old}-to-{self.new}"


SETTING_ADDED = Upgrade("1.26.1", "1.27.0")
HASH_CHANGED = Upgrade("1.27.0", "1.27.1")
NO_UPGRADE = Upgrade(Settings.from_environment().version, Settings.from_environment().version)


@dataclass(frozen=True)
class Shape:
    """Neighbouring tests that ask for shapes of the same name share one Cluster."""

    name: str
    spec: Object = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    barman: bool = False

    @property
    def stalls(self) -> bool:
        return "maxSyncReplicas" in self.spec or "synchronous" in self.spec.get("postgresql", {})

    def manifest(self, namespace: str, image: str) -> Object:
        annotations = {PREFIX + key: value for key, value in self.annotations.items()}
        defaults = {"instances": 3, "primaryUpdateMethod": "switchover", "storage": {"size": "1Gi"}}
        # With no request, PostgreSQL would stand still whenever the operator or the controller is busy.
        defaults["resources"] = {"requests": {"cpu": "40m"}}
        if self.barman:
            plugin = {"name": "barman-cloud.cloudnative-pg.io", "isWALArchiver": True}
            defaults["plugins"] = [{**plugin, "parameters": {"barmanObjectName": OBJECT_STORE}}]
            # There is no bucket, and failing archiving would refuse a switchover by itself.
            annotations["cnpg.io/skipWalArchiving"] = "enabled"
        return {
            "apiVersion": "postgresql.cnpg.io/v1",
            "kind": "Cluster",
            "metadata": {"name": CLUSTER_NAME, "namespace": namespace, "annotations": annotations},
            "spec": {"imageName": image, **defaults, **self.spec},
        }


def synchronous(name: str, **spec: object) -> Shape:
    """Three instances, as in the upstream report of the stall."""
    parameters = {
        "hot_standby_feedback": "on",
        "max_connections": "400",
        "pg_stat_statements.max": "10000",
        "pg_stat_statements.track": "all",
    }
    return Shape(
        name, {"minSyncReplicas": 1, "maxSyncReplicas": 1, "postgresql": {"parameters": parameters}, **spec}
    )


def pair(name: str) -> Shape:
    return Shape(name, {"instances": 2}, annotations={"stall-after": "30s"})


def brisk(name: str, instances: int, **spec: object) -> Shape:
    """For scenarios that time nothing: its primary does not wait three minutes for clients to leave."""
    return Shape(name, {"instances": instances, "smartShutdownTimeout": 5, **spec}, {"stall-after": "30s"})


def required_synchronous(name: str, **spec: object) -> Shape:
    """By the newer API, under which commits wait for a standby however long it is away."""
    return Shape(name, {"postgresql": {"synchronous": {"method": "any", "number": 1}}, **spec})
