"""The check `certificates`, by the times that the operator has put into the Cluster's status."""

from datetime import timedelta

from cnpg_unstick.cnpg.authority import replaced_ca
from cnpg_unstick.model.check import Check, failed, passed, skipped, unknown
from cnpg_unstick.model.cluster import Certificate
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.units import format_time

NOTICE = timedelta(days=5)  # the operator renews its own a week ahead


def near_their_end(snapshot: Snapshot) -> list[Certificate]:
    """Or past it."""
    return [each for each in snapshot.cluster.certificates if each.expires_at - snapshot.now < NOTICE]


def end_of(snapshot: Snapshot, certificate: Certificate) -> str:
    verb = "expired" if certificate.expires_at <= snapshot.now else "expires"
    return f"The certificate in Secret {certificate.secret} {verb} at {format_time(certificate.expires_at)}."


def certificates(snapshot: Snapshot) -> Check:
    if snapshot.is_being_deleted:
        return skipped("The owner has turned the database off.")
    if not snapshot.cluster.certificates:
        return unknown("The Cluster's status does not say when they expire.")
    if replacement := replaced_ca(snapshot.cluster, snapshot.now):
        return failed(f"The CA in Secret {replacement.ca.secret} is younger than its certificates.")
    first = end_of(snapshot, snapshot.cluster.certificates[0])
    return (
        failed(first) if near_their_end(snapshot) else passed(f"None ends within {NOTICE.days} days. {first}")
    )
