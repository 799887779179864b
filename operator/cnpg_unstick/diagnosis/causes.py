"""One row says all about a reason. The rows are in the order of the operator's own loop, which is their rank."""

from dataclasses import KW_ONLY, dataclass
from enum import Flag, IntEnum, auto
from functools import cache

from cnpg_unstick.diagnosis.detector import Detector
from cnpg_unstick.diagnosis.detectors import certificates, owner, poolers, unexplained
from cnpg_unstick.diagnosis.detectors.backups import archiving, pending, restore, schedules
from cnpg_unstick.diagnosis.detectors.jobs import unfinished
from cnpg_unstick.diagnosis.detectors.nodes import attachment, cordoned, drain, lost
from cnpg_unstick.diagnosis.detectors.operator import availability, definition, unreachable
from cnpg_unstick.diagnosis.detectors.pods import absent, creation, shutdown, unready
from cnpg_unstick.diagnosis.detectors.primary import emptied, leadership, marked, rejected, switchover, token
from cnpg_unstick.diagnosis.detectors.replication import replay, source, streaming
from cnpg_unstick.diagnosis.detectors.rollout import hashes, idle, loop
from cnpg_unstick.diagnosis.detectors.storage import deleted, disk_full, filling, pvcs
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.verdict import Kind, Reason


class Stage(IntEnum):
    """How far the operator's loop gets."""

    OWNER = auto()
    OPERATOR = auto()
    PRIMARY = auto()
    JOBS = auto()
    POD_CREATION = auto()
    PODS = auto()
    CONFIGURATION = auto()
    REPLICATION = auto()
    ROLLOUT = auto()
    LAST_RESORT = auto()  # said only where no other cause is found


class Trait(Flag):
    NONE = 0
    TWO_READINGS = auto()  # a command looks twice, as one reading may catch a passing moment
    FINAL = auto()  # once it is proven, nothing but an edit changes it
    NEVER_PASSES = auto()  # no rollout goes through it, so preflight does not wait for it to last
    HOLDS_ROLLOUTS = auto()  # of a wait
    UPSETS_ROLLOUTS = auto()  # of a risk, which leaves a forecast in doubt
    CURED_BY_UPGRADE = auto()  # of the operator, or judged afresh under the new one
    CONTINUES_REPAIR = auto()  # one repair goes on through these, and so repeats no step under another name
    ENDS_REPAIR = auto()  # the operator has moved on
    NEVER_STREAMS = auto()  # so a repair does not wait for that standby
    NO_OBSTACLE = auto()  # to the repair of a later cause


@dataclass(frozen=True, slots=True)
class Cause:
    reason: Reason
    stage: Stage
    found_by: tuple[Detector, ...]
    _: KW_ONLY
    kind: Kind = Kind.STALL
    traits: Trait = Trait.NONE
    waits: str = ""  # those of the operator's loop that it names, as docs/waits.md numbers them
    shown_only_in: tuple[Subject, ...] = ()  # without any one of these, a Cluster with it looks well


R, S, T = Reason, Stage, Trait
_LOG, _JOBS, _PVCS, _EVENTS = (Subject.INSTANCE_LOGS,), (Subject.JOBS,), (Subject.PVCS,), (Subject.EVENTS,)
_BACKUPS = (Subject.SCHEDULES, Subject.BACKUPS, Subject.OBJECT_STORES)
_UNREADY, _STANDBY = (unready.not_ready,), (unready.not_ready, streaming.cut_off)
_BEYOND_REPAIR = T.TWO_READINGS | T.NEVER_PASSES | T.NEVER_STREAMS

