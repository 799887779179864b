"""The waits of the operator's loop that lie ahead of pod creation. While one holds, no pod comes back."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import has_unknown_phase, plugin_outage
from cnpg_unstick.cnpg.operator_log import HOOK_STOPPED, latest_line_on_hooks
from cnpg_unstick.model.cluster import BARMAN_CLOUD, Storage
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.related import PVC
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import is_less

NO_SPACE_EXIT_CODE = 4
_GIVES_UP_WITHIN = timedelta(seconds=30)  # the manager looks at the disk before it starts PostgreSQL

_CONDITION_REASON = re.compile(r"[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?")


@dataclass(frozen=True, slots=True)
class Unseen:
    """Whether the wait holds cannot be told."""

    why: str


Wait = Callable[[Snapshot], str | Unseen | None]  # text completes "while …"


def _when(holds: Callable[[Snapshot], object], what: str) -> Wait:
    return lambda snapshot: what if holds(snapshot) else None


def _unseen(snapshot: Snapshot, subject: Subject) -> Unseen:
    return Unseen(snapshot.why_unknown(subject))


def _phase(snapshot: Snapshot) -> str | Unseen | None:
    phase = snapshot.cluster.phase
    if has_unknown_phase(snapshot):
        return Unseen(
            f'The phase "{phase}" is new in this release, and may mean that the operator makes no pod.'
        )
    holds = phase in phases.AHEAD_OF_POD_CREATION and not was_unreachable_for_a_moment(snapshot)
    return f'the phase is "{phase}"' if holds else None


def was_unreachable_for_a_moment(snapshot: Snapshot) -> bool:
    """The operator sets that phase as the last pod goes down. It waits only while one is ready, but the phase stays."""
    none_is_up = Subject.PODS not in snapshot.gaps and not any(pod.up for pod in snapshot.instances)
    return snapshot.cluster.phase == phases.STATUS_UNREACHABLE and none_is_up


def _has_invalid_condition(snapshot: Snapshot) -> bool:
    return any(not _CONDITION_REASON.fullmatch(c.reason) for c in snapshot.cluster.conditions.values())


def _other_major(snapshot: Snapshot) -> str | None:
    has, wanted = snapshot.cluster.postgres.major, snapshot.cluster.requested_major
    return (
        f"the spec asks for PostgreSQL {wanted} and the data is of {has}"
        if wanted not in (None, has)
        else None
    )


def _ownerless_pvcs(snapshot: Snapshot) -> str | None:
    in_use = {name for instance in snapshot.instances for name in instance.pvcs}
    strays = [pvc.name for pvc in snapshot.pvcs or () if pvc.name in in_use and not pvc.is_owned]
    return f"the Cluster does not own PVC {listed(strays)}" if strays else None


def missing_object_stores(snapshot: Snapshot) -> list[str]:
    found = snapshot.object_stores
    return [] if found is None else [name for name in snapshot.cluster.object_stores if name not in found]


def _object_stores(snapshot: Snapshot) -> str | Unseen | None:
    if missing := missing_object_stores(snapshot):
        return f"ObjectStore {listed(missing)}, which the Barman Cloud plugin asks for, is missing"
    stores = snapshot.cluster.object_stores
    if not stores or snapshot.object_stores is not None:
        return None
    if (line := latest_line_on_hooks(snapshot)) and line.detail == BARMAN_CLOUD:
        return f"the Barman Cloud plugin stops its loop, as it does for want of ObjectStore {listed(stores)}"
    return _unseen(snapshot, Subject.OBJECT_STORES)


def plugins_with_unknown_hooks(snapshot: Snapshot) -> list[str]:
    cluster = snapshot.cluster
    return [name for name in cluster.needed_plugins if name not in (BARMAN_CLOUD, *cluster.hookless_plugins)]


def _other_hooks(snapshot: Snapshot) -> str | Unseen | None:
    """Only the operator's log shows what a plugin makes of the Cluster."""
    if not (plugins := plugins_with_unknown_hooks(snapshot)):
        return None
    if snapshot.operator_log is None:
        return _unseen(snapshot, Subject.OPERATOR_LOG)
    line = latest_line_on_hooks(snapshot)
    if line and line.message != HOOK_STOPPED:
        return None
    if line and line.is_current(snapshot.now):
        return f"plugin {line.detail} stops its loop"
    return Unseen(
        f"The end of the operator's log does not show its loop getting past plugin {listed(plugins)}."
    )


def log_for_hooks(snapshot: Snapshot) -> list[Subject]:
    stores_unseen = snapshot.cluster.object_stores and Subject.OBJECT_STORES in snapshot.gaps
    return [Subject.OPERATOR_LOG] if stores_unseen or plugins_with_unknown_hooks(snapshot) else []


