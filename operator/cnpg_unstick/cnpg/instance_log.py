"""The messages of PostgreSQL and the instance manager that may be quoted.

A log can hold SQL and rows, so only what a pattern matches is kept, and nothing around it.
"""

import re
from collections.abc import Mapping
from functools import cache

from cnpg_unstick.cnpg.diff import is_safe_to_show
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.text import HIDDEN, excerpt

WAL_SEGMENT = re.compile("[0-9A-F]{24}")

_NAME = r'"(?P<subject>[\w.]{1,80})"'
_PATH = r'"(?P<subject>[\w$./-]{1,200})"'
_LSN = "[0-9A-F]{1,8}/[0-9A-F]{1,8}"
_OS_ERROR = "[A-Z][a-z /-]{1,40}"
# An object store's code, or the first words of an error: an address may hold credentials.
_OF_THE_STORE = r"(?:An error occurred \(\w+\)|[A-Za-z ]{1,60})"

# Of PostgreSQL's own processes. Each matches from the start of a message.
_OF_POSTGRES: Mapping[Sign, tuple[str, ...]] = {
    Sign.STARTING: (r"starting PostgreSQL [\d.]+",),
    Sign.RELOADING: ("received SIGHUP, reloading configuration files",),
    Sign.ACCEPTING: ("database system is ready to accept (?:read.only )?connections",),
    Sign.STREAMING: ("started streaming WAL from primary",),
    Sign.REPLAYING: (
        f"redo starts at {_LSN}",
        f"redo in progress, elapsed time: [\\d.]+ s, current LSN: {_LSN}",
        f"recovery restart point at {_LSN}",
        'restored log file "[0-9A-F]{24}" from archive',
    ),
    Sign.PAUSED: ("recovery has paused",),
    Sign.LIMIT_TOO_LOW: ("hot standby is not possible because of insufficient parameter settings",),
    # Not "contains errors", which also follows a sound value that merely needs a restart.
    Sign.BAD_PARAMETER: (
        f'invalid value for parameter {_NAME}: "?(?P<value>.*?)"?$',
        f"unrecognized configuration parameter {_NAME}",
        f"invalid configuration parameter name {_NAME}",
        f"parameter {_NAME} (?:requires an? [A-Za-z]+ value|cannot be changed$)",
        rf"[-\d.e+]+ ?\w{{0,3}} is outside the valid range for parameter {_NAME}(?: \([-\w .+]+\))?",
        rf"syntax error in file {_PATH} line \d+",
    ),
    # The word that it stumbled over may be part of an LDAP password.
    Sign.BAD_HBA: (
        r'invalid CIDR mask in address "[\da-fA-F.:/]+"',
        "invalid (?:connection type|authentication method|IP address|IP mask|regular expression)",
        "end-of-line before [A-Za-z ]+",
        "unrecognized authentication option name",
        "authentication option not in name=value format",
        r"[\w./]*pg_(?:hba|ident)\.conf was not reloaded",
        r"could not load [\w./]*pg_hba\.conf",
    ),
    Sign.MISSING_LIBRARY: (f"could not (?:access file|load library) {_PATH}(?:: {_OS_ERROR})?",),
    Sign.NO_SPACE: (r'could not [a-z ]+ file "?[\w./]+"?[\w ,]{0,50}: No space left on device',),
    Sign.CANNOT_START: (
        f"could not (?:create shared memory segment|map anonymous shared memory|create semaphores): {_OS_ERROR}",
        f"data directory {_PATH} has (?:invalid permissions|wrong ownership)",
        f"could not (?:load|access) (?:server certificate|root certificate|private key) file {_PATH}",
        f"could not open (?:file|directory) {_PATH}: Permission denied",
        "could not locate (?:a valid|required) checkpoint record",
        "database files are incompatible with server",
        "recovery aborted because of insufficient parameter settings",
        "recovery ended before configured recovery target was reached",
        r"superuser_reserved_connections \(\d+\) [\w() ]*must be less than max_connections \(\d+\)",
    ),
    Sign.CANNOT_CONNECT: (
        r'(?:streaming replication receiver "[\w-]+" )?could not connect to the primary server: [^\n]{1,300}',
        f"could not start WAL streaming: ERROR: +replication slot {_NAME} does not exist",
        "terminating walreceiver due to timeout",
    ),
    Sign.WAL_REMOVED: (
        "could not receive data from WAL stream: ERROR: +requested WAL segment [0-9A-F]{24} has already been removed",
        f"could not start WAL streaming: ERROR: +can no longer [a-z ]+ replication slot {_NAME}",
    ),
    Sign.FORKED: (
        rf"new timeline \d+ forked off current database system timeline \d+ before current recovery point {_LSN}",
        rf"could not start WAL streaming: ERROR: +requested starting point {_LSN} on timeline \d+ is not in this "
        "server's history",
        r"requested timeline \d+ (?:is not a child of this server's history|does not contain minimum recovery point)",
    ),
    # Here it is the primary that may be wrong: stale, or made afresh.
    Sign.PRIMARY_BEHIND: (
        f"could not receive data from WAL stream: ERROR: +requested starting point {_LSN} is ahead of the WAL flush "
        f"position of this server {_LSN}",
        r"highest timeline \d+ of the primary is behind recovery timeline \d+",
        "database system identifier differs between the primary and standby",
    ),
}

