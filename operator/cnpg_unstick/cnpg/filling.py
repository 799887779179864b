"""After 1.30 an init container fills a new instance's volumes, and its pod is pending meanwhile."""

from datetime import datetime

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import fills_by_init_container
from cnpg_unstick.model.instance import Filler, Instance
from cnpg_unstick.model.snapshot import Snapshot

INITDB, JOIN = "init", "join"

_TASKS = {
    INITDB: "initdb",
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


def made_a_second_database(filler: Filler, initdb_at: datetime | None) -> bool:
    """A second run alone proves nothing: a release may find the data, and leave it."""
    first_done_at = filler.first_done_at
    return filler.task == INITDB and bool(initdb_at and first_done_at and initdb_at > first_done_at)
