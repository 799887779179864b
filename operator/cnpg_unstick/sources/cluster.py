"""Reads a Cluster object."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from cnpg_unstick.cnpg.operator import RESTARTED_AT
from cnpg_unstick.cnpg.pod_spec import POD_FIELDS
from cnpg_unstick.cnpg.schema import KNOWN_FIELDS, KNOWN_VALUES
from cnpg_unstick.model.cluster import (
    BARMAN_CLOUD,
    Cluster,
    Condition,
    Extension,
    Postgres,
    Storage,
    Synchronous,
)
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import parse_duration
from cnpg_unstick.sources.backups import read_backup_setup
from cnpg_unstick.sources.certificates import read_certificates
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.scheduling import read_placement, read_resources

_YEAR = 365 * 24 * 3600


def read_cluster(body: Mapping[str, Any]) -> Cluster:
    fields = fields_of("Cluster", body)
    metadata, spec, status = fields["metadata"], fields["spec"], fields["status"]
    name, annotations = metadata.text("name", "(unnamed)"), metadata.mapping("annotations")
    plugins = [plugin for plugin in spec.each("plugins") if plugin.flag("enabled", default=True)]
    maintenance, by_health, topology = (
        spec["nodeMaintenanceWindow"],
        status["instancesStatus"],
        status["topology"],
    )
    executables = {a.text("hash") for a in status.each("availableArchitectures")}
    sources = {external.text("name"): external["plugin"] for external in spec.each("externalClusters")}
    own_store, recovery_store, replica_store = _object_stores(spec, sources)
    externals = {external.text("name"): external for external in spec.each("externalClusters")}
    source = externals.get(spec["replica"].text("source"), Fields({}, ""))
    reported = status["instancesReportedState"]
    fenced = _fenced(annotations.get("cnpg.io/fencedInstances") or "[]")
    woken_at = _woken_at(metadata) if annotations.get("cnpg.io/hibernation") == "off" else None
    return Cluster(
        namespace=metadata.text("namespace", "default"),
        name=name,
        uid=metadata.text("uid"),
        resource_version=metadata.text("resourceVersion"),
        generation=metadata.integer("generation"),
        created_at=metadata.time("creationTimestamp"),
        spec_changed_at=_spec_changed_at(metadata),
        deleting="deletionTimestamp" in metadata,
        annotations=annotations,
        instances=spec.integer("instances", status.integer("instances", 1)),
        postgres=_postgres(spec, status, annotations),
        is_replica=_is_replica(spec["replica"], name),
        source=source.text("name"),
        streams_from_source="connectionParameters" in source,
        fetches_from_source="barmanObjectStore" in source or "plugin" in source,
        has_object_store="barmanObjectStore" in spec["backup"],
        backup=read_backup_setup(fields, woken_at),
        certificates=read_certificates(fields),
        cold_snapshots=not spec["backup"]["volumeSnapshot"].flag("online", default=True),
        supervised=spec.text("primaryUpdateStrategy") == "supervised",
        restarts_primary=spec.text("primaryUpdateMethod") != "switchover",
        requested_image=spec.choice("imageName") or None,
        requested_major=_requested_major(spec),
        pod_fields={key: spec.data[key] for key in POD_FIELDS if key in spec},
        resources=read_resources(spec["resources"]),
        placement=read_placement(spec["affinity"]),
        storage=tuple(_storage(spec)),
        resizes_in_use=spec["storage"].flag("resizeInUseVolumes", default=True),
        plugins=tuple(plugin.text("name") for plugin in plugins),
        source_plugins=tuple(
            p.text("name") for p in sources.values() if p and p.flag("enabled", default=True)
        ),
        object_stores=tuple(sorted({own_store, recovery_store, replica_store} - {""})),
        runs_barman_sidecar=bool(own_store or replica_store),
        restores_from=_restores_from(spec["bootstrap"]["recovery"]),
        archiver_plugin=next(
            (plugin.text("name") for plugin in plugins if plugin.flag("isWALArchiver")), None
        ),
        smart_shutdown=_seconds(spec.integer("smartShutdownTimeout", 180)),
        start_delay=_seconds(spec.integer("startDelay") or 3600),
        checks_isolation=spec["probes"]["liveness"]["isolationCheck"].flag("enabled"),
        discards_volumes=maintenance.flag("inProgress") and not maintenance.flag("reusePVC", default=True),
        fenced=fenced or frozenset(),
        fencing_is_malformed=fenced is None,
        hibernation_requested=annotations.get("cnpg.io/hibernation") == "on",
        woken_at=woken_at,
        loop_disabled=annotations.get("cnpg.io/reconciliationLoop") == "disabled",
        pod_spec_frozen=annotations.get("cnpg.io/reconcilePodSpec") == "disabled",
        restart_requested_at=annotations.get(RESTARTED_AT),
        unknown_fields=tuple(_unknown(spec)),
        phase=excerpt(status.choice("phase")),
        phase_reason=excerpt(status.text("phaseReason")),
        conditions={c.text("type"): _condition(c) for c in status.each("conditions")},
        current_primary=status.text("currentPrimary"),
        target_primary=status.text("targetPrimary"),
        primary_changed_at=status.time("currentPrimaryTimestamp"),
        target_changed_at=status.time("targetPrimaryTimestamp"),
        instance_names=status.texts("instanceNames"),
        healthy_names=by_health.texts("healthy"),
        reported_names=tuple(pod for health in by_health.data for pod in by_health.texts(health)),
        ready_instances=status.integer("readyInstances"),
        topology=_topology(topology["instances"]) if topology.flag("successfullyExtracted") else None,
        image=status.choice("image") or None,
        data_image=status["pgDataImageInfo"].choice("image") or None,
        dangling_pvcs=status.texts("danglingPVC"),
        resizing_pvcs=status.texts("resizingPVC"),
        operator_hash=status.text("cloudNativePGOperatorHash"),
        operator_executables=frozenset(
            filter(None, (*executables, status.text("cloudNativePGOperatorHash")))
        ),
        operator_commit=status.text("cloudNativePGCommitHash"),
        updates_in_place=status.flag("onlineUpdateEnabled"),
        becoming_replica=status["switchReplicaClusterStatus"].flag("inProgress"),
        awaits_promotion=spec["replica"].text("promotionToken")
        not in ("", status.text("lastPromotionToken")),
        hookless_plugins=tuple(
            plugin.text("name")
            for plugin in status.each("pluginStatus")
            if "TYPE_RECONCILER_HOOKS" not in plugin.texts("capabilities")
        ),
        unheard=tuple(pod for pod in reported.data if not reported[pod].integer("timeLineID")),
        reported_primary={pod: reported[pod].flag("isPrimary") for pod in reported.data},
        primary_failing_since=status.time("currentPrimaryFailingSinceTimestamp"),
    )


def _object_stores(spec: Fields, sources: Mapping[str, Fields]) -> tuple[str, ...]:
    """The Cluster's own, the one that it was restored from, and the one that it replicates from."""
    nothing = Fields({}, "")
    own = next((plugin for plugin in spec.each("plugins") if plugin.text("name") == BARMAN_CLOUD), nothing)
    named = (
        own,
        *(sources.get(s.text("source"), nothing) for s in (spec["bootstrap"]["recovery"], spec["replica"])),
    )
    # Once anything has it loaded, the plugin looks for all three, enabled or not.
    is_loaded = any(
        p.text("name") == BARMAN_CLOUD and p.flag("enabled", default=True) for p in (own, *sources.values())
    )
    return tuple(
        p["parameters"].text("barmanObjectName") if is_loaded and p.text("name") == BARMAN_CLOUD else ""
        for p in named
    )