# Of the manager and the programs that it runs. Each matches anywhere in "logger: message: error".
_OF_THE_MANAGER: Mapping[Sign, tuple[str, ...]] = {
    Sign.ARCHIVE_NOT_EMPTY: (r"WAL archive check failed for server [\w.-]+: Expected empty archive",),
    Sign.CANNOT_RESTORE: (
        f"Barman cloud WAL restore exception: {_OF_THE_STORE}",
        "Failed restoring WAL file",
    ),
    Sign.FETCH_ANSWERED: ("Restored WAL file", "WAL file not found in the recovery object store"),
    Sign.ARCHIVERS_ERROR: (f"Barman cloud WAL archiver exception: {_OF_THE_STORE}",),
    Sign.ARCHIVED: ("Archived WAL file",),
    # An error of initdb or an import can quote the owner's SQL, so its fixed words come before any open pattern.
    Sign.JOB_FAILS: (
        "Error while bootstrapping data directory",
        "no target backup found",
        "Error while restoring a backup: [^:]*",
        r"(?<=^pg_upgrade: )[\w/.]+: error while loading shared libraries: [\w.+-]+",
        r"(?<=^pg_upgrade: )Your installation (?:contains|references) [\w\" ,-]+",
        "(?<=^pg_basebackup: )pg_basebackup: error: .*",
        "(?<=^initdb: )initdb: error: .*",
        f"Barman cloud [A-Za-z -]+ exception: {_OF_THE_STORE}",
        "error while running pg_upgrade",
    ),
    Sign.UNAUTHORIZED: (r"(?:executing get cluster|waiting for the API server)[\w. ]*: Unauthorized",),
    Sign.TOKEN_REFUSED: ("readiness probe using cached cluster definition due to [A-Za-z ]+: Unauthorized",),
    Sign.API_SILENT: (
        "readiness probe using cached cluster definition due to API server connectivity issue",
    ),
    Sign.NO_SPACE: ("Not enough WAL disk space, avoid starting PostgreSQL", "no free disk space for WALs"),
    Sign.CANNOT_ARCHIVE: (
        "while ensuring all WAL files are archived.*",
        "wal archive plugin is not available.*",
    ),
    Sign.REWIND_FAILED: ("(?<=^pg_rewind: )pg_rewind: (?:error|fatal): .*", "while executing pg_rewind.*"),
    Sign.REWINDING: ("Starting up pg_rewind", r"(?<=^pg_rewind: )\d+/\d+ kB \(\d+%\)", "^pg_rewind(?=: )"),
    Sign.EXITED: (r"PostgreSQL process exited with errors: [\w :]*",),
    Sign.CANNOT_CONNECT: (r"(?<=DB not available, will retry: )failed to connect to (?!.*\.s\.PGSQL).*",),
    Sign.PROMOTION_WAITS: (
        "WAL receiver is still active, waiting",
        "Primary lease not yet acquired, retrying",
        "Waiting for promotion token to be verified",
        "Fatal error while verifying the promotion token",
    ),
    Sign.MANAGER_FAILS: (
        r"(?:executing get cluster|waiting for the API server)[\w. ]*: .*",
        "while refreshing secrets.*",
        "Error loading plugins, retrying.*",
        "cannot apply new PostgreSQL configuration",
        r"Failed to watch.*Unauthorized",
    ),
}

Patterns = tuple[tuple[Sign, re.Pattern[str]], ...]


def _compiled(table: Mapping[Sign, tuple[str, ...]]) -> Patterns:
    return tuple((sign, re.compile(pattern)) for sign, patterns in table.items() for pattern in patterns)


@cache
def _patterns() -> tuple[Patterns, Patterns]:
    return _compiled(_OF_POSTGRES), _compiled(_OF_THE_MANAGER)


def recognize(message: str, *, of_postgres: bool) -> tuple[Sign, str, str] | None:
    """Its sign, the words that may be quoted, and the name in them."""
    for sign, pattern in _patterns()[0 if of_postgres else 1]:
        if found := (pattern.match if of_postgres else pattern.search)(message):
            groups, words = found.groupdict(), found[0]
            if "value" in groups and not is_safe_to_show(groups["subject"], groups["value"]):
                words = f'{message[: found.end("subject")]}": {HIDDEN}'
            return sign, excerpt(words, 300), groups.get("subject", "")
    return None
