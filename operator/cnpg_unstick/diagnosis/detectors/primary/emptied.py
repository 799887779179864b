"""DataReplaced: the primary is well, and is a new, empty database."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.filling import made_a_second_database
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import logs
from cnpg_unstick.model.finding import AtOnce, Finding, pod_ref
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Confidence, Reason


@detector()
def initdb_ran_again(snapshot: Snapshot) -> Iterator[Finding]:
    pod, initdb_at = snapshot.primary, snapshot.cluster.backup.initdb_at
    if not (pod and pod.filler and initdb_at and made_a_second_database(pod.filler, initdb_at)):
        return
    yield Finding(
        reason=Reason.DATA_REPLACED,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=AtOnce(initdb_at),
        message=f"The primary, {pod.name}, serves a new and empty database. Its init container has run initdb a "
        "second time, as when its node restarts.",
        evidence=(f"Its system ID is of {format_time(initdb_at)}, after the pod was first set up.",),
        advice=advise(
            "Keep clients away, and discard no volume: only standbys, backups and this volume have the former data. "
            f"On the volume of {pod.name} it was renamed, and lies beside pgdata. See its new name.",
            logs(pod.name, pod.filler.container),
        ),
    )
