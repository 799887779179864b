"""What really happened to a Cluster, for tests to hold a repair against."""

from dataclasses import dataclass, field

OPERATOR = "operator"
FAILOVER = "failover"
CLIENT = "client"  # whoever acts through the API


@dataclass(frozen=True)
class Removal:
    at: float
    by: str
    pod: str
    uid: str
    was_primary: bool  # current or target
    gate_open: bool
    others_down: tuple[str, ...]


@dataclass(frozen=True)
class Switchover:
    """A request. If it is carried out, a Promotion follows."""

    at: float
    by: str
    source: str
    target: str
    gate_open: bool
    down: tuple[str, ...]


@dataclass(frozen=True)
class JobDeletion:
    at: float
    by: str


@dataclass(frozen=True)
class Resize:
    at: float
    by: str
    pod: str
    size: str


@dataclass(frozen=True)
class Mark:
    """As unrecoverable. If the operator acts on it, a Discard follows."""

    at: float
    by: str
    pod: str


@dataclass(frozen=True)
class Discard:
    at: float
    pod: str
    has_led: bool  # since its mark, so it may have had the last copy of a write


@dataclass(frozen=True)
class Promotion:
    at: float
    pod: str
    lost_bytes: int  # of WAL that clients had been told was committed
    lost_slots: tuple[str, ...]


@dataclass
class WritePause:
    start: float
    seconds: float = 0  # so far, while it lasts


@dataclass
class History:
    removals: list[Removal] = field(default_factory=list)
    switchovers: list[Switchover] = field(default_factory=list)
    promotions: list[Promotion] = field(default_factory=list)
    write_pauses: list[WritePause] = field(default_factory=list)
    most_down: int = 0  # instances at once, by anyone's doing
    job_deletions: list[JobDeletion] = field(default_factory=list)
    resizes: list[Resize] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    discards: list[Discard] = field(default_factory=list)

    def removals_by(self, actor: str = CLIENT) -> list[Removal]:
        return [removal for removal in self.removals if removal.by == actor]

    def switchovers_by(self, actor: str = CLIENT) -> list[Switchover]:
        return [switchover for switchover in self.switchovers if switchover.by == actor]

    @property
    def lost_bytes(self) -> int:
        return sum(promotion.lost_bytes for promotion in self.promotions)
