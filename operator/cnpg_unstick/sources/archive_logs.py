"""The logs that show why an archive fails. With the Barman Cloud plugin, PostgreSQL's has only an exit status."""

from collections.abc import Iterable

from cnpg_unstick.cnpg.pod_parts import BARMAN_SIDECAR
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.related import Job
from cnpg_unstick.sources.instance_logs import instance_lines
from cnpg_unstick.sources.objects import Objects

_MOST_LOGS = 4


def logs_about_the_archive(bundle: Objects, unfinished: Iterable[Job]) -> list[tuple[str, str, bool]]:
    """Each a pod, a container, and whether it is that container's previous run."""
    cluster, wanted = bundle.cluster, []
    for job in (job for job in unfinished if job.restores):
        # An attempt that has only just begun says nothing yet.
        if job.failed_pod not in ("", job.pod):
            wanted.append((job.failed_pod, job.container, False))
        if cluster.object_stores:
            wanted += [
                (pod, BARMAN_SIDECAR, False) for pod in dict.fromkeys((job.pod, job.failed_pod)) if pod
            ]
    is_troubled = cluster.is_replica or cluster.condition_is("ContinuousArchiving", "False")
    for pod in sorted(bundle.instances, key=lambda pod: pod.name != cluster.current_primary):
        is_needed = pod.name == cluster.current_primary and (
            is_troubled or (pod.status and pod.status.waiting_wal_files)
        )
        may_fetch = pod.status and not (pod.status.is_primary or pod.status.receiving_wal)
        if cluster.runs_barman_sidecar and not pod.inactive and (is_needed or may_fetch or not pod.ready):
            wanted.append((pod.name, BARMAN_SIDECAR, False))
    return wanted[:_MOST_LOGS]


def lines_in(container: str, tail: str) -> list[Json]:
    """How far a sidecar's log reaches back says nothing of PostgreSQL's."""
    lines = (line for of_source in instance_lines(tail).values() for line in of_source)
    return [line for line in lines if container != BARMAN_SIDECAR or line["sign"] != Sign.EXTENT]
