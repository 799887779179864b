"""Reads the objects around a Cluster."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.backups import OBJECT_STORE
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.related import PVC, Backup, Budget, Event, Job, Operator, Quota, Webhook
from cnpg_unstick.model.scheduling import Selector
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.sources.fields import Fields, fields_of
from cnpg_unstick.sources.operator_pods import crash_loop_of
from cnpg_unstick.sources.pod import read_trouble
from cnpg_unstick.sources.scheduling import read_amounts, read_node_terms, read_selector

OPERATOR_LEASE = "db9c8771.cnpg.io"
OLM_TARGETS = "olm.targetNamespaces"
# By the kind that they are about. Any other says nothing that an object does not.
_USEFUL = {
    "Cluster": ("UpgradingInstance", "InstanceManagerUpgradeFailed"),
    "Job": ("FailedCreate",),
    "Pod": ("Killing", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"),
    "PersistentVolumeClaim": (
        "VolumeResizeFailed",
        "FileSystemResizeRequired",
        "FileSystemResizeSuccessful",
        "ProvisioningFailed",
    ),
}
USEFUL_EVENTS = {reason: kind for kind, reasons in _USEFUL.items() for reason in reasons}

PROVISIONER = "volume.kubernetes.io/storage-provisioner"

_CNPG = "postgresql.cnpg.io/v1"
_BACKUP_IS_OVER = ("completed", "failed", "walArchivingFailing", "invalid backup definition")


def read_operators(
    deployments: Sequence[Json], leases: Iterable[Json], pods: Sequence[Json] = ()
) -> list[Operator]:
    """A Deployment is the operator's if it names the image for the pods it makes."""
    everything = [fields_of("Deployment", body) for body in deployments]
    by_namespace = {
        lease["metadata"].text("namespace"): lease["spec"]
        for lease in (fields_of("Lease", body) for body in leases)
        if lease["metadata"].text("name") == OPERATOR_LEASE
    }
    return [
        _operator(deployment, container, by_namespace, everything, pods)
        for deployment in everything
        for container in deployment["spec"]["template"]["spec"].each("containers")
        if "OPERATOR_IMAGE_NAME" in _environment(deployment, container)
    ]


def _environment(deployment: Fields, container: Fields) -> dict[str, str]:
    """With the downward API resolved, as far as it is used to name the namespaces to watch."""
    pod = deployment["spec"]["template"]["metadata"]
    fields = {
        "metadata.namespace": deployment["metadata"].text("namespace"),
        f"metadata.annotations['{OLM_TARGETS}']": pod["annotations"].text(OLM_TARGETS),
    }
    return {
        v.text("name"): v.text("value") or fields.get(v["valueFrom"]["fieldRef"].text("fieldPath"), "")
        for v in container.each("env")
    }


def _operator(
    deployment: Fields,
    container: Fields,
    leases: dict[str, Fields],
    everything: list[Fields],
    pods: Sequence[Json],
) -> Operator:
    metadata, status = deployment["metadata"], deployment["status"]
    namespace, environment = metadata.text("namespace"), _environment(deployment, container)
    neighbours = {
        other["metadata"].text("name"): other["status"].integer("availableReplicas") > 0
        for other in everything
        if other["metadata"].text("namespace") == namespace
    }
    elects_leader = bool({"--leader-elect", "--leader-elect=true"}.intersection(container.texts("args")))
    lease = (elects_leader and leases.get(namespace)) or Fields({}, "")
    renewed_at = lease.time("renewTime")
    duration = timedelta(seconds=min(max(lease.integer("leaseDurationSeconds"), 0), 3600))
    return Operator(
        namespace=namespace,
        name=metadata.text("name"),
        image=container.text("image"),
        bootstrap_image=environment["OPERATOR_IMAGE_NAME"] or container.text("image"),
        available=status.integer("availableReplicas") > 0,
        available_changed_at=status.condition("Available").time("lastTransitionTime"),
        rolling=status.integer("observedGeneration") < metadata.integer("generation")
        or status.integer("updatedReplicas") < status.integer("replicas"),
        crash_loop=crash_loop_of(deployment, pods),
        elects_leader=elects_leader,
        lease_acquired_at=lease.time("acquireTime"),
        lease_expires_at=renewed_at + duration if renewed_at else None,
        leader=lease.text("holderIdentity").partition("_")[0] or None,
        watched_namespaces=frozenset(environment.get("WATCH_NAMESPACE", "").replace(",", " ").split()),
        neighbours_down=tuple(name for name, available in neighbours.items() if not available),
        neighbours_up=tuple(name for name, available in neighbours.items() if available),
    )


