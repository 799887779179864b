"""The objects around a Cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction

from cnpg_unstick.model.instance import Trouble
from cnpg_unstick.model.scheduling import Selector


@dataclass(frozen=True, slots=True, kw_only=True)
class CrashLoop:
    """Of the operator. Each run is available and holds the Lease for minutes before it gives up."""

    pod: str
    began: datetime  # at the latest
    disproved_at: datetime | None = None  # if the present run lasts until then. None: it does not run
    missing_rights: tuple[str, ...] = ()
    error: str = ""  # that it ended with

    def holds_at(self, now: datetime) -> bool:
        return self.disproved_at is None or now < self.disproved_at


@dataclass(frozen=True, slots=True, kw_only=True)
class Operator:
    """CloudNativePG's Deployment and leader Lease."""

    namespace: str
    name: str
    image: str
    bootstrap_image: str  # what it gives to new pods
    available: bool
    available_changed_at: datetime | None = None
    rolling: bool = False
    crash_loop: CrashLoop | None = None
    elects_leader: bool = True
    lease_acquired_at: datetime | None = None
    lease_expires_at: datetime | None = None  # None: the Lease was not seen
    leader: str | None = None  # the pod that holds the Lease
    watched_namespaces: frozenset[str] = frozenset()  # empty: all
    neighbours_down: tuple[str, ...] = ()  # Deployments beside it that have no pod available
    neighbours_up: tuple[str, ...] = ()

    def watches(self, namespace: str) -> bool:
        return not self.watched_namespaces or namespace in self.watched_namespaces


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    name: str
    uid: str = ""
    resource_version: str = ""
    role: str = ""
    instance: str = ""  # the one whose claims it fills
    changed_at: datetime | None = None
    complete: bool = False
    deleting: bool = False
    failure: str | None = None
    failed_at: datetime | None = None
    has_pod: bool = False
    pod: str = ""  # the latest
    failed_pod: str = ""  # the latest of those
    failed_attempts: int = 0
    container: str = ""
    running: bool = False
    held_by: tuple[str, ...] = ()  # containers that run on, after its own has succeeded
    trouble: Trouble | None = None

    @property
    def restores(self) -> bool:
        return self.role == "full-recovery"

    def adds_a_standby(self, primary: str) -> bool:
        """From the primary, or from a snapshot. Either needs the primary, and holds nothing that it lacks."""
        return self.role == "join" or (
            self.role == "snapshot-recovery" and self.instance not in ("", primary)
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class PVC:
    name: str
    uid: str = ""
    resource_version: str = ""
    role: str = ""
    volume: str | None = None
    storage_class: str | None = None
    capacity: str | None = None
    usable: bool = True  # bound, marked ready by the operator, and not being deleted
    deleted_at: datetime | None = None
    resizing: bool = False
    resizing_since: datetime | None = None
    awaits_remount: bool = False
    initializing: bool = False  # its Job has yet to finish
    request: str | None = None
    attributes_class: str | None = None
    is_owned: bool = True
    is_provisioned: bool = False  # its StorageClass made its volume, and so can make another
    retained: bool = False  # forecast only: an earlier command has had its volume kept


@dataclass(frozen=True, slots=True, kw_only=True)
class Backup:
    name: str
    pod: str | None
    created_at: datetime | None = None
    finished: bool = False
    completed: bool = False
    pending: bool = False  # the operator has looked for a pod to take it from, and found none
    is_snapshot: bool = False
    is_cold: bool = False  # the operator fences its pod meanwhile
    phase: str = ""
    method: str = ""
    schedule: str = ""  # that made it
    started_at: datetime | None = None
    stopped_at: datetime | None = None
    begin_wal: str = ""
    end_wal: str = ""  # the last file that a restore of it needs
    error: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pooler:
    name: str
    is_down: bool  # it should have a pod, and none is ready
    since: datetime | None = None
    cause: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    about: str
    reason: str
    message: str
    count: int = 1
    first_at: datetime | None = None
    last_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Webhook:
    """A mutating webhook that is called when pods are created."""

    configuration: str
    name: str
    namespace_selector: Selector = field(default_factory=Selector)
    object_selector: Selector = field(default_factory=Selector)


@dataclass(frozen=True, slots=True)
class Budget:
    """A PodDisruptionBudget."""

    name: str
    disruptions_allowed: int
    expected_pods: int | None


@dataclass(frozen=True, slots=True)
class Quota:
    name: str
    hard: Mapping[str, Fraction]
    used: Mapping[str, Fraction]


@dataclass(frozen=True, slots=True)
class Admission:
    """What the API server says to a dry run."""

    accepted: bool | None  # None: it could not be asked
    message: str = ""
    retry_after: int = 0  # seconds
