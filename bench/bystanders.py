"""Nodes, volumes, old Backups and their schedules, of the size that they have in production."""

import hashlib
from datetime import datetime, timedelta

from cnpg_unstick.model.units import format_time
from cnpg_unstick.sandbox.model.documents import Json

_LONG_AGO = "2025-01-01T00:00:00Z"
_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")


def _digest(*words: object) -> str:
    return hashlib.sha256(repr(words).encode()).hexdigest()


def _managed(body: Json, manager: str) -> Json:
    def fields(value: object) -> Json:
        return {f"f:{key}": fields(each) for key, each in value.items()} if isinstance(value, dict) else {}

    entry = {"manager": manager, "operation": "Update", "time": _LONG_AGO, "fieldsV1": fields(body)}
    name = body["metadata"]["name"]
    body["metadata"] |= {"uid": _digest(name)[:36], "resourceVersion": "1", "managedFields": [entry]}
    return body


def node(name: str, *, cordoned: bool) -> Json:
    """With the 50 images that a kubelet lists at most."""
    labels = {f"node.example.com/label-{number}": _digest(name, number)[:12] for number in range(20)}
    annotations = {f"node.example.com/note-{number}": _digest(name, number) for number in range(8)}
    amounts = {"cpu": "16", "memory": "64Gi", "pods": "110", "ephemeral-storage": "100Gi"}
    times = {"lastHeartbeatTime": _LONG_AGO, "lastTransitionTime": _LONG_AGO}
    repositories = [f"registry.example.com/some-team/some-service-{number}" for number in range(50)]
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": _LONG_AGO}
    body = {
        "metadata": {
            "name": name,
            "creationTimestamp": _LONG_AGO,
            "labels": {"kubernetes.io/hostname": name, **labels},
            "annotations": annotations,
        },
        "spec": {"unschedulable": True, "taints": [taint]} if cordoned else {},
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": [
                {"type": kind, "status": str(kind == "Ready"), "reason": f"Kubelet{kind}", **times}
                for kind in _CONDITIONS
            ],
            "images": [
                {"names": [f"{each}@sha256:{_digest(each)}", f"{each}:v1.2.3"], "sizeBytes": 10**8}
                for each in repositories
            ],
        },
    }
    return _managed(body, "kubelet")


def local_volume(name: str, node_name: str) -> Json:
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node_name]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}}
    return {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": {"nodeAffinity": affinity}}


def completed_backup(number: int, cluster: str, namespace: str) -> Json:
    name = f"{cluster}-nightly-{number}"
    details = ("backupId", "backupName", "beginLSN", "beginWal", "endLSN", "endWal", "destinationPath")
    secret = {"name": "backup-credentials", "key": "KEY"}
    body = {
        "metadata": {
            "name": name,
            "namespace": namespace,
            "creationTimestamp": _LONG_AGO,
            "labels": {"cnpg.io/cluster": cluster, "cnpg.io/scheduled-backup": f"{cluster}-nightly"},
        },
        "spec": {"cluster": {"name": cluster}, "method": "barmanObjectStore"},
        "status": {
            "phase": "completed",
            "startedAt": _LONG_AGO,
            "stoppedAt": _LONG_AGO,
            "instanceID": {"podName": f"{cluster}-1", "ContainerID": f"containerd://{_digest(name)}"},
            "s3Credentials": {"accessKeyId": secret, "secretAccessKey": secret},
            **{each: _digest(name, each)[:24] for each in details},
        },
    }
    return _managed(body, "manager")


def nightly_schedule(cluster: str, namespace: str, ran_at: datetime) -> Json:
    body = {
        "metadata": {"name": f"{cluster}-nightly", "namespace": namespace, "creationTimestamp": _LONG_AGO},
        "spec": {
            "cluster": {"name": cluster},
            "method": "barmanObjectStore",
            "schedule": f"0 {ran_at.minute} {ran_at.hour} * * *",
            "backupOwnerReference": "self",
        },
        "status": {
            "lastCheckTime": format_time(ran_at),
            "lastScheduleTime": format_time(ran_at),
            "nextScheduleTime": format_time(ran_at + timedelta(days=1)),
        },
    }
    return _managed(body, "manager")
