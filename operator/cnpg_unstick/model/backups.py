"""What a Cluster's backups are meant to be, and what is recorded of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

# The values of `spec.method`.
OBJECT_STORE, SNAPSHOT, PLUGIN = "barmanObjectStore", "volumeSnapshot", "plugin"


@dataclass(frozen=True, slots=True)
class BaseBackups:
    """When the oldest and the newest ended. With neither, there are none."""

    first: datetime | None = None
    last: datetime | None = None
    failed_at: datetime | None = None  # the latest that did


def together(records: Iterable[BaseBackups]) -> BaseBackups:
    each = list(records)
    return BaseBackups(
        min(filter(None, (record.first or record.last for record in each)), default=None),
        max(filter(None, (record.last for record in each)), default=None),
        max(filter(None, (record.failed_at for record in each)), default=None),
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class BackupSetup:
    """All that the Cluster object says."""

    built_in: Mapping[str, BaseBackups] = field(default_factory=dict)  # by each method that its spec has
    plugins: tuple[str, ...] = ()
    plugin_archives: bool = False
    store: str = ""  # the Barman Cloud plugin's ObjectStore
    server: str = ""  # the Cluster's name in it
    failed_at: datetime | None = None  # by any method
    skips_archiving: bool = False
    created_at: datetime | None = None
    in_use_since: datetime | None = None  # a restore may take hours first
    woken_at: datetime | None = None
    initdb_at: datetime | None = None  # a restore keeps it, and a major upgrade does not


@dataclass(frozen=True, slots=True, kw_only=True)
class Schedule:
    """A ScheduledBackup."""

    name: str
    cron: str
    method: str = OBJECT_STORE
    plugin: str = ""
    suspended: bool = False
    created_at: datetime | None = None
    checked_at: datetime | None = None  # the operator counts the next run from then
    next_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class RecoveryWindow:
    """As the objects state it. No restore has shown it."""

    first_backup: datetime
    last_backup: datetime
    restorable_to: datetime | None = None  # whatever was committed by then is archived
