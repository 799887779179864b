"""When the files were saved, which most of them do not say."""

from datetime import datetime, timedelta

from cnpg_unstick.saved.collection import Collection, Found
from cnpg_unstick.sources.fields import fields_of

# The operator renews its Lease every 2 s, and the files of one moment take a few seconds to save.
_ONE_MOMENT = timedelta(seconds=15)


def is_clock(lease: Found, now: datetime) -> bool:
    """Whether the operator's Lease was still being renewed when the newest thing in the files happened."""
    renewed_at = fields_of("Lease", lease.body)["spec"].time("renewTime")
    return renewed_at is not None and now - renewed_at <= _ONE_MOMENT


def seen_apart(collection: Collection, lease: Found, cluster: Found, now: datetime) -> datetime | None:
    """The time of the Lease's own file, if that was saved before the Cluster's."""
    own = collection.newest_in.get(lease.path)
    return own if own and lease.path != cluster.path and now - own > _ONE_MOMENT else None
