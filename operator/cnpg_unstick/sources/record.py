"""The repair record as it is stored: a Lease, with a versioned note in an annotation."""

import json
from datetime import datetime

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.record import HOLDS_A_SLOT, Claimed, Record, Stage
from cnpg_unstick.model.step import REPAIR_ACTIONS, Action, Step
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.timings import TIMINGS, Timings
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of

NOTE = PREFIX + "record"
STAGE_LABEL = PREFIX + "state"
SLOT_HOLDERS = f"{STAGE_LABEL} in ({','.join(HOLDS_A_SLOT)})"

_NAME_PREFIX = "cnpg-unstick-"
_VERSION = 1


class LaterRecordError(BadObjectError):
    """A later release wrote it, and may be at work on it."""


def lease_name(cluster: str) -> str:
    return _NAME_PREFIX + cluster


def cluster_key(lease: Json) -> str:
    return f"{lease['metadata']['namespace']}/{lease['metadata']['name'].removeprefix(_NAME_PREFIX)}"


def read_record(body: Json) -> Record:
    lease = fields_of("Lease", body)
    metadata, spec = lease["metadata"], lease["spec"]
    try:
        note = Fields(json.loads(metadata["annotations"].text(NOTE)), "its ")
        if (version := note.integer("version")) != _VERSION:
            problem = LaterRecordError if version > _VERSION else BadObjectError
            raise problem(f"its format is version {version}, and this release reads version {_VERSION}")
        return Record(
            cluster_uid=note.text("clusterUID"),
            operator_hash=note.text("operatorHash"),
            reason=Reason(note.text("reason")),
            began_at=_required_time(note, "beganAt"),
            original_pods=note.mapping("originalPods"),
            stage=Stage(note.text("state")),
            steps=tuple(map(_read_claimed, note.each("steps"))),
            remaining=tuple(map(_read_step, note.each("remaining"))),
            withdrawals=note.integer("withdrawals"),
            failure=excerpt(note.text("failure")) or None,
            retry=note.text("retry") if "retry" in note else None,
            inherited_retry=note.text("inheritedRetry") if "inheritedRetry" in note else None,
            holder=spec.text("holderIdentity") or None,
            renewed_at=spec.time("renewTime"),
            resource_version=metadata.text("resourceVersion") or None,
        )
    except (ValueError, AttributeError, RecursionError) as error:
        name = metadata.text("name")
        raise (LaterRecordError if isinstance(error, LaterRecordError) else BadObjectError)(
            f"the repair record in Lease {name} cannot be read ({excerpt(str(error), 120)})"
        ) from error


def _required_time(fields: Fields, key: str) -> datetime:
    if moment := fields.time(key):
        return moment
    raise BadObjectError(f"it has no {key}")


def _read_step(fields: Fields) -> Step:
    action = Action(fields.text("action"))
    if action not in REPAIR_ACTIONS:
        raise ValueError(f"no repair takes the step {action}")
    return Step(action, fields.text("pod"))


def _read_claimed(fields: Fields) -> Claimed:
    return Claimed(
        step=_read_step(fields),
        witness=fields.text("witness"),
        generation=fields.integer("generation"),
        at=_required_time(fields, "at"),
        progress_at=fields.time("progressAt"),
        done_at=fields.time("doneAt"),
    )


def as_lease(record: Record, cluster: Cluster, timings: Timings = TIMINGS) -> Json:
    note = {
        "version": _VERSION,
        "clusterUID": record.cluster_uid,
        "operatorHash": record.operator_hash,
        "reason": record.reason,
        "beganAt": _time(record.began_at),
        "originalPods": dict(record.original_pods),
        "state": record.stage,
        "steps": [_claimed(claimed) for claimed in record.steps],
        "remaining": [_step(step) for step in record.remaining],
        "withdrawals": record.withdrawals,
        "failure": record.failure,
        "retry": record.retry,
        "inheritedRetry": record.inherited_retry,
    }
    metadata: Json = {
        "name": lease_name(cluster.name),
        "namespace": cluster.namespace,
        "labels": {STAGE_LABEL: record.stage.value},
        "annotations": {NOTE: json.dumps(note, separators=(",", ":"))},
        "ownerReferences": [cluster.reference],
    }
    if record.resource_version:
        metadata["resourceVersion"] = record.resource_version
    spec = {
        "holderIdentity": record.holder,
        "renewTime": _time(record.renewed_at),
        "leaseDurationSeconds": timings.claim_lifetime.seconds,
    }
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}


def _time(moment: datetime | None) -> str | None:
    return format_time(moment, precise=True) if moment else None


def _step(step: Step) -> Json:
    return {"action": step.action, "pod": step.pod}


def _claimed(claimed: Claimed) -> Json:
    times = {"at": claimed.at, "progressAt": claimed.progress_at, "doneAt": claimed.done_at}
    return {
        **_step(claimed.step),
        "witness": claimed.witness,
        "generation": claimed.generation,
        **{key: _time(moment) for key, moment in times.items() if moment},
    }
