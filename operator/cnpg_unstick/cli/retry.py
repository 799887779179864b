"""`retry`."""

from dataclasses import replace

from cnpg_unstick.cli.connect import Connection, connected
from cnpg_unstick.cli.exits import CannotTellError, Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.terminal import Screen
from cnpg_unstick.cnpg.operator import unknown_release
from cnpg_unstick.cnpg.releases import caveat_of
from cnpg_unstick.execution.advance import store
from cnpg_unstick.model.record import Record, Stage
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason, Repairing
from cnpg_unstick.repair.decide import decide


def retry(target: Target) -> Exit:
    return connected(target, lambda connection: _retry(connection, str(target.name)))


async def _retry(connection: Connection, name: str) -> Exit:
    """Writes the record, not the annotation: that needs no operator, and a GitOps tool sees no drift."""
    bundle = await connection.reader.survey(connection.namespace, name)
    snapshot = bundle.snapshot(connection.api.now())
    if Subject.RECORD in snapshot.gaps and not snapshot.record_is_corrupt:
        raise CannotTellError(snapshot.why_unknown(Subject.RECORD))
    if version := unknown_release(snapshot):
        Screen().say(caveat_of(version), style="dim")
    record, cluster = snapshot.record, snapshot.cluster
    if snapshot.record_is_corrupt:
        [lease] = bundle.objects[Subject.RECORD]
        record = Record(
            cluster_uid=cluster.uid,
            operator_hash=cluster.operator_hash,
            reason=Reason.UNEXPLAINED,
            began_at=snapshot.now,
            resource_version=lease["metadata"]["resourceVersion"],
        )
    elif record is None or not _has_failed(record, snapshot):
        Screen().say(f"Cluster {cluster.key} has no failed repair. Nothing was changed.")
        return Exit.FINE
    await store(
        connection.effects,
        replace(record, stage=Stage.CLOSED, holder=None),
        cluster,
        connection.reader.timings,
    )
    Screen().say(
        f"Cleared the failed repair of Cluster {cluster.key}. If the Cluster is still stalled, a new repair can start."
    )
    return Exit.FINE


def _has_failed(record: Record, snapshot: Snapshot) -> bool:
    """Also where its actor left before it could write that down."""
    return record.stage is Stage.FAILED or decide(snapshot).verdict.repairing is Repairing.FAILED