def _restores_from(recovery: Fields) -> str | None:
    if backup := recovery["backup"].text("name"):
        return f"backups.postgresql.cnpg.io/{backup}"
    snapshot = recovery["volumeSnapshots"]["storage"].text("name")
    return f"volumesnapshots/{snapshot}" if snapshot else None


def _seconds(count: int) -> timedelta:
    return timedelta(seconds=min(max(count, 0), _YEAR))


def _spec_changed_at(metadata: Fields) -> datetime | None:
    """When any owner of a spec field last wrote, be it only an annotation. Removing a field leaves no time."""
    writes = (entry.time("time") for entry in metadata.each("managedFields") if "f:spec" in entry["fieldsV1"])
    return max(filter(None, writes), default=None)


def _woken_at(metadata: Fields) -> datetime | None:
    writes = (
        entry.time("time")
        for entry in metadata.each("managedFields")
        if "f:cnpg.io/hibernation" in entry["fieldsV1"]["f:metadata"]["f:annotations"]
    )
    return max(filter(None, writes), default=None)


def _condition(fields: Fields) -> Condition:
    message = fields.text("message")
    return Condition(
        fields.text("status"),
        fields.text("reason"),
        message if fields.text("type").startswith(PREFIX) else excerpt(message),
        fields.time("lastTransitionTime"),
    )


def _topology(instances: Fields) -> dict[str, dict[str, str]]:
    return {pod: instances.mapping(pod) for pod in instances.data}


def _is_replica(replica: Fields, name: str) -> bool:
    if "enabled" in replica:
        return replica.flag("enabled")
    return bool(replica) and replica.text("primary") != replica.text("self", name)


def _fenced(annotation: str) -> frozenset[str] | None:
    """None if Go would not take it for a list of strings. Operator and instances then fence nothing."""
    try:
        names = json.loads(annotation)
    except (ValueError, RecursionError):
        return None
    if names is None:
        return frozenset()
    if isinstance(names, list) and all(isinstance(name, str | None) for name in names):
        return frozenset(filter(None, names))
    return None


