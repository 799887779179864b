"""Will every instance follow the new primary, with nothing left behind on the old one?"""

from cnpg_unstick.cnpg.unrecoverable import MARK, is_marked
from cnpg_unstick.diagnosis.checks import FEW_WAL_FILES, seems_to_hang
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import restart
from cnpg_unstick.model.needs import Afresh, Need
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse, no_status
from cnpg_unstick.repair.remedies.supervised import is_being_drained

_PRIMARY_UNKNOWN = CannotTell("There is no /pg/status from the primary.")


def settings_compatible(s: GuardContext) -> Answer:
    for standby in s.snapshot.standbys:
        if standby.status is None:
            return no_status(standby)
        if standby.status.pending_restart or standby.status.replay_paused:
            message = (
                f"{standby.name} needs a restart or has replay paused, and might not follow the new primary."
            )
            return Refuse(
                message, way_out=advise(f"Restart {standby.name}.", restart(s.snapshot.cluster, standby.name))
            )
    return None


def archiving_works(s: GuardContext) -> Answer:
    primary = s.snapshot.primary
    consequence = "and a former primary cannot rejoin before its WAL is archived"
    if s.snapshot.cluster.condition_is("ContinuousArchiving", "False"):
        return Refuse(f"WAL archiving is failing, {consequence}. Fix archiving.")
    if primary is None or primary.status is None:
        return _PRIMARY_UNKNOWN
    if primary.status.waiting_wal_files > FEW_WAL_FILES:
        return Refuse(f"More than {FEW_WAL_FILES} WAL files wait, {consequence}. Let archiving catch up.")
    if seems_to_hang(s.snapshot, primary.status):
        return Refuse(
            f"{primary.status.waiting_wal_files} WAL files wait, and the archiver has finished none for a minute. "
            "A primary does not shut down while its archiver hangs, so nothing would take writes. Fix archiving."
        )
    return None


def no_logical_slots(s: GuardContext) -> Answer:
    primary = s.snapshot.primary
    if primary is None or primary.status is None:
        return _PRIMARY_UNKNOWN
    if slots := primary.status.logical_slots:
        return Refuse(
            f"The logical slots of {primary.name} ({listed(slots)}) would be missing on the new primary. "
            "Drop them, or make sure that they are synchronized to the standbys."
        )
    return None


def primary_can_rejoin(s: GuardContext) -> Answer:
    """Demoted, it first archives what it has left, and for that it needs the archiver beside it."""
    archiver, primary, target = s.snapshot.cluster.archiver_plugin, s.snapshot.primary, s.pod
    if primary and is_marked(primary):
        return Refuse(
            f"{primary.name} has the annotation {MARK}, so the operator would delete its volumes. Remove that.",
            proven=True,
        )
    if archiver is None:
        return None
    if primary is None or target is None:
        return CannotTell(f"{s.step.pod} or the primary has no pod.")
    has, should = primary.template, target.template
    if has.has_sidecar >= should.has_sidecar and has.sidecars.keys() >= should.sidecars.keys():
        return None
    return Refuse(
        f"{primary.name} lacks the sidecar of {archiver}, so it could neither archive its last WAL nor rejoin. Its "
        "pod has to be made afresh while it is the primary. When downtime suits you, leave that to the operator, "
        "with primaryUpdateStrategy: unsupervised and primaryUpdateMethod: restart.",
        proven=True,
    )


def no_drain(s: GuardContext) -> Answer:
    """Off a node that is being drained the operator moves the primary unasked, however supervised it is."""
    if s.scope is not Scope.SUPERVISED:
        return None
    if s.snapshot.nodes is None:
        return CannotTell(s.snapshot.why_unknown(Subject.NODES))
    for pod in filter(None, (s.snapshot.primary, s.pod)):
        if is_being_drained(s.snapshot, pod):
            return Refuse(
                f"The node of {pod.name}, {pod.node}, is cordoned or being drained, so the operator may switch "
                "over by itself. Wait until that is over."
            )
    return None


def nodes_if_supervised(s: GuardContext) -> list[Need]:
    return [Afresh(Subject.NODES)] if s.scope is Scope.SUPERVISED else []
