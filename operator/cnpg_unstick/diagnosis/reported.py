"""What the controller has already said of a Cluster. Unlike its memory, that outlives a restart."""

from datetime import datetime

from cnpg_unstick.diagnosis.detector import Needs
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Reason

_CONDITIONS = (f"{PREFIX}Stalled", f"{PREFIX}AtRisk")


def reported_since(snapshot: Snapshot, *reasons: Reason) -> datetime | None:
    """Since when one of its conditions has been True, if that is for one of these reasons."""
    conditions = filter(None, map(snapshot.cluster.conditions.get, _CONDITIONS))
    return next((c.changed_at for c in conditions if c.status == "True" and c.reason in reasons), None)


def log_while_reported(*reasons: Reason) -> Needs:
    """For what only a log shows: nothing else would show that it is over."""
    return lambda snapshot: [Subject.INSTANCE_LOGS] if reported_since(snapshot, *reasons) else []
