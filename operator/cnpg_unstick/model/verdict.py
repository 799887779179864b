"""What the core concludes. The values of the enumerations are public."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class State(StrEnum):
    STALLED = "Stalled"
    UNKNOWN = "Unknown"
    WAITING = "Waiting"
    PROGRESSING = "Progressing"
    HEALTHY = "Healthy"


class Reason(StrEnum):
    CONFIGURATION_SPLIT = "ConfigurationSplit"
    CONFIGURATION_DRIFT = "ConfigurationDrift"
    OUTDATED_POD_BROKEN = "OutdatedPodBroken"
    ARCHIVING_FAILING = "ArchivingFailing"
    POD_NEVER_READY = "PodNeverReady"
    POD_CREATION_REFUSED = "PodCreationRefused"
    ROLLOUT_LOOP = "RolloutLoop"
    ROLLOUT_NOT_STARTED = "RolloutNotStarted"
    SWITCHOVER_BLOCKED = "SwitchoverBlocked"
    REPLAY_PAUSED = "ReplayPaused"
    OPERATOR_UNAVAILABLE = "OperatorUnavailable"
    PLUGIN_UNAVAILABLE = "PluginUnavailable"
    INSTANCE_UNREACHABLE = "InstanceUnreachable"
    JOB_FAILED = "JobFailed"
    VOLUME_RESIZE_PENDING = "VolumeResizePending"
    DISK_FULL = "DiskFull"
    INVALID_DEFINITION = "InvalidDefinition"
    UNEXPLAINED = "Unexplained"

    SUPERVISED_SWITCHOVER = "SupervisedSwitchover"
    ROLLOUT_DELAYED = "RolloutDelayed"
    HIBERNATED = "Hibernated"
    FENCED = "Fenced"
    RECONCILIATION_DISABLED = "ReconciliationDisabled"


class Confidence(StrEnum):
    PROVEN = "proven"
    LIKELY = "likely"


class Action(StrEnum):
    EVICT = "evict"
    RESTART = "restart"
    SWITCHOVER = "switchover"


class Repairing(StrEnum):
    REPLACING_INSTANCE = "ReplacingInstance"
    SWITCHING_OVER = "SwitchingOver"
    NOT_OPTED_IN = "NotOptedIn"
    BLOCKED = "Blocked"
    NO_SAFE_REPAIR = "NoSafeRepair"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @classmethod
    def during(cls, step: "Step") -> "Repairing":
        return cls.REPLACING_INSTANCE if step.removes_pod else cls.SWITCHING_OVER

    @property
    def under_way(self) -> bool:
        return self in (Repairing.REPLACING_INSTANCE, Repairing.SWITCHING_OVER)


@dataclass(frozen=True, slots=True)
class Step:
    action: Action
    pod: str  # for a switchover, its target

    @property
    def removes_pod(self) -> bool:
        return self.action is not Action.SWITCHOVER

    def __str__(self) -> str:
        return f"{self.action} {self.pod}" if self.removes_pod else f"switch over to {self.pod}"


@dataclass(frozen=True, slots=True)
class Difference:
    setting: str
    values: Mapping[str, str | None]  # by pod; masked already


@dataclass(frozen=True, slots=True)
class Objection:
    """A guard's refusal of a step, or its reason for not being able to tell."""

    guard: str
    step: int
    message: str
    proven: bool = False  # the harm is certain, so no waiver is offered against it


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    reason: Reason
    message: str
    next_step: str
    evidence: tuple[str, ...] = ()
    confidence: Confidence = Confidence.PROVEN
    state: State = State.STALLED
    pods: tuple[str, ...] = ()
    diff: tuple[Difference, ...] = ()

    # Most findings are also a normal moment of a rollout, and count only once `stall-after` has passed.
    at_once: bool = False
    began: datetime | None = None
    own_clock: bool = False  # progress elsewhere in the Cluster does not restart the wait
    meanwhile: State = State.PROGRESSING


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    namespace: str
    name: str
    state: State
    message: str
    reason: Reason | None = None
    confidence: Confidence | None = None
    since: datetime | None = None
    evidence: tuple[str, ...] = ()
    next_step: str = ""
    diff: tuple[Difference, ...] = ()
    plan: tuple[Step, ...] = ()
    afterwards: str = ""  # what the operator will do once it moves again
    blocked_by: tuple[Objection, ...] = ()
    unchecked: tuple[Objection, ...] = ()
    repairing: Repairing | None = None
    repair_message: str = ""