def is_controlled_by(body: Json, cluster: str) -> bool:
    """How the operator finds its pods, PVCs and Jobs. Anyone may copy the Cluster's label."""
    metadata = fields_of(str(body.get("kind", "Object")), body)["metadata"]
    owners = metadata.each("ownerReferences")
    if not owners:  # an object as the API server gave it has none; one that was trimmed by hand may have had
        return "uid" not in metadata or "ownerReferences" in metadata
    return any(
        owner.flag("controller")
        and (owner.text("kind"), owner.choice("name", cluster)) == ("Cluster", cluster)
        and owner.choice("apiVersion", _CNPG) == _CNPG
        for owner in owners
    )


def read_job(body: Json, pods: Iterable[Json]) -> Job:
    job = fields_of("Job", body)
    name, status = job["metadata"].text("name"), job["status"]
    own = [
        pod
        for pod in (fields_of("Pod", p) for p in pods)
        if pod["metadata"]["labels"].text("job-name") == name
    ]
    phases = {pod["status"].text("phase"): pod for pod in own}
    latest = max(own, key=lambda pod: pod["metadata"].text("creationTimestamp"), default=Fields({}, ""))
    failed = status.condition("Failed")
    failed_pods = sorted(
        (pod["metadata"].text("creationTimestamp"), pod["metadata"].text("name"))
        for pod in own
        if pod["status"].text("phase") == "Failed"
    )
    troubled = phases.get("Pending") or (None if "Running" in phases else phases.get("Failed"))
    return Job(
        name=name,
        uid=job["metadata"].text("uid"),
        resource_version=job["metadata"].text("resourceVersion"),
        instance=job["metadata"]["labels"].text("cnpg.io/instanceName"),
        role=job["spec"]["template"]["metadata"]["labels"].text("cnpg.io/jobRole"),
        changed_at=status.time("completionTime") or job["metadata"].time("creationTimestamp"),
        deleting="deletionTimestamp" in job["metadata"],
        complete=status.integer("succeeded") >= job["spec"].integer("completions", 1),
        failure=excerpt(failed.text("reason", "Failed"), 80) if failed.text("status") == "True" else None,
        failed_at=failed.time("lastTransitionTime"),
        pod=latest["metadata"].text("name"),
        failed_pod=failed_pods[-1][1] if failed_pods else "",
        failed_attempts=max(status.integer("failed"), len(failed_pods)),
        container=next((container.text("name") for container in latest["spec"].each("containers")), ""),
        has_pod=bool(own or status.integer("active") or status.integer("failed")),
        running="Running" in phases or (not own and status.integer("active") > 0),
        held_by=_outlasting(latest),
        trouble=read_trouble(troubled) if troubled else None,
    )


def _outlasting(pod: Fields) -> tuple[str, ...]:
    """The container that does a Job's work is named after its role."""
    states = {each.text("name"): each["state"] for each in pod["status"].each("containerStatuses")}
    own = states.get(pod["metadata"]["labels"].text("cnpg.io/jobRole"))
    if own is None or own["terminated"].optional_integer("exitCode") != 0:
        return ()
    return tuple(name for name, state in states.items() if "running" in state)


def read_pvc(body: Json) -> PVC:
    pvc = fields_of("PersistentVolumeClaim", body)
    metadata, status = pvc["metadata"], pvc["status"]
    resizing = status.condition("Resizing") or status.condition("FileSystemResizePending")
    return PVC(
        name=metadata.text("name"),
        uid=metadata.text("uid"),
        resource_version=metadata.text("resourceVersion"),
        role=metadata["labels"].text("cnpg.io/pvcRole"),
        volume=pvc["spec"].text("volumeName") or None,
        storage_class=pvc["spec"].text("storageClassName") or None,
        capacity=status["capacity"].text("storage") or None,
        usable=status.text("phase") == "Bound"
        and metadata["annotations"].text("cnpg.io/pvcStatus") == "ready"
        and "deletionTimestamp" not in metadata,
        deleted_at=metadata.time("deletionTimestamp"),
        resizing=bool(resizing),
        resizing_since=resizing.time("lastTransitionTime"),
        awaits_remount=bool(status.condition("FileSystemResizePending")),
        initializing=metadata["annotations"].text("cnpg.io/pvcStatus") == "initializing",
        request=pvc["spec"]["resources"]["requests"].text("storage") or None,
        attributes_class=pvc["spec"].text("volumeAttributesClassName") or None,
        is_owned=bool(metadata.each("ownerReferences")),
        is_provisioned=PROVISIONER in metadata["annotations"],
    )


