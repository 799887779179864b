"""The operator makes a new CA when its Secret is deleted, and keeps the certificates that the old one signed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from cnpg_unstick.model.cluster import Certificate, Cluster

# The operator's defaults.
_LIFETIME, _RENEWED_AHEAD = timedelta(days=90), timedelta(days=7)
# A renewal waits for the next reconcile, so the dates drift apart a little in each period.
_DRIFT_IN_A_PERIOD = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Replacement:
    ca: Certificate
    left_behind: tuple[Certificate, Certificate]


def replaced_ca(cluster: Cluster, now: datetime) -> Replacement | None:
    """A CA that is younger than both certificates, though it was not due. A renewal keeps its key, and is harmless."""
    own = {each.secret: each for each in cluster.certificates if not each.named_in}
    ca, server, client = (own.get(f"{cluster.name}-{each}") for each in ("ca", "server", "replication"))
    if not (ca and server and client) or len(cluster.certificates) > 3:
        return None
    last_end = max(server.expires_at, client.expires_at)
    is_younger = timedelta() < ca.expires_at - last_end < _LIFETIME
    are_due_soon = last_end - now < 2 * _RENEWED_AHEAD
    if not is_younger or are_due_soon or _was_due(cluster, ca):
        return None
    return Replacement(ca, (server, client))


def _was_due(cluster: Cluster, ca: Certificate) -> bool:
    if cluster.created_at is None:
        return False
    # The operator dates each certificate five minutes back.
    age_at_issue = ca.expires_at - cluster.created_at - _LIFETIME + timedelta(minutes=10)
    periods, late_by = divmod(age_at_issue, _LIFETIME - _RENEWED_AHEAD)
    return late_by < periods * _DRIFT_IN_A_PERIOD
