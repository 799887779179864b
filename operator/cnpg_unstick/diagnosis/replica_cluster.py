"""Whether a replica cluster follows its source, by stream or by archive. A quiet source is no fault."""

from datetime import timedelta

from cnpg_unstick.diagnosis.evidence import Log, log_of
from cnpg_unstick.model.check import Check, failed, passed, unknown
from cnpg_unstick.model.instance import PgStatus
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot

_LATELY = timedelta(minutes=1)  # PostgreSQL asks the archive again every five seconds
_A_BLIP = timedelta(seconds=10)


def contradiction(snapshot: Snapshot, log: Log) -> InstanceLine | None:
    """The source has a history that this instance does not share."""
    return log.ongoing(snapshot.now, Sign.FORKED, Sign.PRIMARY_BEHIND)


def fetch_error(snapshot: Snapshot, log: Log) -> InstanceLine | None:
    """Of those since the archive last answered, one that has the store's own words if any has."""
    since = log.after(Sign.FETCH_ANSWERED)
    last = since.ongoing(snapshot.now, Sign.CANNOT_RESTORE)
    return last and next((x for x in reversed(since.all(Sign.CANNOT_RESTORE)) if "exception" in x.text), last)


def follows_its_source(snapshot: Snapshot, name: str, status: PgStatus) -> Check:
    """Of the designated primary."""
    cluster, log = snapshot.cluster, log_of(snapshot, name)
    if status.replay_paused:
        return failed(f"Replay is paused on {name}, the designated primary of this replica cluster.", name)
    if contradiction(snapshot, log):
        return failed(f"{name} is on a timeline that the source of this replica cluster contradicts.", name)
    if status.receiving_wal:
        return passed(f"{name} streams from the source of this replica cluster.")
    if line := fetch_error(snapshot, log):
        # The sidecar logs so much that its tail seldom reaches back to the first failure.
        answered = log.last(Sign.FETCH_ANSWERED)
        began = answered.at if answered else line.first_at if line.at - line.first_at < _A_BLIP else None
        return failed(
            f"{name} cannot fetch WAL from the archive of this replica cluster's source.", name, began=began
        )
    if cluster.streams_from_source and not cluster.fetches_from_source:
        return failed(f"{name} does not stream from the source of this replica cluster.", name)
    # It archives each file that it has restored, and asks for none while it delays replay.
    moments = (status.archived_at, *(line.at for line in log.all(Sign.FETCH_ANSWERED)))
    if any(snapshot.now - at < _LATELY + cluster.postgres.apply_delay for at in moments if at):
        instead = ", and does not stream" if cluster.streams_from_source else ""
        return passed(f"{name} follows the archive of this replica cluster's source{instead}.")
    where = "its sidecar's log" if cluster.runs_barman_sidecar else "its log"
    return unknown(
        f"{name} has restored no WAL lately. Only an answer of the archive in {where} would show that the source "
        "of this replica cluster is merely quiet."
    )
