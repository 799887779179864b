"""One instance: its pod, and what its manager answers on `/pg/status`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from fractions import Fraction
from typing import Any

from cnpg_unstick.model.scheduling import Toleration
from cnpg_unstick.model.usage import Slot


@dataclass(frozen=True, slots=True)
class Replication:
    """The primary's view of one standby."""

    streaming: bool
    synchronous: bool
    replay_lsn: int | None
    catching_up: bool = False
    replay_lag: timedelta = timedelta()

    @property
    def sends_wal(self) -> bool:
        """A standby that has diverged stays connected, with its receiver running, and is sent nothing."""
        return self.streaming or self.catching_up


@dataclass(frozen=True, slots=True, kw_only=True)
class PgStatus:
    manager_version: str
    executable: str = ""
    config_hash: str = ""
    is_primary: bool = False
    lsn: int | None = None  # written by a primary, replayed by a standby
    received_lsn: int | None = None
    timeline: int = 0  # of the last checkpoint, so a standby's lags after a promotion
    receiving_wal: bool = False
    replay_paused: bool = False
    pending_restart: bool = False
    pending_decrease: bool = False
    restarting: bool = False
    masked_error: str = ""  # why PostgreSQL did not answer a manager that is `restarting`
    rewinding: bool = False
    upgrading: bool = False
    standbys: Mapping[str, Replication] = field(default_factory=dict)
    logical_slots: tuple[str, ...] = ()
    slots: tuple[Slot, ...] = ()  # those that hold WAL. Only a primary tells
    lost_slots: tuple[str, ...] = ()
    waiting_wal_files: int = 0
    archived_wal: str = ""
    archived_at: datetime | None = None  # the last WAL file
    archiver_failed_at: datetime | None = None
    serving_base_backup: bool = False
    base_backup_bytes: int = 0  # sent so far


class Part(StrEnum):
    """Of a pod, which the operator holds against the spec."""

    IMAGE = "image"
    RESOURCES = "resources"
    ENVIRONMENT = "environment"
    COMMAND = "command"
    PROBES = "probes"
    SECURITY_CONTEXT = "security context"
    POD_SECURITY_CONTEXT = "pod security context"
    AFFINITY = "affinity"
    TOLERATIONS = "tolerations"
    NODE_SELECTOR = "node selector"
    TOPOLOGY_SPREAD = "topology spread constraints"
    SCHEDULER = "scheduler"
    SERVICE_ACCOUNT = "service account"
    STOP_DELAY = "stop delay"
    HOSTNAME = "host name"
    STORAGE = "claims and projected volumes"
    VOLUMES = "volumes"
    SIDECARS = "sidecars"


@dataclass(frozen=True, slots=True, kw_only=True)
class Template:
    """The pod as the operator wrote it, before any admission webhook had its say."""

    image: str | None = None
    bootstrap_image: str | None = None
    resources: Mapping[str, Mapping[str, str]] | None = None
    node_selector: Mapping[str, str] | None = None
    has_sidecar: bool = False
    spec_json: str | None = field(default=None, repr=False)  # may hold secrets
    sidecars: Mapping[str, Any] = field(default_factory=dict, repr=False)  # image and resources, by name
    stale_parts: tuple[Part, ...] | None = ()  # those that the spec now has otherwise. None: unknown


@dataclass(frozen=True, slots=True)
class Trouble:
    """Why a pod does not run, in words that stay the same between its restarts."""

    kind: str  # image, scheduling, crash or start
    container: str
    detail: str
    exit_code: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Filler:
    """The init container that fills a new instance's volumes. Up to 1.30 a Job does that."""

    container: str
    task: str  # the manager's subcommand: init, join, restore, restoresnapshot or pgbasebackup
    running_since: datetime | None = None
    restarts: int = 0
    done: bool = False
    done_at: datetime | None = None
    first_done_at: datetime | None = None  # the kubelet runs it again after a restart of the node


@dataclass(frozen=True, slots=True, kw_only=True)
class Instance:
    name: str
    uid: str = ""
    resource_version: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict, repr=False)
    role: str | None = None
    created_at: datetime | None = None
    deletion_began: datetime | None = None
    deletion_deadline: datetime | None = None
    ready: bool = False
    ready_changed_at: datetime | None = None
    running_since: datetime | None = None
    restarts: int = 0
    exited_at: datetime | None = None  # of a postgres container that has not been started again
    last_run: tuple[datetime, datetime] | None = None  # of the one before this
    container_stopped: bool = False  # the kubelet says that `postgres` waits to start, or has ended
    never_started: bool = False
    inactive: bool = False  # pending or finished. While one is, the operator makes no other
    trouble: Trouble | None = None
    filler: Filler | None = None  # it stays in the pod when it is done
    node: str | None = None
    address: str | None = None
    tolerations: tuple[Toleration, ...] = ()  # those that admission added, and will add again
    pvcs: tuple[str, ...] = ()
    quota_share: Mapping[str, Fraction] = field(default_factory=dict)
    image: str | None = None
    bootstrap_image: str | None = None
    template: Template = Template()
    status_scheme: str = "https"
    metrics_scheme: str = "http"

    status: PgStatus | None = None
    status_error: str | None = None  # None, with no status either: it was not asked
    settings: Mapping[str, str] | None = field(default=None, repr=False)  # custom.conf, if it was read

    @property
    def terminating(self) -> bool:
        return self.deletion_deadline is not None

    @property
    def active(self) -> bool:
        """The operator's loop stops at any pod that is not."""
        return not self.inactive and not self.terminating

    @property
    def filling(self) -> Filler | None:
        return self.filler if self.filler and not self.filler.done and self.inactive else None

    @property
    def up(self) -> bool:
        return self.ready and not self.terminating

    @property
    def connection_error(self) -> str:
        return self.status.masked_error if self.status else self.status_error or ""

    @property
    def has_no_socket(self) -> bool:
        """Its manager answers, and finds no PostgreSQL to ask."""
        return ".s.PGSQL." in self.connection_error and "no such file or directory" in self.connection_error

    @property
    def postgres_answers(self) -> bool:
        """If only to say that it is recovering, or shutting down."""
        is_turned_away = any(
            words in self.connection_error for words in ("SQLSTATE", "the database system is")
        )
        return is_turned_away or bool(self.status and not (self.status.masked_error or self.status.rewinding))

    @property
    def config_hash(self) -> str:
        return self.status.config_hash if self.status else ""