def detached_pvcs(bodies: Iterable[Json]) -> Iterator[str]:
    for metadata in (fields_of("PersistentVolumeClaim", body)["metadata"] for body in bodies):
        if metadata["annotations"].text("cnpg.io/pvcStatus") == "detached":
            yield metadata.text("name")


def read_volume_affinity(volumes: Iterable[Json]) -> dict[str, tuple[Selector, ...]]:
    return {
        volume["metadata"].text("name"): read_node_terms(volume["spec"]["nodeAffinity"]["required"])
        for volume in (fields_of("PersistentVolume", body) for body in volumes)
    }


def read_volume_handles(volumes: Iterable[Json]) -> dict[str, str]:
    """Of the CSI volumes, as a Node's status spells them."""
    return {
        volume["metadata"].text("name"): f"kubernetes.io/csi/{csi.text('driver')}^{csi.text('volumeHandle')}"
        for volume in (fields_of("PersistentVolume", body) for body in volumes)
        if (csi := volume["spec"]["csi"])
    }


def cluster_named_by(body: Json) -> str:
    """Of a Backup, a ScheduledBackup or a Pooler."""
    return fields_of(str(body.get("kind", "Object")), body)["spec"]["cluster"].text("name")


def read_backups(bodies: Iterable[Json], cluster: Cluster) -> Iterator[Backup]:
    for backup in (fields_of("Backup", body) for body in bodies):
        spec, status = backup["spec"], backup["status"]
        if spec["cluster"].text("name") == cluster.name:
            phase, is_snapshot = status.text("phase"), spec.text("method") == "volumeSnapshot"
            yield Backup(
                name=backup["metadata"].text("name"),
                pod=status["instanceID"].text("podName") or None,
                created_at=backup["metadata"].time("creationTimestamp"),
                finished=phase in _BACKUP_IS_OVER,
                completed=phase == "completed",
                pending=phase == "pending",
                is_snapshot=is_snapshot,
                phase=excerpt(phase, 40),
                method=spec.text("method", OBJECT_STORE),
                schedule=backup["metadata"]["labels"].text("cnpg.io/scheduled-backup"),
                started_at=status.time("startedAt"),
                stopped_at=status.time("stoppedAt"),
                begin_wal=excerpt(status.text("beginWal"), 24),
                end_wal=excerpt(status.text("endWal"), 24),
                error=excerpt(status.text("error"), 300),
                is_cold=is_snapshot and not spec.flag("online", default=not cluster.cold_snapshots),
            )


def read_events(bodies: Iterable[Json], about: Mapping[tuple[str, str], str]) -> Iterator[Event]:
    """`about` gives UIDs by kind and name, since an earlier namesake may have left Events behind."""
    for event in (fields_of("Event", body) for body in bodies):
        subject = event["involvedObject"]
        name, uid = subject.text("name"), subject.text("uid")
        current = about.get((USEFUL_EVENTS.get(event.text("reason"), ""), name))
        if current is not None and (not uid or current in ("", uid)):
            yield Event(
                about=name,
                reason=event.text("reason"),
                message=excerpt(event.text("message"), 600),
                count=event.integer("count", event["series"].integer("count", 1)),
                first_at=event.time("firstTimestamp") or event.time("eventTime"),
                last_at=event.time("lastTimestamp")
                or event["series"].time("lastObservedTime")
                or event.time("eventTime"),
            )


def read_webhooks(bodies: Iterable[Json]) -> Iterator[Webhook]:
    for configuration in (fields_of("MutatingWebhookConfiguration", body) for body in bodies):
        for webhook in configuration.each("webhooks"):
            if any(map(_covers_pod_creation, webhook.each("rules"))):
                yield Webhook(
                    configuration["metadata"].text("name"),
                    webhook.text("name"),
                    read_selector(webhook["namespaceSelector"]),
                    read_selector(webhook["objectSelector"]),
                )


def _covers_pod_creation(rule: Fields) -> bool:
    wanted = {
        "apiGroups": {"", "*"},
        "operations": {"CREATE", "*"},
        "resources": {"pods", "*", "*/*", "pods/*"},
    }
    return rule.text("scope") != "Cluster" and all(
        any_of.intersection(rule.texts(key)) for key, any_of in wanted.items()
    )


def read_quota(body: Json) -> Quota:
    quota = fields_of("ResourceQuota", body)
    status = quota["status"]
    return Quota(quota["metadata"].text("name"), read_amounts(status, "hard"), read_amounts(status, "used"))


def read_budget(body: Json) -> Budget:
    budget = fields_of("PodDisruptionBudget", body)
    status = budget["status"]
    return Budget(
        budget["metadata"].text("name"),
        status.integer("disruptionsAllowed"),
        status.optional_integer("expectedPods"),
    )
