"""SourceNotFollowed: a replica cluster falls behind its source, under a healthy phase."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import LOGS, detector
from cnpg_unstick.diagnosis.evidence import Log, log_of, proven_by
from cnpg_unstick.diagnosis.replica_cluster import contradiction, fetch_error, follows_its_source
from cnpg_unstick.diagnosis.reported import log_while_reported
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import PgStatus
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Reason


@detector(also_reads=log_while_reported(Reason.SOURCE_NOT_FOLLOWED), confirms_with=LOGS, when_quiet=True)
def not_followed(snapshot: Snapshot) -> Iterator[Finding]:
    primary = snapshot.primary
    if not (snapshot.cluster.is_replica and snapshot.primary_is_up and primary and primary.status):
        return
    check = follows_its_source(snapshot, primary.name, primary.status)
    if not check.fails or primary.status.is_primary:  # one that is being demoted has not begun to follow
        return
    log = log_of(snapshot, primary.name)
    line, cure = _cause(snapshot, log, primary.status)
    is_of_postgres = line and line.sign is not Sign.CANNOT_RESTORE
    began = log.began(snapshot.now, line.sign) if line and is_of_postgres else check.began
    yield Finding(
        reason=Reason.SOURCE_NOT_FOLLOWED,
        subject=pod_ref(primary.name),
        confidence=proven_by(line or primary.status.replay_paused),
        onset=SinceLastProgress(began) if began else FirstSeen(),
        message=f"{check.message} Its data grows stale, and promoting it would lose the source's later writes.",
        interim=f"Waiting for this replica cluster to follow {_source(snapshot)}.",
        evidence=log.quote(line),
        advice=advise(
            f"Promote nothing. {cure} Read the log.", look("logs", primary.name, "--all-containers")
        ),
    )


def _source(snapshot: Snapshot) -> str:
    return f"the external cluster {snapshot.cluster.source}" if snapshot.cluster.source else "its source"


def _cause(snapshot: Snapshot, log: Log, status: PgStatus) -> tuple[InstanceLine | None, str]:
    source = _source(snapshot)
    if status.replay_paused:
        return log.after(Sign.STARTING).last(Sign.LIMIT_TOO_LOW), (
            "If the source has raised a limit such as max_connections, raise it as far in this Cluster's spec. "
            "If someone paused replay, ask them before you resume it."
        )
    if line := contradiction(snapshot, log):
        return line, (
            "Discard nothing until you know which of the two has the right data. Check that no other Cluster has "
            f"archived under the serverName of {source}."
        )
    if line := fetch_error(snapshot, log):
        return line, f"Correct the credentials or the address of the archive of {source}, and it catches up."
    line = log.ongoing(snapshot.now, Sign.WAL_REMOVED, Sign.CANNOT_CONNECT)
    if line and line.sign is Sign.WAL_REMOVED:
        return line, (
            f"The source no longer serves the WAL that is needed. Add an archive that has it to {source}, or "
            "create another replica cluster."
        )
    return line, f"Check the host, the network and the certificates of {source}, and it catches up."
