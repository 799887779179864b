"""The kinds of Cluster that can be simulated, and the spec of each as the operator defaults it."""

from dataclasses import dataclass, field
from typing import Literal

from cnpg_unstick.sandbox.model.configuration import DEFAULTS
from cnpg_unstick.sandbox.model.documents import Json, merged


@dataclass(frozen=True)
class Shape:
    """The default is the Cluster of the founding stall."""

    instances: int = 3
    # "legacy" is minSyncReplicas and maxSyncReplicas; the last two are values of dataDurability.
    synchronous: Literal["none", "legacy", "required", "preferred"] = "legacy"
    number: int = 1
    update_method: Literal["switchover", "restart"] = "switchover"
    supervised: bool = False
    budgets: bool = True
    replica_cluster: bool = False
    logical_slots: tuple[str, ...] = ()
    image: str = "ghcr.io/cloudnative-pg/postgresql:17.5"
    parameters: dict[str, str] = field(default_factory=dict)
    spec_patch: Json = field(default_factory=dict)  # anything else, as a merge patch

    def spec(self) -> Json:
        spec = {
            **_DEFAULT_SPEC,
            "enablePDB": self.budgets,
            "imageName": self.image,
            "instances": self.instances,
            "postgresql": {
                "parameters": {"archive_mode": "on", **DEFAULTS, **self.parameters},
                "syncReplicaElectionConstraint": {"enabled": False},
            },
            "primaryUpdateMethod": self.update_method,
            "primaryUpdateStrategy": "supervised" if self.supervised else "unsupervised",
        }
        if self.replica_cluster:
            spec |= _REPLICA_CLUSTER
        return merged(merged(spec, self._replication()), self.spec_patch)

    def _replication(self) -> Json:
        number = min(self.number, self.instances - 1)  # the operator's webhook refuses more
        if self.synchronous == "none" or number == 0:
            return {}
        if self.synchronous == "legacy":
            return {"minSyncReplicas": number, "maxSyncReplicas": number}
        stanza = {"method": "any", "number": number, "dataDurability": self.synchronous}
        return {"postgresql": {"synchronous": stanza}}


_DEFAULT_SPEC: Json = {
    "affinity": {"podAntiAffinityType": "preferred"},
    "bootstrap": {"initdb": {"database": "app", "encoding": "UTF8", "owner": "app"}},
    "enableSuperuserAccess": False,
    "failoverDelay": 0,
    "logLevel": "info",
    "maxSyncReplicas": 0,
    "minSyncReplicas": 0,
    "postgresGID": 26,
    "postgresUID": 26,
    "replicationSlots": {
        "highAvailability": {"enabled": True, "slotPrefix": "_cnpg_"},
        "synchronizeReplicas": {"enabled": True},
        "updateInterval": 30,
    },
    "resources": {},
    "smartShutdownTimeout": 180,
    "startDelay": 3600,
    "stopDelay": 1800,
    "storage": {"resizeInUseVolumes": True, "size": "1Gi"},
    "switchoverDelay": 3600,
}
_REPLICA_CLUSTER: Json = {
    "bootstrap": {"pg_basebackup": {"source": "origin"}},
    "externalClusters": [{"name": "origin", "connectionParameters": {"host": "origin-rw"}}],
    "replica": {"enabled": True, "source": "origin"},
}
