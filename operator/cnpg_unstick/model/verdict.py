"""What the core concludes. The values of the enumerations are public."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from cnpg_unstick.model.advice import Advice, Vetted
from cnpg_unstick.model.backups import RecoveryWindow
from cnpg_unstick.model.check import Check, CheckName
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.step import Action, Step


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
    DATA_REPLACED = "DataReplaced"
    SHUTDOWN_STUCK = "ShutdownStuck"
    ARCHIVER_BLOCKS_SWITCHOVER = "ArchiverBlocksSwitchover"
    SOURCE_NOT_FOLLOWED = "SourceNotFollowed"
    POD_NEVER_READY = "PodNeverReady"
    POD_CREATION_REFUSED = "PodCreationRefused"
    ROLLOUT_LOOP = "RolloutLoop"
    ROLLOUT_NOT_STARTED = "RolloutNotStarted"
    SWITCHOVER_BLOCKED = "SwitchoverBlocked"
    REPLAY_PAUSED = "ReplayPaused"
    REPLAY_STUCK = "ReplayStuck"
    OPERATOR_UNAVAILABLE = "OperatorUnavailable"
    PLUGIN_UNAVAILABLE = "PluginUnavailable"
    INSTANCE_UNREACHABLE = "InstanceUnreachable"
    JOB_FAILED = "JobFailed"
    VOLUME_RESIZE_PENDING = "VolumeResizePending"
    DISK_FULL = "DiskFull"
    CERTIFICATE_EXPIRED = "CertificateExpired"
    CA_REPLACED = "CAReplaced"
    INVALID_DEFINITION = "InvalidDefinition"
    UNEXPLAINED = "Unexplained"
    POD_STRANDED = "PodStranded"
    START_DELAY_TOO_SHORT = "StartDelayTooShort"
    REWIND_FAILED = "RewindFailed"
    STANDBY_NOT_STREAMING = "StandbyNotStreaming"
    STANDBY_WAL_REMOVED = "StandbyWalRemoved"
    STANDBY_SLOT_INVALIDATED = "StandbySlotInvalidated"
    STANDBY_DIVERGED = "StandbyDiverged"
    CONFIGURATION_REJECTED = "ConfigurationRejected"
    TOKEN_REFUSED = "TokenRefused"
    NODE_LOST = "NodeLost"
    NODE_CORDONED = "NodeCordoned"
    VOLUME_ATTACHED_ELSEWHERE = "VolumeAttachedElsewhere"
    VOLUME_MISSING = "VolumeMissing"
    DRAIN_BLOCKED = "DrainBlocked"
    TWO_PRIMARIES = "TwoPrimaries"
    FAILOVER_DENIED = "FailoverDenied"
    PROMOTION_STUCK = "PromotionStuck"
    DEMOTION_STUCK = "DemotionStuck"
    JOB_STUCK = "JobStuck"
    JOB_BLOCKS_PRIMARY = "JobBlocksPrimary"
    BOOTSTRAP_FAILED = "BootstrapFailed"
    BOOTSTRAP_STUCK = "BootstrapStuck"
    POD_BLOCKS_PRIMARY = "PodBlocksPrimary"
    VOLUME_RESIZE_REFUSED = "VolumeResizeRefused"
    VOLUME_CREATION_REFUSED = "VolumeCreationRefused"
    VOLUME_KEPT = "VolumeKept"
    VOLUME_ORPHANED = "VolumeOrphaned"
    OBJECT_STORE_MISSING = "ObjectStoreMissing"
    PLUGIN_HOOK_STOPPED = "PluginHookStopped"
    BOOTSTRAP_SOURCE_MISSING = "BootstrapSourceMissing"
    UNRECOVERABLE = "Unrecoverable"
    NOT_RECONCILED = "NotReconciled"
    RESTART_PENDING = "RestartPending"
    MANAGER_UPGRADE_FAILED = "ManagerUpgradeFailed"

    SUPERVISED_SWITCHOVER = "SupervisedSwitchover"
    SUPERVISED_RESTART = "SupervisedRestart"
    ROLLOUT_DELAYED = "RolloutDelayed"
    HIBERNATED = "Hibernated"
    FENCED = "Fenced"
    COLD_BACKUP = "ColdBackup"
    RECONCILIATION_DISABLED = "ReconciliationDisabled"

    NO_BASE_BACKUP = "NoBaseBackup"
    BACKUP_OVERDUE = "BackupOverdue"
    BACKUPS_FAILING = "BackupsFailing"
    BACKUP_METHOD_MISSING = "BackupMethodMissing"
    SCHEDULE_BLOCKED = "ScheduleBlocked"
    SCHEDULE_SUSPENDED = "ScheduleSuspended"
    ARCHIVING_SKIPPED = "ArchivingSkipped"
    CERTIFICATE_EXPIRING = "CertificateExpiring"
    POOLER_DOWN = "PoolerDown"
    BACKUP_AWAITS_SWITCHOVER = "BackupAwaitsSwitchover"
    SLOT_HOLDS_WAL = "SlotHoldsWal"
    STANDBY_SLOT_HOLDS_WAL = "StandbySlotHoldsWal"
    ARCHIVE_BACKLOG = "ArchiveBacklog"
    VOLUME_BEING_DELETED = "VolumeBeingDeleted"
    VOLUME_NEARLY_FULL = "VolumeNearlyFull"
    PRIMARY_CUT_OFF_FROM_API = "PrimaryCutOffFromAPI"
    LONE_TOKEN_REFUSED = "LoneTokenRefused"
    MARKED_UNRECOVERABLE = "MarkedUnrecoverable"
    LAST_ARCHIVING_FAILED = "LastArchivingFailed"


class Kind(StrEnum):
    STALL = "stall"  # it will not come right unaided
    WAIT = "wait"  # the owner asked for it
    RISK = "risk"  # it works today, and will hurt later


class Confidence(StrEnum):
    PROVEN = "proven"
    LIKELY = "likely"


class Impact(StrEnum):
    DOWN = "Down"  # no instance takes writes
    DEGRADED = "Degraded"  # fewer working standbys than asked for, or WAL is not archived
    NONE = "None"


class GuardName(StrEnum):
    OPTED_IN = "opted-in"
    NOT_PAUSED = "not-paused"
    IN_WINDOW = "in-window"
    FLEET_BUDGET = "fleet-budget"
    NOT_FAILED = "not-failed"
    UNSUPERVISED = "unsupervised"
    GATE_SHUT = "gate-shut"
    OPERATOR_RUNNING = "operator-running"
    OPERATOR_WOULD_RECREATE = "operator-would-recreate"
    OTHERS_READY = "others-ready"
    PRIMARY_STABLE = "primary-stable"
    STANDBYS_CAUGHT_UP = "standbys-caught-up"
    NO_BACKUP_RUNNING = "no-backup-running"
    OLD_PODS_UNWANTED = "old-pods-unwanted"
    HANDBACK_SAFE = "handback-safe"
    SPEC_UNDERSTOOD = "spec-understood"
    STEP_ACCEPTED = "step-accepted"
    NOT_PRIMARY = "not-primary"
    REPLACEMENT_ADMITTED = "replacement-admitted"
    REPLACEMENT_CAN_START = "replacement-can-start"
    COMMITS_CONTINUE = "commits-continue"
    VOLUMES_SAFE = "volumes-safe"
    SETTINGS_COMPATIBLE = "settings-compatible"
    ARCHIVING_WORKS = "archiving-works"
    NO_LOGICAL_SLOTS = "no-logical-slots"
    PRIMARY_CAN_REJOIN = "primary-can-rejoin"
    NO_DRAIN = "no-drain"
    NO_FAILOVER = "no-failover"
    DATA_OUTLIVES_POD = "data-outlives-pod"
    POSTGRES_STOPPED = "postgres-stopped"
    JOB_ONLY_JOINS = "job-only-joins"
    NO_REWIND = "no-rewind"
    PAUSE_EXPLAINED = "pause-explained"
    CONFIGURATION_LOADS = "configuration-loads"
    NO_LAST_COPY = "no-last-copy"
    CLONE_SOURCE_SOUND = "clone-source-sound"
    WAL_GONE = "wal-gone"
    ROOM_FOR_CLONE = "room-for-clone"


class Repairing(StrEnum):
    REPLACING_INSTANCE = "ReplacingInstance"
    SWITCHING_OVER = "SwitchingOver"
    GROWING_VOLUME = "GrowingVolume"
    NOT_OPTED_IN = "NotOptedIn"
    BLOCKED = "Blocked"
    NO_SAFE_REPAIR = "NoSafeRepair"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @classmethod
    def during(cls, step: Step) -> "Repairing":
        others = {Action.SWITCHOVER: cls.SWITCHING_OVER, Action.RESIZE: cls.GROWING_VOLUME}
        return others.get(step.action, cls.REPLACING_INSTANCE)

    @property
    def under_way(self) -> bool:
        return self in (Repairing.REPLACING_INSTANCE, Repairing.SWITCHING_OVER, Repairing.GROWING_VOLUME)


@dataclass(frozen=True, slots=True)
class Ref:
    """An object, by its Kubernetes kind."""

    kind: str
    name: str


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
    way_out: Advice = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Listing:
    """A finding that has lasted, as a verdict lists it."""

    kind: Kind
    reason: Reason
    subject: Ref
    confidence: Confidence
    since: datetime | None
    message: str
    evidence: tuple[str, ...] = ()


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
    checks: Mapping[CheckName, Check] = field(default_factory=dict)
    findings: tuple[Listing, ...] = ()  # ranked
    recovery_window: RecoveryWindow | None = None
    advice: Vetted = field(default_factory=Vetted)
    diff: tuple[Difference, ...] = ()
    plan: tuple[Step, ...] = ()
    afterwards: str = ""  # what the operator will do once it moves again
    blocked_by: tuple[Objection, ...] = ()
    unchecked: tuple[Objection, ...] = ()
    repairing: Repairing | None = None
    repair_message: str = ""
    held_back_by: tuple[str, ...] = ()  # the guards that `repair_message` names
    impact: Impact | None = None  # None: it cannot be told, or the owner has turned the database off
    unknown_release: str | None = None  # the operator's version, if the table of releases lacks it

    @property
    def next_step(self) -> str:
        return PLAIN_SHELL.text(self.advice)

    @property
    def risks(self) -> tuple[Listing, ...]:
        return tuple(finding for finding in self.findings if finding.kind is Kind.RISK)

    @property
    def lost_nodes(self) -> tuple[str, ...]:
        return tuple(each.subject.name for each in self.findings if each.reason is Reason.NODE_LOST)

    @property
    def other_troubles(self) -> tuple[Listing, ...]:
        """Stalls and waits besides the one that gives the reason."""
        troubles = tuple(finding for finding in self.findings if finding.kind is not Kind.RISK)
        return troubles[1:] if troubles and troubles[0].reason is self.reason else troubles
