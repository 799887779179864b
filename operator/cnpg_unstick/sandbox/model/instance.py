"""An instance is a volume with a name. Its pods come and go."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from cnpg_unstick.sandbox.model.configuration import Configuration, Limits
from cnpg_unstick.sandbox.model.releases import Release

UNRECOVERABLE = "alpha.cnpg.io/unrecoverable"
NO_SPACE = (4, "Error")  # how the container ends


class Stage(Enum):
    INITIALIZING = auto()
    IMAGE_MISSING = auto()
    SECRET_MISSING = auto()
    CRASHED = auto()  # the container is down, and the kubelet will try again
    STARTING = auto()  # the manager is up and PostgreSQL is not
    RECOVERING = auto()  # PostgreSQL replays its WAL after a crash, and turns clients away
    RUNNING = auto()
    RESTARTING = auto()  # PostgreSQL alone, on purpose
    HUNG = auto()  # that restart has failed, and the manager waits for ever
    FENCED = auto()
    DEMOTING = auto()
    DRAINING = auto()  # deleted, and still replicating while it waits for its clients

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is the hottest path


PENDING = frozenset({Stage.INITIALIZING, Stage.IMAGE_MISSING, Stage.SECRET_MISSING})
REPLICATING = frozenset({Stage.RUNNING, Stage.DRAINING})
# The manager answers for PostgreSQL, with no hash.
EXCUSED = frozenset({Stage.RESTARTING, Stage.HUNG, Stage.FENCED})


class EndpointFault(Enum):
    ERROR = auto()
    HANG = auto()
    NONSENSE = auto()


class Template(NamedTuple):
    """What a pod is made from. The operator replaces a pod whose template is not today's."""

    bootstrap: Release
    image: str
    settings: str  # the other parts of the Cluster's spec that reach the pod, as JSON


@dataclass(slots=True, eq=False)
class Pod:
    uid: str
    address: str
    template: Template
    manager: Release
    stamped_version: str  # of the operator that last touched it, which says nothing of the manager
    restart_stamp: str | None
    created_at: float
    stage_since: float
    ready_since: float  # or unready since
    stage: Stage = Stage.INITIALIZING
    stage_ends: float | None = None
    ready: bool = False
    role: str | None = None
    deleted_at: float | None = None
    started_at: float | None = None
    restarts: int = 0
    ever_ran: bool = False
    annotations: dict[str, str] = field(
        default_factory=dict
    )  # those that a client has set; replaced, never edited

    configuration: Configuration | None = None  # on disk
    configuration_revision: int = 0
    reload_at: float | None = None
    limits: Limits = ()  # in force, as is the next
    read_at_start: tuple[str | None, ...] = ()
    exit: tuple[int, str] = (1, "Error")  # how the container last ended

    @property
    def active(self) -> bool:
        return self.deleted_at is None and self.stage not in PENDING

    def enter(self, stage: Stage, now: float) -> None:
        self.stage, self.stage_since, self.stage_ends = stage, now, None

    def set_ready(self, ready: bool, now: float) -> None:
        if ready != self.ready:
            self.ready, self.ready_since = ready, now

    def exit_container(self, now: float, *, down_for: float, how: tuple[int, str] = (1, "Error")) -> None:
        self.exit = how
        self.enter(Stage.CRASHED, now)
        self.stage_ends = now + down_for
        self.set_ready(False, now)


@dataclass(slots=True)
class InstanceFaults:
    """Each lasts until it is cleared, through any replacement of the pod."""

    replay_lag: int = 0  # bytes received and not yet replayed
    disconnected: bool = False  # it stays ready, and receives no WAL
    ignores_changes: bool = False  # its manager no longer rewrites the configuration
    endpoint: EndpointFault | None = None  # for /pg/status through the API server
    hidden_from_operator: bool = False  # for /pg/status as the operator calls it
    recovery_seconds: float = 0  # what PostgreSQL needs each time that its container starts


@dataclass(slots=True, eq=False)
class Instance:
    name: str
    serial: int
    received: float  # WAL positions, in bytes
    replayed: float
    claim_size: str
    full_at: str | None = None  # the size of claim in which PostgreSQL finds no room for WAL
    lost_wal_since: float | None = None  # it needs WAL that is gone
    joining_since: float | None = None  # it was discarded, and a Job fills its new claim
    leads: bool = False  # a former primary keeps this until it has rejoined
    streaming: bool = False
    replay_paused: bool = False
    timeline: int = 1
    primary_limits: Limits = ()  # as last read from the WAL
    unread_limits: Limits = ()  # those a new primary began with, which its WAL records for good
    logical_slots: tuple[str, ...] = ()
    pod: Pod | None = None
    proposed_pod: Pod | None = None
    pods_made: int = 0
    faults: InstanceFaults = field(default_factory=InstanceFaults)

    @property
    def node(self) -> str:
        return f"node-{self.serial}"

    @property
    def stage(self) -> Stage | None:
        return self.pod.stage if self.pod else None

    @property
    def is_full(self) -> bool:
        return self.claim_size == self.full_at

    @property
    def has_stopped_for_space(self) -> bool:
        """As the operator sees it, which is until the pod is ready again."""
        return self.pod is not None and self.pod.exit[0] == NO_SPACE[0] and not self.pod.ready

    @property
    def is_marked(self) -> bool:
        return self.pod is not None and self.pod.annotations.get(UNRECOVERABLE) == "true"

    @property
    def up(self) -> bool:
        return self.pod is not None and self.pod.stage is Stage.RUNNING and self.pod.ready

    @property
    def counts_as_ready(self) -> bool:
        """What the operator believes, which trails the truth by a readiness probe."""
        return self.pod is not None and self.pod.ready and self.pod.active

    @property
    def answers_operator(self) -> bool:
        pod = self.pod
        if pod is None or pod.deleted_at is not None or self.faults.hidden_from_operator:
            return False
        return pod.stage is Stage.RUNNING or pod.stage in EXCUSED

    @property
    def reported_hash(self) -> str:
        pod = self.pod
        return pod.configuration.sha256 if pod and pod.configuration and pod.stage is Stage.RUNNING else ""

    @property
    def awaits_decrease(self) -> bool:
        pod = self.pod
        return bool(pod and pod.configuration and exceeds(pod.limits, pod.configuration.limits))

    @property
    def awaits_restart(self) -> bool:
        pod = self.pod
        if pod is None or pod.configuration is None or pod.stage is not Stage.RUNNING:
            return False
        wanted = pod.configuration
        if (pod.limits, pod.read_at_start) == (wanted.limits, wanted.read_at_start):
            return False
        # A standby cannot go below its primary, so it does not ask to.
        return self.leads or not (self.awaits_decrease and exceeds(self.primary_limits, wanted.limits))


def exceeds(limits: Limits, others: Limits) -> bool:
    return limits != others and any(one > other for one, other in zip(limits, others, strict=False))
