"""Sorts saved objects into one Bundle for each Cluster."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.instance import Part
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.surroundings import Admission
from cnpg_unstick.model.text import excerpt, listed
from cnpg_unstick.saved.collection import BUNDLE_KIND, CUSTOM_CONF, STATUS, Collection, Found
from cnpg_unstick.saved.files import read_files
from cnpg_unstick.saved.limits import InputError
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.record import lease_name

FORMAT_VERSION = 1

_NOT_THERE = "not in the files"
_ALWAYS_COLLECTED = (Subject.PODS, Subject.JOBS, Subject.BACKUPS)  # so that none in the files means none
_OPTIONAL = (
    Subject.NAMESPACE,
    Subject.OWN_NAMESPACE,
    Subject.RECORD,
    Subject.VOLUMES,
    Subject.OBJECT_STORES,
    Subject.OPERATOR_LOG,
)


@dataclass(frozen=True, slots=True)
class Saved:
    bundle: Bundle
    now: datetime
    paths: tuple[PurePosixPath, ...]

    def snapshot(self) -> Snapshot:
        try:
            return self.bundle.snapshot(self.now)
        except BadObjectError as error:
            raise InputError(f"{listed(map(str, self.paths))}: {error}.") from error


def load(
    paths: Sequence[str], now: datetime | None = None, operator_namespace: str | None = None
) -> list[Saved]:
    collection = Collection(read_files(paths))
    clusters = collection.of_kind("Cluster")
    if not clusters:
        raise InputError(
            f"No CloudNativePG Cluster is in {listed('standard input' if p == '-' else p for p in paths)}. "
            "To save one: kubectl get clusters.postgresql.cnpg.io,pods,pvc,jobs -o yaml"
        )
    shared = _shared(collection, operator_namespace)
    return [_saved(collection, cluster, shared, now) for cluster in clusters]


def _bodies(found: Iterable[Found]) -> list[Json]:
    return [item.body for item in found]


def _shared(collection: Collection, operator_namespace: str | None) -> dict[Subject, list[Json]]:
    deployments = collection.of_kind("Deployment", operator_namespace)
    homes = {deployment.namespace for deployment in deployments}
    leases = [lease for lease in collection.of_kind("Lease") if lease.namespace in homes]
    return {
        Subject.OPERATOR: _bodies([*deployments, *leases]),
        Subject.NODES: _bodies(collection.of_kind("Node")),
        Subject.VOLUMES: _bodies(collection.of_kind("PersistentVolume")),
        Subject.WEBHOOKS: _bodies(collection.of_kind("MutatingWebhookConfiguration")),
    }


def _saved(
    collection: Collection, cluster: Found, shared: dict[Subject, list[Json]], now: datetime | None
) -> Saved:
    def beside(kind: str) -> list[Found]:
        return collection.of_kind(kind, cluster.namespace)

    own = {
        kind: [f for f in beside(kind) if f.cluster == cluster.name]
        for kind in ("Pod", "Job", "PersistentVolumeClaim")
    }
    objects = shared | {
        Subject.PODS: _bodies(own["Pod"]),
        Subject.JOBS: _bodies(own["Job"]),
        Subject.CLAIMS: _bodies(own["PersistentVolumeClaim"]),
        Subject.BACKUPS: _bodies(beside("Backup")),
        Subject.EVENTS: _bodies(beside("Event")),
        Subject.QUOTAS: _bodies(beside("ResourceQuota")),
        Subject.OBJECT_STORES: _bodies(beside("ObjectStore")),
        Subject.OPERATOR_LOG: collection.operator_lines.get(f"{cluster.namespace}/{cluster.name}", []),
        Subject.RECORD: _bodies(lease for lease in beside("Lease") if lease.name == lease_name(cluster.name)),
        Subject.NAMESPACE: _bodies(n for n in collection.of_kind("Namespace") if n.name == cluster.namespace),
    }
    bundle = Bundle(
        body=cluster.body,
        answers={
            pod.name: answer
            for pod in own["Pod"]
            if (answer := collection.about_pod(pod, STATUS)) is not None
        },
        files={pod.name: str(text) for pod in own["Pod"] if (text := collection.about_pod(pod, CUSTOM_CONF))},
        logged_refusal=collection.refusals.get(f"{cluster.namespace}/{cluster.name}"),
        kubernetes=collection.kubernetes,
    )
    paths = tuple(dict.fromkeys(found.path for found in (cluster, *own["Pod"])))
    note = next((found for found in beside(BUNDLE_KIND) if found.name == cluster.name), None)
    try:
        saved_at = _apply_note(bundle, objects, fields_of("Bundle", note.body)) if note else None
        if note is None:
            _infer_gaps(bundle, objects)
    except BadObjectError as error:
        raise InputError(f"{note.path if note else listed(map(str, paths))}: {error}.") from error
    return Saved(
        bundle, now or saved_at or collection.report_time or collection.newest or datetime.now(UTC), paths
    )


def _infer_gaps(bundle: Bundle, objects: dict[Subject, list[Json]]) -> None:
    """Files cannot say whether something did not exist or was not saved."""
    bundle.objects = {
        subject: found for subject, found in objects.items() if found or subject in _ALWAYS_COLLECTED
    }
    unread = (subject for subject in Subject if subject not in bundle.objects and subject not in _OPTIONAL)
    bundle.gaps = dict.fromkeys(unread, _NOT_THERE)
    left_out = set(bundle.cluster.healthy_names) - {pod.name for pod in bundle.pods}
    could_have_none = objects[Subject.CLAIMS] and not bundle.cluster.ready_instances
    if not bundle.pods and not could_have_none:
        bundle.gaps[Subject.PODS] = _NOT_THERE
    elif left_out:
        bundle.gaps[Subject.PODS] = f"the files lack {listed(sorted(left_out))}"


def _apply_note(bundle: Bundle, objects: dict[Subject, list[Json]], note: Fields) -> datetime | None:
    """A bundle of our own says what was read, and holds what has no object form."""
    if (version := note.integer("formatVersion")) != FORMAT_VERSION:
        raise BadObjectError(
            f"this bundle has format {version}, and this release reads {FORMAT_VERSION}: upgrade it"
        )
    subjects = {subject.name.lower(): subject for subject in Subject}
    objects = objects | {
        Subject.FLEET: [_place_holder(key) for key in note.texts("placeHolders")],
        Subject.OWN_NAMESPACE: [dict(note["ownNamespace"].data)] if note["ownNamespace"] else [],
        Subject.OPERATOR_LOG: [dict(line.data) for line in note.each("operatorLog")],
    }
    bundle.objects = {
        subjects[name]: objects.get(subjects[name], []) for name in note.texts("read") if name in subjects
    }
    bundle.gaps = {
        subjects[name]: excerpt(why) for name, why in note.mapping("gaps").items() if name in subjects
    }
    for probe in note.each("admission"):
        accepted = probe.flag("accepted") if "accepted" in probe else None
        bundle.admission[probe.text("pod")] = Admission(accepted, excerpt(probe.text("message"), 600))
    bundle.logged_refusal = bundle.logged_refusal or excerpt(note.text("loggedRefusal"), 600) or None
    if kubernetes := note["kubernetes"]:
        bundle.kubernetes = kubernetes.integer("major"), kubernetes.integer("minor")
    stale = note["staleParts"]
    bundle.stale_parts = {
        pod: tuple(part for part in Part if part in stale.texts(pod)) if pod in stale else None
        for pod in stale.data
    }
    bundle.progress_at = note.time("progressAt")
    return note.time("savedAt")


def _place_holder(key: str) -> Json:
    namespace, _, name = key.partition("/")
    return {"metadata": {"namespace": namespace, "name": lease_name(name)}}
