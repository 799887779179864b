"""Text that came from outside, made fit for a message."""

import re
from collections.abc import Iterable
from functools import lru_cache

from cnpg_unstick.model import quoting

HIDDEN = "(hidden)"

# Nothing here backtracks far, and a value that is never closed runs to the end, so the time is linear.
_CREDENTIAL = re.compile(
    r"""(?isx)
    ( (?:password|passwd|passphrase|pwd|secret|token|credential|signature|\bsig\b|[a-z]{3,9}[_-]?key)
      [\w-]{0,21}+ \\{0,7}["']? \s*+=\s*+
    | (?:password|passwd|passphrase|pwd|token|(?:api|access|account|private|secret)[_-]?key)
      \\{0,7}["']? \s*+:\s*+
    | secret \\{0,7}["'] \s*+:\s*+                     # only as a key: messages name Secrets
    | password \s++ (?=E?\\{0,7}')                     # SQL
    | --(?:password|token) \s++
    | bearer \s++
    | authorization \\{0,7}["']? \s*+[:=]\s*+ \\{0,7}["']? basic \s++
    )
    (?: E? (?P<quote> \\{0,7}["'] )                    # escaped, if it is within another string
        (?: (?P=quote){2} | (?P=quote)(?=\w) | (?!(?P=quote)) (?:\\++.?|.) )*+ (?P=quote)?
      | (?:\\++.?|\S)++
    )"""
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----).*?(?=-----END|\Z)", re.DOTALL)
_WORD = re.compile(r"\S+")
_UNQUOTED = re.compile(r"""[^\s"]+""")
_USER_OF_URL = re.compile(r"://[^/:]*+:")
_USER_ALONE = re.compile(r"^[^:]++:(?!//)")
_DIGEST = re.compile(r"sha\d{3}:")
_TOKEN_AS_USER = re.compile(r"(?<=://)(?!git@)[^\s/:]+(?=@(?![^\s/]{0,200}@))")
_JWT = re.compile(r"eyJ[\w-]{7,}+(?:\.[\w-]++)*+")
# PostgreSQL's own line, in which cnpg/instance_log.py has hidden the value unless that is safe to show.
_REJECTED_SETTING = re.compile(r'invalid value for parameter "[\w.]+": "[\w ,.*$/:()"-]*"')
_SQLSTATE = re.compile(r" \(SQLSTATE [0-9A-Z]{5}\)")
_LONGEST_READ = 10_000


def printable(text: str) -> str:
    """Spells out whatever a terminal would act on: escapes, line breaks, direction overrides."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def one_line(text: str) -> str:
    """Of our own words, for a place that is no terminal but will be shown on one."""
    return printable(" ".join(text.splitlines()))


def without_credentials(text: str) -> str:
    """Where it is unclear how far a credential reaches, more is hidden rather than less."""
    text = _JWT.sub(HIDDEN, _PRIVATE_KEY.sub(rf"\1{HIDDEN}", text))
    if "@" in text:
        text = _WORD.sub(lambda word: _without_password(word[0], _USER_OF_URL), text)
        text = _TOKEN_AS_USER.sub(HIDDEN, text)
    text = _CREDENTIAL.sub(rf"\1{HIDDEN}", text)
    if "@" in text:
        text = _UNQUOTED.sub(lambda word: _without_password(word[0], _USER_ALONE), text)
    return text


def _without_password(word: str, user: re.Pattern[str]) -> str:
    """Of `user:password@host`. Both may hold an @, so the host follows the last. An image's digest is no host."""
    login, _, host = word.rpartition("@")
    found = None if _DIGEST.match(host) and "@" not in login else user.search(login)
    return f"{login[: found.end()]}{HIDDEN}@{host}" if found else word


def excerpt(text: str, limit: int = 400) -> str:
    """One short line of somebody else's message: the cause and the names in it, without the data."""
    # Whole words only, since a URL that is cut short of its @ no longer shows its password to be one.
    words = text[:_LONGEST_READ].split()
    if len(text) > _LONGEST_READ:
        words[-1:] = ["…"]
    line = printable(_cause_in(" ".join(words)))
    return line if len(line) <= limit else line[: limit - 1] + "…"


@lru_cache(maxsize=256)  # a whole fleet repeats the same few messages
def _cause_in(message: str) -> str:
    if _REJECTED_SETTING.fullmatch(message):
        return without_credentials(message)
    if (end := quoting.data_begins(message)) is not None:
        code = _SQLSTATE.search(message, end)  # it shows that PostgreSQL is there, in any language
        message = message[:end] + HIDDEN + (code[0] if code else "")
    message = without_credentials(message)
    for values_in in (quoting.quoted_values, quoting.assigned_values, quoting.random_words):
        for start, stop in reversed(list(values_in(message))):
            message = message[:start] + HIDDEN + message[stop:]
    return message


def listed(names: Iterable[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    *others, last = [*names] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def some(names: Iterable[str]) -> str:
    """As `listed`, in order, and short however many there are."""
    ordered = sorted(names)
    return listed(ordered if len(ordered) <= 4 else [*ordered[:3], f"{len(ordered) - 3} more"])
