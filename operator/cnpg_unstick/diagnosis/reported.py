"""What the controller has already said of a Cluster. Unlike its memory, that outlives a restart."""

from datetime import datetime

from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Reason


def reported_stall(snapshot: Snapshot, *reasons: Reason) -> datetime | None:
    """Since when its condition has said Stalled, if that is for one of these reasons."""
    condition = snapshot.cluster.conditions.get(f"{PREFIX}Stalled")
    is_reported = condition is not None and condition.status == "True" and condition.reason in reasons
    return condition.changed_at if condition and is_reported else None
