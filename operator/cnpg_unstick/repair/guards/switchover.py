"""Will every instance follow the new primary, with nothing left behind on the old one?"""

from cnpg_unstick.diagnosis.archiving import FEW_WAL_FILES
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse, no_status

_PRIMARY_UNKNOWN = CannotTell("There is no /pg/status from the primary.")


def settings_compatible(s: GuardContext) -> Answer:
    for standby in s.snapshot.standbys:
        if standby.status is None:
            return no_status(standby)
        if standby.status.pending_restart or standby.status.replay_paused:
            restart = s.snapshot.restart(standby.name)
            return Refuse(
                f"{standby.name} awaits a restart or has replay paused, and might not follow: " + restart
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
