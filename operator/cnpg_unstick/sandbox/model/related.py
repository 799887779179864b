"""The objects that belong to no Cluster: the nodes, their volumes, and the operator's Deployment and Lease."""

from functools import cache, lru_cache

from cnpg_unstick.sandbox.model.documents import Json, micro_timestamp, timestamp
from cnpg_unstick.sandbox.model.environment import NODES, Operator, node_address

OPERATOR_NAMESPACE = "cnpg-system"
KUBELET_PORT = 10250

_OPERATOR_NAME = "cnpg-controller-manager"
_OPERATOR_LABELS = {"app.kubernetes.io/name": "cloudnative-pg"}
_RENEWAL_INTERVAL = 2


@cache
def nodes(cordoned: frozenset[str] = frozenset(), silent: frozenset[str] = frozenset()) -> list[Json]:
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"unschedulable": True} if name in cordoned else {},
            "status": {
                "addresses": [{"type": "InternalIP", "address": node_address(name)}],
                "conditions": [{"type": "Ready", "status": "Unknown" if name in silent else "True"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            },
        }
        for name, labels in NODES.items()
    ]


def local_volume(name: str, node: str) -> Json:
    there = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "local": {"path": f"/volumes/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [there]}]}},
    }
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def operator_deployment(operator: Operator, now: float) -> Json:
    return _deployment(operator, rolling_out=now < operator.leads_from, stopped=now >= operator.stopped_at)


def operator_lease(operator: Operator, now: float) -> Json:
    """Nobody holds it during a rollout. An operator that was stopped leaves it to expire."""
    spec: Json = {"holderIdentity": "", "leaseDurationSeconds": 15, "leaseTransitions": operator.generation}
    held_for = min(now, operator.stopped_at) - operator.leads_from
    if held_for >= 0:
        spec |= {
            "holderIdentity": f"{_OPERATOR_NAME}-{operator.release.commit}-{operator.generation}",
            "acquireTime": micro_timestamp(operator.leads_from),
            "renewTime": micro_timestamp(operator.leads_from + held_for - held_for % _RENEWAL_INTERVAL),
        }
    metadata = {"name": "db9c8771.cnpg.io", "namespace": OPERATOR_NAMESPACE}
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}


@lru_cache(maxsize=256)
def _deployment(operator: Operator, *, rolling_out: bool, stopped: bool) -> Json:
    variables = {"OPERATOR_IMAGE_NAME": operator.release.image}
    if operator.updates_in_place:
        variables["ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES"] = "true"
    container = {
        "name": "manager",
        "image": operator.release.image,
        "command": ["/manager"],
        "args": ["controller", "--leader-elect"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
    }
    availability = {
        "type": "Available",
        "status": str(not stopped),
        "reason": "MinimumReplicasUnavailable" if stopped else "MinimumReplicasAvailable",
        "lastTransitionTime": timestamp(operator.stopped_at if stopped else operator.leads_from - 60),
    }
    counters = {"replicas": 2 if rolling_out else 1, "updatedReplicas": 1}
    counters |= {} if stopped else {"readyReplicas": 1, "availableReplicas": 1}
    counters |= {"unavailableReplicas": 1} if stopped or rolling_out else {}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": _OPERATOR_NAME,
            "namespace": OPERATOR_NAMESPACE,
            "labels": _OPERATOR_LABELS,
            "generation": operator.generation,
        },
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": _OPERATOR_LABELS},
            "template": {"metadata": {"labels": _OPERATOR_LABELS}, "spec": {"containers": [container]}},
        },
        "status": {"observedGeneration": operator.generation, "conditions": [availability], **counters},
    }
