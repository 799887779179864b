"""Tells the cause in somebody else's message from the data that came with it.

Programs say what went wrong first, and then show what they were working on. So a message is quoted only up to
where data begins, and a value within it only if it is known to be the name of something.
"""

import re
from collections.abc import Iterator
from itertools import groupby

Span = tuple[int, int]

# Data that has no end which could be trusted.
_DATA = re.compile(
    r"""(?x)
    # An object or a key, as JSON, Go, YAML or XML shows it.
      (?<!taint\ )(?<!\$)\{ | \bmap\[ | -----BEGIN
    | (?i: (?<!invalid\ )(?<!unsupported\ )(?<!required\ )value: | <\w{0,20}(?:secret|password|token|key|value)> )
    | (?i: invalid\ value:\ (?!["']|\(hidden\)|(?:-?\d+|true|false|null):) )
    # What PostgreSQL appends to an error.
    | (?:DETAIL|HINT|CONTEXT|STATEMENT|QUERY|LINE\ \d{1,9})\ ?: | \)=\(
    | (?i: (?:detail|statement):\  | failing\ row )
    # SQL.
    | (?:SELECT|COPY|CALL|MERGE)\ | (?:CREATE|ALTER)\ [A-Z]{2} | \$\w{0,63}\$ | SCRAM-SHA-256\$
    | (?i: insert\ into\ | values\ ?\( | update\ \S{1,200}\ set\ | where\ \S{1,200}\ ?=\ )
    """
)
# As in YAML or an HTTP header, where a value may have spaces and lines.
_SECRET_TO_THE_END = re.compile(
    r"""(?ix)
    (?: password | passwd | passphrase | [_-]pass | \w[_-]?secret | [_-]token | [_-]key | cookie | authorization
      | (?-i:[A-Z]_[A-Z\d]{1,40})  # a variable
      | \bsecret(?!:\ [a-z.]{1,40}[:,]?\ \S)  # but not "cannot get secret: not found"
    ):\ ?(?=\S)"""
)
_QUOTE = re.compile(
    r"""(?x)
    (?<![^\s(\[=:,]) [Eeb]? \\{0,7}
    (?: (?P<mark>["'`]) (?: (?P<word>[^\s"'`\\]{0,500}) (?:\\{0,7}(?P=mark)(?![\w"'`]) | (?<=…)$) )?
      | [«»„“‘「] )"""  # noqa: RUF001
)
_BEFORE_A_NAME = re.compile(
    r"""(?ix)
    (?: pod|container|job|node|volume|claim|pvc|persistentvolume(?:claim)?|secret|configmap|namespace|service
      | serviceaccount|account|cluster|backup|snapshot|objectstore|lease|event|deployment|endpoint|quota|object
      | \w*class|image|reference|webhook|\w*policy|policies|binding|rule|podsecurity|resource|group|kind|name
      | field|label|annotation|variable|plugin|driver|provisioner|sandbox|network|bucket|host|server|at|socket
      | user|role|database|relation|table|constraint|extension|slot|receiver|parameter|library|file
      | directory|path|address|profile|context|executable|exec:|get|head|post|put|patch|delete
    )(?:e?s)?
    | [\w.-]+\.(?:io|apps|batch)  # a resource with its group
    | v1\.(?-i:[A-Z])\w+  # a kind, as the scheduler spells it
    """
)
_HARMLESS_WORD = re.compile(r"|ALL|RuntimeDefault|Localhost|\d{1,3}(?:\.\d{1,3}){3}|::1")
# A quote that wraps another message, a repair's step or a command to run, which is then judged like the rest.
_BEFORE_A_MESSAGE = ("on the server (", "desc = ", "connect to ", "Error(", "step ", "run ", "Run ")
_MESSAGES = ("validation error", "validation failure", "[SSL")
_ASSIGNMENT = re.compile(r"""(?<![\w./-])(?P<name>[\w./-]++)=(?P<value>(?:[^\s"]*[^\s"`,;:.])?)""")
_HARMLESS_NAME = re.compile(
    r"""(?x) user|database|dbname|host|port|sslmode|container|pod|restartPolicy|timeout
    | pods|cpu|memory|persistentvolumeclaims|ephemeral-storage|(?:requests|limits|securityContext)\..*|count/.*
    | [\w.-]+\.io/.*"""
)
_RUN = re.compile(r"[A-Za-z0-9+/_-]{16,}")
_HEX = re.compile(r"(?:md5)?[0-9a-f]{32,}")


def data_begins(message: str) -> int | None:
    """Where to stop quoting. The message's white space is single spaces."""
    starts = [quote.start() for quote in _quoted_values(message) if quote["word"] is None][:1]
    if data := _DATA.search(message):
        starts.append(data.start())
    # From the start of that word, since half a URL no longer shows which part is the password.
    starts = [message.rfind(" ", 0, start) + 1 for start in starts]
    if key := _SECRET_TO_THE_END.search(message):
        is_a_word_of_its_own = key[0].endswith(" ")
        starts.append(key.end() if is_a_word_of_its_own else message.rfind(" ", 0, key.start()) + 1)
    return min(starts, default=None)


def quoted_values(message: str) -> Iterator[Span]:
    return (quote.span() for quote in _quoted_values(message))


def _quoted_values(message: str) -> Iterator[re.Match[str]]:
    next_in_a_list = -1
    for quote in _QUOTE.finditer(message):
        before, word = message[max(quote.start() - 80, 0) : quote.start()], quote["word"]
        if word is None:
            if not (before.endswith(_BEFORE_A_MESSAGE) or message.startswith(_MESSAGES, quote.end())):
                yield quote
            continue
        noun = before[:-1].rpartition(" ")[2].lstrip("(") if before.endswith(" ") else ""
        if _BEFORE_A_NAME.fullmatch(noun) or (quote.start() == next_in_a_list and before.endswith(", ")):
            next_in_a_list = quote.end() + len(", ")
        elif not _HARMLESS_WORD.fullmatch(word):
            yield quote


def assigned_values(message: str) -> Iterator[Span]:
    """Of `name=value`, as in an environment, a command line or a URL."""
    for found in _ASSIGNMENT.finditer(message):
        if found["value"] not in ("", "true", "false", "value") and not _HARMLESS_NAME.fullmatch(
            found["name"]
        ):
            yield found.span("value")


def random_words(message: str) -> Iterator[Span]:
    """Tokens and keys, which need no label to be a secret. A digest or a tag follows a colon."""
    for run in _RUN.finditer(message):
        is_bare_hex = _HEX.fullmatch(run[0]) and not message.endswith(":", 0, run.start())
        if is_bare_hex or any(map(_looks_random, re.split("[/_-]", run[0]))):
            yield run.span()


def _looks_random(word: str) -> bool:
    """Names are in one case, or change it only between syllables."""
    kinds = [kind for kind, _ in groupby(word, lambda c: (c.islower(), c.isupper()))]
    return len(word) >= 16 and len(set(kinds)) == 3 and len(kinds) * 3 > len(word)
