"""A line of a log, reduced to what may be quoted."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

# After such a silence a line is news again. A connection that times out fails every 127 s.
A_NEW_SPELL = timedelta(minutes=3)


class Sign(StrEnum):
    """What a line of an instance's log shows. Bundles hold these values."""

    EXTENT = "extent"  # no line: the log was read, and runs from `first_at` to `at`

    STARTING = "starting"
    RELOADING = "reloading"
    ACCEPTING = "accepting"
    STREAMING = "streaming"
    REPLAYING = "replaying"
    WORKING = "working"  # a Job's program has said something, which is not kept
    REWINDING = "rewinding"
    PAUSED = "paused"
    LIMIT_TOO_LOW = "limit-too-low"
    TOKEN_REFUSED = "token-refused"  # of a manager that runs on regardless
    API_SILENT = "api-silent"  # likewise
    FETCH_ANSWERED = "fetch-answered"  # with the WAL file, or with word that the archive lacks it
    ARCHIVED = "archived"
    ARCHIVERS_ERROR = "archivers-error"  # of one attempt. PostgreSQL runs on, and tries again

    BAD_PARAMETER = "bad-parameter"
    BAD_HBA = "bad-hba"
    MISSING_LIBRARY = "missing-library"
    CANNOT_START = "cannot-start"
    EXITED = "exited"
    NO_SPACE = "no-space"
    CANNOT_CONNECT = "cannot-connect"
    WAL_REMOVED = "wal-removed"
    FORKED = "forked"
    PRIMARY_BEHIND = "primary-behind"
    REWIND_FAILED = "rewind-failed"
    CANNOT_ARCHIVE = "cannot-archive"
    CANNOT_RESTORE = "cannot-restore"
    UNAUTHORIZED = "unauthorized"
    MANAGER_FAILS = "manager-fails"
    PROMOTION_WAITS = "promotion-waits"
    ARCHIVE_NOT_EMPTY = "archive-not-empty"
    JOB_FAILS = "job-fails"

    @property
    def is_fault(self) -> bool:
        return self not in _ORDINARY


_ORDINARY = (
    Sign.EXTENT,
    Sign.STARTING,
    Sign.RELOADING,
    Sign.ACCEPTING,
    Sign.STREAMING,
    Sign.REPLAYING,
    Sign.WORKING,
    Sign.REWINDING,
    Sign.PAUSED,
    Sign.LIMIT_TOO_LOW,
    Sign.TOKEN_REFUSED,
    Sign.API_SILENT,
    Sign.FETCH_ANSWERED,
    Sign.ARCHIVED,
    Sign.ARCHIVERS_ERROR,
)
# A sidecar may write these, so they say nothing of what PostgreSQL and its manager are doing.
OF_THE_ARCHIVE = (Sign.FETCH_ANSWERED, Sign.CANNOT_RESTORE, Sign.ARCHIVED, Sign.ARCHIVERS_ERROR)


@dataclass(frozen=True, slots=True)
class LogLine:
    message: str
    detail: str = ""  # the error, or whichever field gives the cause
    at: datetime | None = None

    def is_current(self, now: datetime) -> bool:
        """A loop that keeps failing backs off to 1000 s."""
        return self.at is None or now - self.at < timedelta(minutes=20)

    def __str__(self) -> str:
        return f"{self.message}: {self.detail}" if self.detail else self.message


@dataclass(frozen=True, slots=True, kw_only=True)
class InstanceLine:
    source: str  # an instance, or a Job
    sign: Sign
    text: str
    subject: str = ""  # the parameter, library, slot or WAL file that it names
    at: datetime
    first_at: datetime  # of a line that keeps coming
