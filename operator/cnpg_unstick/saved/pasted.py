"""Peels off what a terminal, a ticket or a chat puts around YAML or JSON. Line numbers stay true."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

_FENCE_MARK = r"(?:(?:```+|~~~+)[\w -]*|\{(?:code|noformat)(?::\w+)?\} *)$"
_FENCE = re.compile("^ {0,3}" + _FENCE_MARK, re.MULTILINE)
_FENCE_AT_MARGIN = re.compile("^" + _FENCE_MARK, re.MULTILINE)
_OBJECT_AT_MARGIN = re.compile(r"^(?:- )?(?:apiVersion|kind):", re.MULTILINE)
_PROMPT = re.compile(
    r"""^(?:
        (?:\([\w.|:/ -]{1,80}\)\ )?                            # a virtual environment or a context
        (?:[\w.-]{1,64}@[\w.-]{1,253}[^\n$#%]{0,200} | \[[\w.-]{1,64}@[^\n\]]{1,200}\]
          | ~[^\s$%]{0,200}\ ? | bash-[\d.]+)
        [$#%]
      | PS\ [^\n>]{1,260}> | [A-Z]:\\[^\n>]{0,260}>
      | [$%\u276f\u279c](?=\ |$)
      | (?:>\ )?(?:kubectl|oc|k)(?=\ )
      | Warning:
    ).*$""",
    re.MULTILINE | re.VERBOSE,
)
_ELIDED_LINE = re.compile(r"^[ \t]*(?:\.{3,}|…|[\[(<](?:\.{3}|…|snip)[\])>]),?[ \t]*$", re.MULTILINE)
_STARRED_VALUE = re.compile(r"(?<=[:-] )\*{3,}(?=,?[ \t]*$)", re.MULTILINE)
_OBJECT_START = re.compile(r"^(?:apiVersion:|---)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Piece:
    lines_before: int
    text: str


class StrayFenceError(Exception):
    pass


def pieces_of(text: str) -> Iterator[Piece]:
    whole = Piece(0, text.replace("\N{NO-BREAK SPACE}", " "))
    for block in _fenced(whole):
        for output in _split(Piece(block.lines_before, _dedent(block.text)), _PROMPT):
            if output.text.strip():
                cleaned = _STARRED_VALUE.sub("...", _ELIDED_LINE.sub("", _dedent(output.text)))
                yield from _each_object(Piece(output.lines_before, cleaned))


def _fenced(whole: Piece) -> list[Piece]:
    """A fence that is indented further than the objects is part of a value in them."""
    parts = list(_split(whole, _FENCE_AT_MARGIN if _OBJECT_AT_MARGIN.search(whole.text) else _FENCE))
    if len(parts) <= 2:
        return parts
    for outside in parts[::2]:
        if found := _OBJECT_AT_MARGIN.search(outside.text):
            line = outside.lines_before + outside.text.count("\n", 0, found.start()) + 1
            raise StrayFenceError(f"line {line}: this object is outside the file's code fences; remove them")
    return parts[1::2]


def _dedent(text: str) -> str:
    return textwrap.dedent(text) if text.lstrip("\n")[:1].isspace() else text


def _split(piece: Piece, separator: re.Pattern[str]) -> Iterator[Piece]:
    lines_before = piece.lines_before
    for text in separator.split(piece.text):
        yield Piece(lines_before, text)
        lines_before += text.count("\n")


def _each_object(piece: Piece) -> Iterator[Piece]:
    """`kubectl get -o yaml >> file` leaves no `---` between its objects."""
    start, lines_before, within_object = 0, piece.lines_before, False
    for match in _OBJECT_START.finditer(piece.text):
        if within_object and match[0] != "---":
            text = piece.text[start : match.start()]
            yield Piece(lines_before, text)
            start, lines_before = match.start(), lines_before + text.count("\n")
        within_object = match[0] != "---"
    yield Piece(lines_before, piece.text[start:])
