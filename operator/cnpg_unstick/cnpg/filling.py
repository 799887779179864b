"""After 1.30 an init container fills a new instance's volumes, and its pod is pending meanwhile."""

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import fills_by_init_container
from cnpg_unstick.model.instance import Filler, Instance
from cnpg_unstick.model.snapshot import Snapshot

JOIN = "join"

_TASKS = {
    "init": "initdb",
    JOIN: "join",
    "pgbasebackup": "base backup",
    "restore": "restore",
    "restoresnapshot": "restore from a snapshot",
}


def name_of(filler: Filler) -> str:
    return _TASKS.get(filler.task, "bootstrap")


def resumes_filling(snapshot: Snapshot) -> bool:
    """Whether the operator gives an unfinished PVC a new pod by itself, which starts the work afresh."""
    return any(pod.filler for pod in snapshot.instances) or fills_by_init_container(
        operator_version(snapshot)
    )


def is_yet_to_be_filled(snapshot: Snapshot, pod: Instance) -> bool:
    """The container alone does not show that: the kubelet runs it again when a pod's node has restarted."""
    pvcs = snapshot.pvcs_of(pod.name)
    is_new = bool(pvcs) and all(pvc.initializing for pvc in pvcs)
    return is_new and pod.filling is not None and pod.name != snapshot.cluster.current_primary