def _storage(spec: Fields) -> Iterator[Storage]:
    yield _volume("PG_DATA", spec["storage"])
    if section := spec["walStorage"]:
        yield _volume("PG_WAL", section, suffix="-wal", volume="pg-wal", path="/var/lib/postgresql/wal")
    for tablespace in sorted(spec.each("tablespaces"), key=lambda tablespace: tablespace.text("name")):
        name = tablespace.text("name")
        volume = "tbs-" + re.sub("[$_]", "-", re.sub("^_", "1", name)).lower()
        path = f"/var/lib/postgresql/tablespaces/{name}"
        yield _volume("PG_TABLESPACE", tablespace["storage"], suffix=f"-{volume}", volume=volume, path=path)


def _volume(role: str, section: Fields, **place: str) -> Storage:
    template = section["pvcTemplate"]
    size = section.text("size") or template["resources"]["requests"].text("storage")
    storage_class = section.text("storageClass") or template.text("storageClassName")
    attributes_class = template.text("volumeAttributesClassName")
    return Storage(role, size or None, storage_class or None, attributes_class or None, **place)


def _postgres(spec: Fields, status: Fields, annotations: Mapping[str, str]) -> Postgres:
    postgresql, slots = spec["postgresql"], spec["replicationSlots"]["highAvailability"]
    synchronizes = slots.flag("enabled", default=True) and slots.flag("synchronizeLogicalDecoding")
    return Postgres(
        major=_major(spec, status),
        parameters=postgresql.mapping("parameters"),
        libraries=postgresql.texts("shared_preload_libraries"),
        alter_system=postgresql.flag("enableAlterSystem"),
        skips_archiving=annotations.get("cnpg.io/skipWalArchiving") == "enabled",
        min_sync_replicas=spec.integer("minSyncReplicas"),
        max_sync_replicas=spec.integer("maxSyncReplicas"),
        election_constraint=postgresql["syncReplicaElectionConstraint"].flag("enabled"),
        synchronous=_synchronous(postgresql["synchronous"]),
        temporary_tablespaces=tuple(t.text("name") for t in spec.each("tablespaces") if t.flag("temporary")),
        apply_delay=_apply_delay(spec["replica"]),
        extensions=_extensions(postgresql),
        resolved_extensions=_extensions(status["pgDataImageInfo"] or postgresql),
        synchronized_slot_prefix=slots.text("slotPrefix", "_cnpg_") if synchronizes else None,
    )


def _major(spec: Fields, status: Fields) -> int | None:
    """Of the data."""
    declared = status["pgDataImageInfo"].integer("majorVersion")
    return declared or _requested_major(spec) or _major_of(status.text("image"))


def _requested_major(spec: Fields) -> int | None:
    return spec["imageCatalogRef"].integer("major") or _major_of(spec.text("imageName"))


def _major_of(image: str) -> int | None:
    tag = re.match("[0-9]{1,3}", image.partition("@")[0].rpartition("/")[2].partition(":")[2])
    return int(tag[0]) if tag else None


def _synchronous(fields: Fields) -> Synchronous | None:
    if not fields:
        return None
    most = fields.optional_integer("maxStandbyNamesFromCluster")
    return Synchronous(
        method=fields.text("method", "any"),
        number=fields.integer("number", 1),
        required=fields.text("dataDurability") != "preferred",
        max_names=None if most is None else max(most, 0),
        names_before=fields.texts("standbyNamesPre"),
        names_after=fields.texts("standbyNamesPost"),
    )


def _apply_delay(replica: Fields) -> timedelta:
    try:
        return parse_duration(replica.choice("minApplyDelay", "0s"))
    except ValueError as error:
        raise BadObjectError(f"{replica.path}.minApplyDelay is {error}") from error


def _extensions(fields: Fields) -> tuple[Extension, ...]:
    return tuple(
        Extension(
            e.text("name"),
            e.texts("extension_control_path"),
            e.texts("dynamic_library_path"),
            e.mapping("image"),
        )
        for e in fields.each("extensions")
    )


def _unknown(spec: Fields) -> Iterator[str]:
    postgresql = spec["postgresql"]
    sections = {
        "spec": spec,
        "spec.postgresql": postgresql,
        "spec.postgresql.synchronous": postgresql["synchronous"],
    }
    for path, known in KNOWN_FIELDS.items():
        yield from (f"{path}.{excerpt(key, 60)}" for key in sorted(sections[path].keys() - known))
    for path, values in KNOWN_VALUES.items():
        section, _, key = path.rpartition(".")
        if (value := sections[section].choice(key, values[0])) not in values:
            yield f"{path}: {excerpt(value, 60)}"