def is_out_of_space(snapshot: Snapshot, pod: Instance) -> bool:
    trouble = pod.trouble
    if not (trouble and trouble.container == "postgres" and trouble.exit_code == NO_SPACE_EXIT_CODE):
        return False
    return pod.running_since is None or snapshot.now - pod.running_since < _GIVES_UP_WITHIN


def wal_storage(snapshot: Snapshot) -> Storage:
    return next((s for s in snapshot.cluster.storage if s.role == "PG_WAL"), snapshot.cluster.storage[0])


def wal_pvc(snapshot: Snapshot, instance: str) -> PVC | None:
    name = instance + wal_storage(snapshot).suffix
    return next((pvc for pvc in snapshot.pvcs or () if pvc.name == name), None)


def wal_pvc_to_grow(snapshot: Snapshot, instance: str) -> PVC | None:
    """It requests less than the spec asks for."""
    pvc = wal_pvc(snapshot, instance)
    return pvc if pvc and is_less(pvc.request, wal_storage(snapshot).size) else None


def _full_disk(snapshot: Snapshot) -> str | None:
    full = [i.name for i in snapshot.instances if i.trouble and i.trouble.exit_code == NO_SPACE_EXIT_CODE]
    return f"{listed(full)} has no room for WAL" if full else None


def primary_unheard(snapshot: Snapshot) -> str | None:
    """We may well hear the primary where the operator does not."""
    cluster = snapshot.cluster
    is_unheard = cluster.reported_primary.get(cluster.current_primary) is False and not cluster.is_replica
    return f"it gets no status from the primary, {cluster.current_primary}" if is_unheard else None


def _jobs(snapshot: Snapshot) -> str | Unseen | None:
    if snapshot.jobs is None:
        return _unseen(snapshot, Subject.JOBS)
    unfinished = [job.name for job in snapshot.jobs if not job.complete]
    return f"Job {listed(unfinished)} is not complete" if unfinished else None


def wanted_pvcs(snapshot: Snapshot) -> Iterator[tuple[str, Storage, PVC | None]]:
    """Each claim that the spec calls for: its name, what is asked of it, and the one that exists."""
    pvcs = {pvc.name: pvc for pvc in snapshot.pvcs or ()}
    for instance in dict.fromkeys((*(i.name for i in snapshot.instances), *snapshot.cluster.instance_names)):
        for storage in snapshot.cluster.storage:
            yield instance + storage.suffix, storage, pvcs.get(instance + storage.suffix)


def _claims(snapshot: Snapshot) -> str | Unseen | None:
    """The operator brings every claim in line first, and stops where the API server refuses that."""
    if snapshot.pvcs is None:
        return _unseen(snapshot, Subject.PVCS)
    for name, storage, pvc in wanted_pvcs(snapshot):
        if pvc is None:
            return f"PVC {name} has yet to be made"
        if snapshot.cluster.resizes_in_use and is_less(pvc.request, storage.size):
            return (
                f"PVC {name} requests {pvc.request} and the spec {storage.size}, as when it cannot be grown"
            )
        if storage.attributes_class not in (None, pvc.attributes_class):
            return f"PVC {name} has yet to get the volume attributes class {storage.attributes_class}"
    return None


# In the loop's order. The waits for the primary to settle and for the other pods have guards of their own.
AHEAD_OF_POD_CREATION: tuple[Wait, ...] = (
    _when(lambda s: s.cluster.deleting, "the Cluster is being deleted"),
    _when(lambda s: s.namespace_deleting, "the Namespace is being deleted"),
    _when(lambda s: s.cluster.loop_disabled, "cnpg.io/reconciliationLoop is disabled"),
    _when(lambda s: s.cluster.hibernation_requested, "hibernation has been asked for"),
    plugin_outage,
    _phase,
    _when(_has_invalid_condition, "a condition of the Cluster has no valid reason"),
    _other_major,
    _ownerless_pvcs,
    _object_stores,
    _other_hooks,
    _when(lambda s: s.cluster.awaits_promotion, "the promotion token has not been used"),
    _full_disk,
    _when(lambda s: s.cluster.becoming_replica, "it is turning into a replica cluster"),
    primary_unheard,
    _when(lambda s: s.cluster.primary_failing_since, "it counts down to a failover"),
    _jobs,
    _claims,
)


def what_keeps_a_pod_away(snapshot: Snapshot) -> str | Unseen | None:
    """The first wait that holds. Failing that, the first that could not be seen."""
    answers = [answer for wait in AHEAD_OF_POD_CREATION if (answer := wait(snapshot))]
    return min(answers, key=lambda answer: isinstance(answer, Unseen), default=None)
