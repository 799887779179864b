"""Sorts saved objects into one Bundle for each Cluster."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath

from cnpg_unstick.diagnosis.doubt import JOBS_LEFT_OUT, LOG_UNREADABLE, NOT_IN_THE_FILES
from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.instance import Part
from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt, listed
from cnpg_unstick.model.units import format_time
from cnpg_unstick.saved.clock import is_clock, seen_apart
from cnpg_unstick.saved.collection import BUNDLE_KIND, CUSTOM_CONF, STATUS, Collection, Found
from cnpg_unstick.saved.files import read_files
from cnpg_unstick.saved.gitops.kustomize import rendered
from cnpg_unstick.saved.gitops.not_checked import NotChecked
from cnpg_unstick.saved.limits import reading
from cnpg_unstick.saved.objects import is_manifest
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.objects import operators_in
from cnpg_unstick.sources.operator_pods import LAST_WORDS, is_pod_of
from cnpg_unstick.sources.record import lease_name
from cnpg_unstick.sources.related import OPERATOR_LEASE, is_controlled_by, read_budget
from cnpg_unstick.sources.scheduling import read_node
from cnpg_unstick.sources.source import IfAbsent, Source, Where
from cnpg_unstick.sources.table import SOURCES

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Saved:
    bundle: Bundle
    now: datetime
    paths: tuple[PurePosixPath, ...]
    origin: str | None = None  # where another Cluster in the files has the same namespace and name
    is_redacted: bool = False
    rbac: Sequence[Json] = ()  # the Deployments, roles and bindings, which all Clusters share

    def snapshot(self) -> Snapshot:
        with reading(listed(map(str, self.paths))):
            return self.bundle.snapshot(self.now)


def load(
    paths: Sequence[str],
    now: datetime | None = None,
    operator_namespace: str | None = None,
    warn: Callable[[str], None] = lambda _: None,
    *,
    kustomization: str | None = None,
    not_checked: Callable[[NotChecked], None] | None = None,
) -> list[Saved]:
    """Without `not_checked` to report it to, a Cluster that cannot be judged is an error."""
    collection = Collection([rendered(kustomization)] if kustomization else read_files(paths))
    for warning in collection.warnings:
        warn(warning)
    _report(collection, not_checked, warn)
    given = kustomization or listed("standard input" if path == "-" else path for path in paths)
    clusters = collection.of_kind("Cluster") + collection.namesakes
    if not clusters and not collection.not_checked:
        raise InputError(
            f"No CloudNativePG Cluster is in {given}. "
            "To save one: kubectl get clusters.postgresql.cnpg.io,pods,pvc,jobs -o yaml"
        )
    with reading(given):
        sorter = _Sorter(collection, operator_namespace)
    everything = [sorter.saved(cluster, now) for cluster in clusters]
    if seen_at := next(filter(None, (saved.bundle.operator_seen_at for saved in everything)), None):
        warn(
            f"The operator's Lease was saved before the rest, or has not been renewed since {format_time(seen_at)}. "
            "It is judged as of then."
        )
    return everything


def _report(
    collection: Collection, not_checked: Callable[[NotChecked], None] | None, warn: Callable[[str], None]
) -> None:
    left_out = collection.not_checked
    clusters = [each for each in left_out if each.cluster]
    if clusters and not not_checked:
        raise InputError(clusters[0].message)
    is_all = bool(left_out) and not clusters and not collection.of_kind("Cluster")
    for each in left_out:
        if not_checked and not is_all:
            not_checked(each)
        else:
            warn(f"Not checked: {each.message}")
    if is_all:
        raise InputError("Nothing was checked: the only Clusters in the files are made by Helm charts.")


def _bodies(found: Iterable[Found]) -> list[Json]:
    return [item.body for item in found]


class _Sorter:
    """It reads once what all Clusters have in common, so that the work grows only with the size of the files."""

    def __init__(self, collection: Collection, operator_namespace: str | None) -> None:
        self._files = collection
        kinds = (s.kind for s in SOURCES.values() if s.kind and s.where is Where.EVERYWHERE)
        self._everywhere = {kind: _bodies(collection.of_kind(kind)) for kind in kinds}
        self._nodes = tuple(map(read_node, self._everywhere["Node"]))
        deployments = _bodies(collection.of_kind("Deployment", operator_namespace))
        self._rbac = deployments + collection.roles_and_bindings
        self._operators = operators_in(deployments)
        self._operator_pods = [
            {LAST_WORDS: collection.operators_last_words, **pod.body}
            for operator in self._operators
            for pod in collection.of_kind("Pod", operator.namespace or "default")
            if is_pod_of(operator.name, pod.name)
        ]

    def saved(self, cluster: Found, now: datetime | None) -> Saved:
        files = self._files
        pods = files.concerning("Pod", cluster.namespace, cluster.name)
        bundle = Bundle(
            body=cluster.body,
            answers={
                pod.name: answer for pod in pods if (answer := files.about_pod(pod, STATUS)) is not None
            },
            files={pod.name: str(text) for pod in pods if (text := files.about_pod(pod, CUSTOM_CONF))},
            kubernetes=files.kubernetes,
            namespace_budgets=_bodies(files.of_kind("PodDisruptionBudget", cluster.namespace)),
        )
        paths = tuple(dict.fromkeys(found.path for found in (cluster, *pods)))
        note = next(iter(files.named(BUNDLE_KIND, [cluster.name], cluster.namespace)), None)
        in_charge = [o for o in self._operators if o.watches(cluster.namespace)] or self._operators[:1]
        homes = [*dict.fromkeys(operator.namespace or "default" for operator in in_charge)]
        deployments = [each for home in homes for each in files.of_kind("Deployment", home)]
        leases = [lease for home in homes for lease in files.named("Lease", [OPERATOR_LEASE], home)]
        with reading(note.path if note else listed(map(str, paths))):
            objects = self._objects(bundle, _bodies(deployments + leases))
            saved_at = _apply_note(bundle, objects, fields_of("Bundle", note.body)) if note else None
            stated = now or saved_at or files.report_time
            moment = stated or files.newest or datetime.now(UTC)
            if note is None:
                _infer_gaps(bundle, objects)
                is_running = all(operator.available for operator in in_charge)
                bundle.now_is_inferred = not (
                    stated or (is_running and any(is_clock(x, moment) for x in leases))
                )
                bundle.operator_seen_at = seen_apart(files, leases[0], cluster, moment) if leases else None
        if not is_manifest(cluster.body) and (logs := files.unreadable_logs_of(cluster)):
            bundle.gaps[Subject.INSTANCE_LOGS] = LOG_UNREADABLE + listed(log.name for log in logs[:5])
        bundle.now_is_inferred &= now is None
        bundle.nodes = self._nodes if Subject.NODES in bundle.objects else None
        origin = cluster.origin if any(other.key == cluster.key for other in files.namesakes) else None
        return Saved(bundle, moment, paths, origin, files.is_from_a_bundle(cluster), self._rbac)

    def _objects(self, bundle: Bundle, of_the_operator: list[Json]) -> dict[Subject, list[Json]]:
        files, cluster = self._files, bundle.cluster
        for source in SOURCES.values():
            if source.kind and source.subject is not Subject.OPERATOR:
                bundle.objects[source.subject] = self._find(source, source.kind, bundle)
        writers = (
            w for kind in ("Pod", "Job") for w in files.concerning(kind, cluster.namespace, cluster.name)
        )
        return bundle.objects | {
            Subject.OPERATOR: of_the_operator + self._operator_pods,
            Subject.OPERATOR_LOG: files.operator_lines.get(cluster.key, []),
            Subject.INSTANCE_LOGS: [line for writer in writers for line in files.lines_of(writer)],
        }

    def _find(self, source: Source, kind: str, bundle: Bundle) -> list[Json]:
        namespace = bundle.cluster.namespace if source.resource.namespaced else "default"
        match source.where:
            case Where.OWN:
                return _bodies(
                    self._files.concerning(kind, namespace, bundle.cluster.name, *source.names(bundle))
                )
            case Where.NAMED:
                return _bodies(self._files.named(kind, source.names(bundle), namespace))
            case Where.IN_NAMESPACE:
                return _bodies(self._files.of_kind(kind, namespace))
            case Where.EVERYWHERE:
                return self._everywhere[kind]


def _infer_gaps(bundle: Bundle, objects: dict[Subject, list[Json]]) -> None:
    """Files cannot say whether something did not exist or was not saved."""
    bundle.objects = {
        subject: found
        for subject, found in objects.items()
        if found or SOURCES[subject].if_absent is IfAbsent.NONE_EXIST
    }
    unread = (s for s in Subject if s not in bundle.objects and SOURCES[s].if_absent is IfAbsent.GAP)
    bundle.gaps = dict.fromkeys(unread, NOT_IN_THE_FILES)
    left_out = set(bundle.cluster.healthy_names) - {pod.name for pod in bundle.pods}
    could_have_none = objects[Subject.PVCS] and not bundle.cluster.ready_instances
    budgets = [read_budget(body) for body in objects[Subject.BUDGETS]]
    # The budgets count the pods that there are, and the status may be stale.
    has_none = budgets and all(budget.expected_pods == 0 for budget in budgets)
    if not bundle.pods and not (could_have_none or has_none):
        bundle.gaps[Subject.PODS] = NOT_IN_THE_FILES
    elif left_out and not has_none:
        bundle.gaps[Subject.PODS] = f"the files lack {listed(sorted(left_out))}"
    jobs = sum(is_controlled_by(job, bundle.cluster.name) for job in objects[Subject.JOBS])
    if jobs < fields_of("Cluster", bundle.body)["status"].integer("jobCount"):
        bundle.gaps[Subject.JOBS] = JOBS_LEFT_OUT
        if not jobs:
            del bundle.objects[Subject.JOBS]


def _apply_note(bundle: Bundle, objects: dict[Subject, list[Json]], note: Fields) -> datetime | None:
    """A bundle of our own says what was read, and holds what has no object form."""
    if (version := note.integer("formatVersion")) != FORMAT_VERSION:
        raise BadObjectError(
            f"this bundle has format {version}, and this release reads {FORMAT_VERSION}: upgrade it"
        )
    subjects = {source.stored_as: subject for subject, source in SOURCES.items()}
    logs_beside_it = {
        log: objects[log] for log in (Subject.OPERATOR_LOG, Subject.INSTANCE_LOGS) if objects[log]
    }
    objects = objects | {
        Subject.FLEET: [_slot_holder(key) for key in note.texts("placeHolders")],
        Subject.OWN_NAMESPACE: [dict(note["ownNamespace"].data)] if note["ownNamespace"] else [],
        Subject.OPERATOR_LOG: [dict(line.data) for line in note.each("operatorLog")],
        Subject.INSTANCE_LOGS: [dict(line.data) for line in note.each("instanceLogs")],
        Subject.METRICS: [dict(usage.data) for usage in note.each("metrics")],
    }
    bundle.objects = {
        subjects[name]: objects.get(subjects[name], []) for name in note.texts("read") if name in subjects
    }
    bundle.gaps = {
        subjects[name]: excerpt(why) for name, why in note.mapping("gaps").items() if name in subjects
    }
    for log, lines in logs_beside_it.items():
        bundle.put(log, [*objects[log], *lines])
    for probe in note.each("admission"):
        accepted = probe.flag("accepted") if "accepted" in probe else None
        bundle.admission[probe.text("pod")] = Admission(accepted, excerpt(probe.text("message"), 600))
    if refusal := note.text("loggedRefusal"):  # earlier releases kept this line apart, and without its time
        line = {"message": "unable to create Pod", "detail": excerpt(refusal, 600)}
        bundle.objects[Subject.OPERATOR_LOG] = [line, *bundle.objects.get(Subject.OPERATOR_LOG, ())]
    if kubernetes := note["kubernetes"]:
        bundle.kubernetes = kubernetes.integer("major"), kubernetes.integer("minor")
    bundle.stale_parts = _stale_parts(bundle, note)
    bundle.progress_at = note.time("progressAt")
    bundle.seen_replaying = note.texts("seenReplaying")
    bundle.now_is_inferred = note.flag("savedAtIsInferred")
    bundle.operator_seen_at = note.time("operatorSeenAt")
    return note.time("savedAt")


def _stale_parts(bundle: Bundle, note: Fields) -> dict[str, tuple[Part, ...] | None]:
    if "staleParts" in note:
        stale = note["staleParts"]
        return {
            pod: tuple(part for part in Part if part in stale.texts(pod)) if pod in stale else None
            for pod in stale.data
        }
    # The first release saved no plugin's parameters, which say whether a sidecar is due.
    parts = {pod.name: pod.template.stale_parts for pod in replace(bundle).pods}
    return {pod: stale and tuple(p for p in stale if p is not Part.SIDECARS) for pod, stale in parts.items()}


def _slot_holder(key: str) -> Json:
    namespace, _, name = key.partition("/")
    return {"metadata": {"namespace": namespace, "name": lease_name(name)}}
