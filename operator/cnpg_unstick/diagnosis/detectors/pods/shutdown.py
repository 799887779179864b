"""ShutdownStuck: writes wait for a deleted pod to go. The kubelet ends that only after `stopDelay`."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.checks import archivers_complaint, commits_wait
from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.evidence import archivers_error, proven_by, quote_archiver
from cnpg_unstick.diagnosis.progress import is_shutting_down
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, Since, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason


@detector(reads=(Subject.NODES,), confirms_with=LOGS)
def holds_writes(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    for pod in () if cluster.is_changing_primary else snapshot.instances:
        hangs = _may_still_run(pod) and is_shutting_down(snapshot, pod)
        if not (hangs and pod.deletion_began and _writes_wait_for(snapshot, pod)):
            continue
        archives = pod is snapshot.primary and cluster.has_archive
        archiver_fails = archives and (archivers_complaint(snapshot) or archivers_error(snapshot, pod.name))
        cure = (
            "It waits for its WAL archiver, or for a long checkpoint. Check the archive's network, credentials and "
            "bucket."
            if archives
            else "It waits for a long checkpoint, or for a process that hangs."
        )
        yield Finding(
            reason=Reason.SHUTDOWN_STUCK,
            subject=pod_ref(pod.name),
            confidence=proven_by(archiver_fails),
            onset=Since(pod.deletion_began + cluster.smart_shutdown),
            message=f"{pod.name} does not finish shutting down, and writes wait for that, for up to "
            "stopDelay.",
            interim=f"{pod.name} is shutting down.",
            evidence=(*archivers_complaint(snapshot), *quote_archiver(snapshot, pod.name))
            if archives
            else (),
            advice=advise(
                f"{cure} Do not force the pod away: two servers could then run on its volume. Read its log.",
                look("logs", pod.name, "--all-containers"),
            ),
            explains=(pod_ref(pod.name),),
        )


def _may_still_run(pod: Instance) -> bool:
    """Silence does not show that PostgreSQL has stopped."""
    is_silent = not (pod.status or pod.postgres_answers or pod.has_no_socket)
    return is_silent or "is shutting down" in pod.connection_error


def _writes_wait_for(snapshot: Snapshot, pod: Instance) -> bool:
    primary = snapshot.primary
    return pod is primary or bool(primary and snapshot.primary_is_up and commits_wait(snapshot, primary))
