"""The parts of a CloudNativePG Cluster that matter here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from cnpg_unstick.model.backups import BackupSetup
from cnpg_unstick.model.scheduling import Placement

BARMAN_CLOUD = "barman-cloud.cloudnative-pg.io"


@dataclass(frozen=True, slots=True)
class Condition:
    status: str
    reason: str = ""
    message: str = ""
    changed_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Synchronous:
    """`spec.postgresql.synchronous`."""

    method: str
    number: int
    required: bool
    max_names: int | None = None
    names_before: tuple[str, ...] = ()
    names_after: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Extension:
    name: str
    control_paths: tuple[str, ...] = ()
    library_paths: tuple[str, ...] = ()
    image: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Postgres:
    """What the spec says about PostgreSQL's configuration."""

    major: int | None = None
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold secrets
    libraries: tuple[str, ...] = ()
    alter_system: bool = False
    skips_archiving: bool = False
    min_sync_replicas: int = 0
    max_sync_replicas: int = 0
    election_constraint: bool = False
    synchronous: Synchronous | None = None
    temporary_tablespaces: tuple[str, ...] = ()
    apply_delay: timedelta = timedelta()
    extensions: tuple[Extension, ...] = ()
    resolved_extensions: tuple[Extension, ...] = ()  # the status's list, which includes the catalog's
    synchronized_slot_prefix: str | None = None  # set if logical decoding is synchronized


@dataclass(frozen=True, slots=True)
class Storage:
    role: str  # the `cnpg.io/pvcRole` of its claims
    size: str | None
    storage_class: str | None
    attributes_class: str | None = None
    suffix: str = ""  # of a claim's name, after the instance's
    volume: str = "pgdata"
    path: str = "/var/lib/postgresql/data"


@dataclass(frozen=True, slots=True)
class Certificate:
    secret: str
    expires_at: datetime
    named_in: tuple[
        str, ...
    ] = ()  # fields of `spec.certificates`. The operator renews none that is named there


@dataclass(frozen=True, slots=True, kw_only=True)
class Cluster:
    namespace: str
    name: str
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    created_at: datetime | None = None
    spec_changed_at: datetime | None = None
    deleting: bool = False
    annotations: Mapping[str, str] = field(default_factory=dict, repr=False)

    # The spec, and CloudNativePG's own annotations.
    instances: int = 1
    postgres: Postgres = Postgres()
    is_replica: bool = False
    source: str = ""  # of a replica cluster, as `externalClusters` names it
    streams_from_source: bool = False
    fetches_from_source: bool = False  # out of its archive
    has_object_store: bool = False  # the in-tree `barmanObjectStore`
    backup: BackupSetup = field(default_factory=BackupSetup)
    cold_snapshots: bool = False  # unless a Backup says otherwise
    supervised: bool = False
    restarts_primary: bool = True  # `primaryUpdateMethod: restart`
    requested_image: str | None = None
    requested_major: int | None = None
    pod_fields: Mapping[str, Any] = field(default_factory=dict, repr=False)  # as JSON; may hold secrets
    resources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    placement: Placement = field(default_factory=Placement)
    storage: tuple[Storage, ...] = ()
    resizes_in_use: bool = True
    plugins: tuple[str, ...] = ()
    source_plugins: tuple[str, ...] = ()  # of `externalClusters`
    object_stores: tuple[str, ...] = ()  # those that the Barman Cloud plugin looks for
    runs_barman_sidecar: bool = False
    restores_from: str | None = None  # the Backup or VolumeSnapshot, as kubectl names it
    archiver_plugin: str | None = None
    smart_shutdown: timedelta = timedelta(seconds=180)
    start_delay: timedelta = timedelta(seconds=3600)
    checks_isolation: bool = False  # a primary that is cut off stops itself
    discards_volumes: bool = False  # node maintenance with `reusePVC: false`
    fenced: frozenset[str] = frozenset()
    fencing_is_malformed: bool = False  # it fences nothing, whatever its author meant
    hibernation_requested: bool = False
    woken_at: datetime | None = None
    loop_disabled: bool = False
    pod_spec_frozen: bool = False
    restart_requested_at: str | None = None
    unknown_fields: tuple[str, ...] = ()

    # The status.
    phase: str = ""
    phase_reason: str = ""
    certificates: tuple[Certificate, ...] = ()  # the first to expire comes first
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    current_primary: str = ""
    target_primary: str = ""
    primary_changed_at: datetime | None = None
    target_changed_at: datetime | None = None
    instance_names: tuple[str, ...] = ()
    healthy_names: tuple[str, ...] = ()
    reported_names: tuple[str, ...] = ()  # healthy or not
    ready_instances: int = 0
    topology: Mapping[str, Mapping[str, str]] | None = None
    image: str | None = None
    data_image: str | None = None  # the last that ran on the data
    dangling_pvcs: tuple[str, ...] = ()
    resizing_pvcs: tuple[str, ...] = ()
    operator_hash: str = ""
    operator_executables: frozenset[str] = frozenset()  # one for each architecture
    operator_commit: str = ""
    updates_in_place: bool = False
    becoming_replica: bool = False
    awaits_promotion: bool = False
    hookless_plugins: tuple[str, ...] = ()
    reported_primary: Mapping[str, bool] = field(default_factory=dict)  # by pod, as the operator last heard
    unheard: tuple[str, ...] = ()  # the pods from which it then got no timeline
    primary_failing_since: datetime | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def reference(self) -> dict[str, str]:
        return {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "name": self.name, "uid": self.uid}

    @property
    def needed_plugins(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.plugins, *self.source_plugins)))

    @property
    def declares_archive(self) -> bool:
        """Even if nothing is written to it."""
        return bool(self.archiver_plugin or self.has_object_store)

    @property
    def has_archive(self) -> bool:
        return self.declares_archive and not self.postgres.skips_archiving

    @property
    def standbys_for_a_commit(self) -> int:
        """The other kinds of synchronous replication lower their demand while a standby is away."""
        synchronous = self.postgres.synchronous
        return synchronous.number if synchronous and synchronous.required and not self.is_replica else 0

    @property
    def is_changing_primary(self) -> bool:
        return self.current_primary not in ("", self.target_primary)

    @property
    def is_hibernating(self) -> bool:
        """Hibernation begins only from the healthy phase, so asking for it does not end a stall."""
        begun = self.conditions.get("cnpg.io/hibernation")
        return self.hibernation_requested and (begun is not None and begun.reason != "WaitingForHealthy")

    def is_fenced(self, pod: str) -> bool:
        return not self.fenced.isdisjoint((pod, "*"))

    def condition_is(self, kind: str, status: str) -> bool:
        return kind in self.conditions and self.conditions[kind].status == status
