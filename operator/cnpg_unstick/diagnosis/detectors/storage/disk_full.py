"""DiskFull: a volume has to grow, and the operator does nothing meanwhile."""

from collections.abc import Iterator

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.waits import is_out_of_space, wal_pvc, wal_pvc_to_grow, wal_storage
from cnpg_unstick.diagnosis.checks import refused_write
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.detectors.storage.filling import metrics_at_rest, size_field
from cnpg_unstick.diagnosis.detectors.storage.why_full import why_full
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.primary_first import await_primary, primary_first
from cnpg_unstick.model.advice import Advice, Command, advise
from cnpg_unstick.model.cluster import Storage
from cnpg_unstick.model.commands import as_json, change, delete_unready, look, pvc_sizes
from cnpg_unstick.model.finding import AtOnce, Finding, pod_ref
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.needs import Afresh, Need
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import is_less
from cnpg_unstick.model.verdict import Confidence, Reason


def _events_if_full(snapshot: Snapshot) -> list[Need]:
    return [Afresh(Subject.EVENTS)] if refused_write(snapshot) else []


@detector(
    reads=(Subject.PVCS, Subject.EVENTS),
    also_reads=_events_if_full,
    confirms_with=lambda snapshot: (Subject.INSTANCE_LOGS, *metrics_at_rest(snapshot)),
    without_pods=True,
    when_quiet=True,
)
def full(snapshot: Snapshot) -> Iterator[Finding]:
    cluster, primary = snapshot.cluster, snapshot.primary
    stopped = [pod for pod in snapshot.instances if is_out_of_space(snapshot, pod)]
    if stopped or (cluster.phase == phases.DISK_FULL and Subject.PODS in snapshot.gaps):
        names = [pod.name for pod in stopped]
        first = next(iter(names), "")
        log, why = log_of(snapshot, first), why_full(snapshot, first)
        line = log.last(Sign.NO_SPACE)
        yield Finding(
            reason=Reason.DISK_FULL,
            subject=pod_ref(names[0]) if names else snapshot.ref,
            confidence=Confidence.PROVEN,
            onset=AtOnce(min(filter(None, (pod.ready_changed_at for pod in stopped)), default=None)),
            message=f"PostgreSQL has no room for WAL on {listed(names or ['an instance'])}. The operator has stopped: "
            "it does not fail over, create a pod or resize a PVC.",
            evidence=(*(log.quote(line) if line else ()), *why.evidence),
            advice=_cure(snapshot, names, wal_storage(snapshot)) + why.advice,
        )
    elif primary and (line := refused_write(snapshot)):
        why = why_full(snapshot, primary.name)
        yield Finding(
            reason=Reason.DISK_FULL,
            subject=pod_ref(primary.name),
            confidence=Confidence.PROVEN,
            onset=AtOnce(line.first_at),
            message=f"A volume of the primary, {primary.name}, is full. PostgreSQL runs, but writes that need more "
            "space fail.",
            evidence=(*log_of(snapshot, primary.name).quote(line), *why.evidence),
            advice=advise("Restart nothing: PostgreSQL might not start again.")
            + _make_room(snapshot, primary.name)
            + why.advice,
        )


def _make_room(snapshot: Snapshot, primary: str) -> Advice:
    """While it runs, so does the operator."""
    cluster = snapshot.cluster
    if growing := next(
        (pvc for pvc in snapshot.pvcs_of(primary) if is_less(pvc.capacity, pvc.request)), None
    ):
        return advise(
            f"PVC {growing.name} is being grown. See what the storage driver says.",
            look("describe", "pvc", growing.name),
        )
    has_tablespaces = any(storage.role == "PG_TABLESPACE" for storage in cluster.storage)
    field = "spec.storage.size" + (" or the size of the tablespace that is full" if has_tablespaces else "")
    also = "" if cluster.resizes_in_use else " and set resizeInUseVolumes: true"
    return advise(
        f"Raise {field}{also}, and the operator grows the PVCs. See the present sizes.", pvc_sizes(cluster)
    )


def _cure(snapshot: Snapshot, names: list[str], storage: Storage) -> Advice:
    primary = snapshot.cluster.current_primary
    never = advise("Promote nothing, and never delete WAL files by hand.")
    if primary in snapshot.missing and names:
        delete = advise(
            f"Delete the full pod of {listed(names)}, which keeps the operator from creating the primary's. "
            "Its data stays.",
            *map(delete_unready, names),
        )
        grown = [command for name in names for command in _resize(snapshot, name, storage)]
        advice = primary_first(snapshot, delete, *grown)
        return never + advice + (() if grown and advice != delete else advise("Then run explain again."))
    # While the primary is down, a standby that gets room first would be promoted.
    first = [primary] if primary in names else names
    if commands := [command for name in first for command in _resize(snapshot, name, storage)]:
        why = (
            f"Remove no pod. The spec already asks for {storage.size}. Grow the PVC of {listed(first)} itself"
        )
        if primary in names:
            grow = primary_first(snapshot, advise(f"{why}.", *commands))
        else:
            grow = advise(f"{why}, but only while the primary is ready.", await_primary(snapshot), *commands)
        return (
            never + grow + (advise("When the primary is ready, run explain again.") if first != names else ())
        )
    pvcs = [pvc for name in first if (pvc := wal_pvc(snapshot, name))]
    if growing := next((pvc for pvc in pvcs if is_less(pvc.capacity, pvc.request)), None):
        return never + advise(
            f"Remove no pod. PVC {growing.name} is being grown. See what the storage driver says.",
            look("describe", "pvc", growing.name),
        )
    return never + advise(
        f"Remove no pod. Raise {size_field(storage)}. The operator will not apply it, so then run explain again for "
        "the command that grows the right PVC. See the present sizes.",
        pvc_sizes(snapshot.cluster),
    )


def _resize(snapshot: Snapshot, instance: str, storage: Storage) -> list[Command]:
    """To the size that the spec asks for, if the PVC is short of that."""
    patch = as_json({"spec": {"resources": {"requests": {"storage": storage.size}}}})
    pvc = wal_pvc_to_grow(snapshot, instance)
    return [change(Step(Action.RESIZE, instance), "patch", "pvc", pvc.name, "-p", patch)] if pvc else []