# fmt: off
_ROWS = (
    Cause(R.RECONCILIATION_DISABLED, S.OWNER, (owner.reconciliation_disabled,),
          kind=Kind.WAIT, traits=T.HOLDS_ROLLOUTS, waits="W4"),
    Cause(R.HIBERNATED, S.OWNER, (owner.hibernated,), kind=Kind.WAIT, traits=T.ENDS_REPAIR, waits="W18"),

    Cause(R.OPERATOR_UNAVAILABLE, S.OPERATOR, (availability.operator_unavailable,),
          traits=T.CURED_BY_UPGRADE, shown_only_in=(Subject.OPERATOR,)),
    Cause(R.CERTIFICATE_EXPIRED, S.OPERATOR, (certificates.expired,), waits="W9"),
    Cause(R.CA_REPLACED, S.OPERATOR, (certificates.ca_replaced,), traits=T.TWO_READINGS | T.NEVER_PASSES),
    Cause(R.INVALID_DEFINITION, S.OPERATOR, (definition.invalid,), waits="W2 W6 W7 W9"),
    Cause(R.PLUGIN_UNAVAILABLE, S.OPERATOR, (availability.plugin_unavailable,),
          waits="W3 W43", shown_only_in=(Subject.OPERATOR,)),
    Cause(R.OBJECT_STORE_MISSING, S.OPERATOR, (availability.hook_stops,),
          traits=T.NEVER_PASSES, waits="W10", shown_only_in=(Subject.OBJECT_STORES,)),
    Cause(R.PLUGIN_HOOK_STOPPED, S.OPERATOR, (availability.hook_stops,),
          waits="W10", shown_only_in=(Subject.OPERATOR_LOG,)),
    # A loop shows as any of the later ones in turn.
    Cause(R.ROLLOUT_LOOP, S.OPERATOR, (loop.replaces_for_ever,), waits="W37", shown_only_in=_EVENTS),

    Cause(R.DATA_REPLACED, S.PRIMARY, (emptied.initdb_ran_again,), traits=T.NEVER_PASSES),
    Cause(R.TOKEN_REFUSED, S.PRIMARY, (token.refused,), shown_only_in=_LOG),
    Cause(R.ARCHIVER_BLOCKS_SWITCHOVER, S.PRIMARY, (archiving.holds_switchover,), traits=T.TWO_READINGS),
    Cause(R.SHUTDOWN_STUCK, S.PRIMARY, (shutdown.holds_writes,), traits=T.TWO_READINGS),
    Cause(R.SWITCHOVER_BLOCKED, S.PRIMARY, (switchover.never_promotes, switchover.no_target),
          traits=T.TWO_READINGS, waits="W11 W20 W39"),
    Cause(R.PROMOTION_STUCK, S.PRIMARY, (leadership.promotion_stuck,), waits="W12"),
    Cause(R.TWO_PRIMARIES, S.PRIMARY, (leadership.two_primaries,), traits=T.TWO_READINGS, waits="W13"),
    Cause(R.DISK_FULL, S.PRIMARY, (disk_full.full,), waits="W15"),
    Cause(R.DEMOTION_STUCK, S.PRIMARY, (leadership.demotion_stuck,), waits="W16"),
    Cause(R.FAILOVER_DENIED, S.PRIMARY, (leadership.failover_denied,)),

    Cause(R.JOB_BLOCKS_PRIMARY, S.JOBS, (unfinished.blocks_primary,), waits="W24", shown_only_in=_JOBS),
    Cause(R.VOLUME_KEPT, S.JOBS, (pvcs.kept,), shown_only_in=_PVCS),
    Cause(R.JOB_FAILED, S.JOBS, (restore.keeps_failing, unfinished.fails), waits="W22 W23 W24", shown_only_in=_JOBS),
    Cause(R.JOB_STUCK, S.JOBS, (unfinished.stuck,), waits="W22 W24", shown_only_in=_JOBS),

    Cause(R.VOLUME_BEING_DELETED, S.POD_CREATION, (deleted.under_its_pod,),
          traits=T.NEVER_PASSES, waits="W32", shown_only_in=_PVCS),
    Cause(R.VOLUME_RESIZE_REFUSED, S.POD_CREATION, (pvcs.resize_refused,),
          traits=T.TWO_READINGS | T.NEVER_PASSES, waits="W27", shown_only_in=_PVCS),
    Cause(R.VOLUME_CREATION_REFUSED, S.POD_CREATION, (pvcs.creation_refused,),
          traits=T.TWO_READINGS, waits="W27", shown_only_in=_PVCS),
    Cause(R.VOLUME_ORPHANED, S.POD_CREATION, (pvcs.orphaned,), traits=T.TWO_READINGS, waits="W28", shown_only_in=_PVCS),
    Cause(R.NOT_RECONCILED, S.POD_CREATION, (absent.not_reconciled,), traits=T.TWO_READINGS),
    Cause(R.POD_CREATION_REFUSED, S.POD_CREATION, (creation.refused,), traits=T.TWO_READINGS, waits="W29 W33"),
    Cause(R.BOOTSTRAP_SOURCE_MISSING, S.POD_CREATION, (absent.source_missing,), waits="W30"),
    Cause(R.UNRECOVERABLE, S.POD_CREATION, (absent.unrecoverable,), waits="W30 W42"),
    Cause(R.COLD_BACKUP, S.POD_CREATION, (owner.fenced,), kind=Kind.WAIT, traits=T.HOLDS_ROLLOUTS),
    Cause(R.FENCED, S.POD_CREATION, (owner.fenced,), kind=Kind.WAIT, traits=T.HOLDS_ROLLOUTS, waits="W17 W28 W32"),

    Cause(R.POD_BLOCKS_PRIMARY, S.PODS, _UNREADY, waits="W26"),
    Cause(R.BOOTSTRAP_FAILED, S.PODS, _UNREADY, waits="W26"),
    Cause(R.BOOTSTRAP_STUCK, S.PODS, _UNREADY, waits="W26"),
    Cause(R.NODE_LOST, S.PODS, (lost.lost,), waits="W20 W26"),
    Cause(R.NODE_CORDONED, S.PODS, (cordoned.holds_a_volume,), waits="W26"),
    Cause(R.VOLUME_ATTACHED_ELSEWHERE, S.PODS, (attachment.attached_elsewhere,), waits="W26"),
    Cause(R.VOLUME_MISSING, S.PODS, _UNREADY, traits=T.TWO_READINGS, waits="W26"),
    Cause(R.START_DELAY_TOO_SHORT, S.PODS, _UNREADY),
    Cause(R.POD_STRANDED, S.PODS, _UNREADY, traits=T.CONTINUES_REPAIR),
    Cause(R.OUTDATED_POD_BROKEN, S.PODS, _UNREADY, traits=T.CONTINUES_REPAIR),
    Cause(R.STANDBY_DIVERGED, S.PODS, _STANDBY, traits=_BEYOND_REPAIR),
    Cause(R.STANDBY_WAL_REMOVED, S.PODS, _STANDBY, traits=_BEYOND_REPAIR),
    Cause(R.STANDBY_SLOT_INVALIDATED, S.PODS, _STANDBY, traits=_BEYOND_REPAIR),
    Cause(R.REWIND_FAILED, S.PODS, _UNREADY),
    Cause(R.POD_NEVER_READY, S.PODS, _UNREADY, traits=T.TWO_READINGS, waits="W17 W26 W32"),
    Cause(R.INSTANCE_UNREACHABLE, S.PODS, (unreachable.unheard, unreachable.never_leaves),
          traits=T.TWO_READINGS, waits="W14 W17 W18 W26 W34"),

    Cause(R.CONFIGURATION_SPLIT, S.CONFIGURATION, (hashes.differ,),
          traits=T.FINAL | T.CURED_BY_UPGRADE | T.CONTINUES_REPAIR, waits="W35"),
    Cause(R.CONFIGURATION_DRIFT, S.CONFIGURATION, (hashes.differ,), traits=T.CONTINUES_REPAIR, waits="W35"),
    Cause(R.CONFIGURATION_REJECTED, S.CONFIGURATION, (rejected.reload_rejected,), shown_only_in=_LOG),

    Cause(R.SOURCE_NOT_FOLLOWED, S.REPLICATION, (source.not_followed,), traits=T.TWO_READINGS),
    Cause(R.STANDBY_NOT_STREAMING, S.REPLICATION, (streaming.cut_off,), traits=T.TWO_READINGS, waits="W39"),
    Cause(R.REPLAY_PAUSED, S.REPLICATION, (replay.paused,), traits=T.NEVER_PASSES),
    Cause(R.REPLAY_STUCK, S.REPLICATION, (replay.stuck,), traits=T.TWO_READINGS),
    Cause(R.ARCHIVING_FAILING, S.REPLICATION, (*_UNREADY, archiving.failing), traits=T.TWO_READINGS | T.NEVER_PASSES),

    Cause(R.DRAIN_BLOCKED, S.ROLLOUT, (drain.blocked,), shown_only_in=(Subject.NODES, Subject.BUDGETS)),
    Cause(R.RESTART_PENDING, S.ROLLOUT, (idle.restart_pending,), waits="W40 W42"),
    Cause(R.MANAGER_UPGRADE_FAILED, S.ROLLOUT, (idle.manager_upgrade_failed,), waits="W41", shown_only_in=_EVENTS),
    Cause(R.VOLUME_RESIZE_PENDING, S.ROLLOUT, (pvcs.resize_pending,), traits=T.NO_OBSTACLE),
    Cause(R.ROLLOUT_DELAYED, S.ROLLOUT, (owner.rollout_delayed,), kind=Kind.WAIT, traits=T.ENDS_REPAIR),
    Cause(R.SUPERVISED_RESTART, S.ROLLOUT, (owner.supervised_restart,), kind=Kind.WAIT, waits="W40"),
    Cause(R.SUPERVISED_SWITCHOVER, S.ROLLOUT, (owner.supervised_switchover,),
          kind=Kind.WAIT, traits=T.ENDS_REPAIR, waits="W38"),

    Cause(R.ROLLOUT_NOT_STARTED, S.LAST_RESORT, (idle.not_started,)),
    Cause(R.UNEXPLAINED, S.LAST_RESORT, (unexplained.failing_checks,), traits=T.TWO_READINGS, waits="W8"),

    Cause(R.MARKED_UNRECOVERABLE, S.PRIMARY, (marked.unrecoverable,), kind=Kind.RISK),
    Cause(R.SLOT_HOLDS_WAL, S.PRIMARY, (filling.slots,), kind=Kind.RISK),
    Cause(R.STANDBY_SLOT_HOLDS_WAL, S.PRIMARY, (filling.slots,), kind=Kind.RISK, shown_only_in=(Subject.METRICS,)),
    Cause(R.ARCHIVE_BACKLOG, S.PRIMARY, (filling.backlog,), kind=Kind.RISK),
    Cause(R.VOLUME_NEARLY_FULL, S.PRIMARY, (filling.nearly_full,), kind=Kind.RISK, shown_only_in=(Subject.METRICS,)),
    Cause(R.LAST_ARCHIVING_FAILED, S.REPLICATION, (archiving.failing,), kind=Kind.RISK),
    Cause(R.CERTIFICATE_EXPIRING, S.OPERATOR, (certificates.expiring,), kind=Kind.RISK),
    Cause(R.POOLER_DOWN, S.PODS, (poolers.down,), kind=Kind.RISK, shown_only_in=(Subject.POOLERS,)),
    *(
        Cause(reason, S.REPLICATION, (schedules.lapses,), kind=Kind.RISK, shown_only_in=_BACKUPS)
        for reason in (R.NO_BASE_BACKUP, R.ARCHIVING_SKIPPED, R.BACKUP_METHOD_MISSING, R.SCHEDULE_SUSPENDED,
                       R.SCHEDULE_BLOCKED, R.BACKUPS_FAILING, R.BACKUP_OVERDUE)
    ),
    Cause(R.BACKUP_AWAITS_SWITCHOVER, S.ROLLOUT, (pending.awaits_switchover,),
          kind=Kind.RISK, shown_only_in=(Subject.BACKUPS,)),
    Cause(R.PRIMARY_CUT_OFF_FROM_API, S.PRIMARY, (token.unanswered,),
          kind=Kind.RISK, traits=T.UPSETS_ROLLOUTS, shown_only_in=_LOG),
    Cause(R.LONE_TOKEN_REFUSED, S.PRIMARY, (token.refused,), kind=Kind.RISK, shown_only_in=_LOG),
)
# fmt: on

CAUSES = {cause.reason: cause for cause in _ROWS}
DETECTORS = tuple(dict.fromkeys(each for cause in _ROWS for each in cause.found_by))


@cache
def reasons_of(detector: Detector) -> tuple[Reason, ...]:
    return tuple(cause.reason for cause in _ROWS if detector in cause.found_by)


@cache
def finds_only_risks(detector: Detector) -> bool:
    return all(CAUSES[reason].kind is Kind.RISK for reason in reasons_of(detector))


def reasons_with(trait: Trait) -> tuple[Reason, ...]:
    return tuple(cause.reason for cause in _ROWS if trait in cause.traits)


def has_trait(reason: Reason | None, trait: Trait) -> bool:
    return reason is not None and trait in CAUSES[reason].traits


def shown_only_in(reason: str) -> tuple[Subject, ...]:
    """A condition may hold a reason of a later release."""
    return next((cause.shown_only_in for cause in _ROWS if cause.reason == reason), ())
