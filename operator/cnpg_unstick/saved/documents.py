"""Parses a file's YAML or JSON, within limits."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from cnpg_unstick.model.errors import InputError
from cnpg_unstick.saved.files import File
from cnpg_unstick.saved.limits import DEEPEST, MOST_ALIASED_NODES
from cnpg_unstick.saved.pasted import Piece, StrayFenceError, pieces_of

_NULLS = ("", "~", "null", "Null", "NULL")
_NOT_SPACE = re.compile(r"\S")
_TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"


class _PlacedError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line  # from zero, within the piece


@dataclass(slots=True)
class _Tally:
    nodes: int = 0


def read_documents(file: File) -> list[Any]:
    documents: list[Any] = []
    aliased = _Tally()
    try:
        for piece in pieces_of(file.text):
            documents += _parse(piece, aliased)
    except _PlacedError as error:
        line = piece.lines_before + error.line
        has_variable = "${" in "".join(file.text.split("\n", line + 1)[line : line + 1])
        cure = ". It has a variable, so do the substitution first" if has_variable else ""
        raise InputError(f"{file.path}, line {line + 1}: {error}{cure}.") from None
    except StrayFenceError as error:
        raise InputError(f"{file.path}, {error}.") from None
    return documents


def _parse(piece: Piece, aliased: _Tally) -> list[Any]:
    if not piece.text.lstrip().startswith(("{", "[")):
        return _from_yaml(piece.text, aliased)
    try:
        return list(_from_json(piece.text))
    except RecursionError:
        raise _PlacedError(0, _TOO_DEEP) from None
    except ValueError as error:
        try:  # JSON with placeholders, or with a comma left over, is still YAML
            return _from_yaml(piece.text, aliased)
        except _PlacedError:
            line, cause = getattr(error, "lineno", 1) - 1, getattr(error, "msg", "a number is too long")
            raise _PlacedError(line, f"this is not valid JSON ({cause})") from None


def _from_json(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, position):
        document, position = decoder.raw_decode(text, start.start())
        level = [document]
        for _ in range(DEEPEST):
            children = (child for node in level if isinstance(node, dict | list) for child in _children(node))
            level = [child for child in children if isinstance(child, dict | list)]
        if level:
            raise RecursionError
        yield document


def _children(node: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return node.values() if isinstance(node, dict) else node


def _from_yaml(text: str, aliased: _Tally) -> list[Any]:
    try:
        return list(_Loader(text, aliased).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        too_deep = "nesting depth" in (error.problem or "")  # the parser looks ahead, and may notice first
        raise _PlacedError(
            line, _TOO_DEEP if too_deep else f"this is not valid YAML ({error.problem})"
        ) from None
    except yaml.reader.ReaderError as error:
        raise _PlacedError(
            text.count("\n", 0, error.position), "this is not text: it holds a control character"
        ) from None


class _Built(NamedTuple):
    value: Any
    size: int  # in nodes, with its aliases written out
    height: int  # the levels within it, and its own


class _Loader(yaml.CBaseLoader):
    """Keeps every scalar as text, since `on` as True or `010` as 8 would change a setting's hash.

    The stock loaders also recurse until the process crashes, follow aliases without bound, and let a repeated
    key win in silence.
    """

    def __init__(self, text: str, aliased: _Tally) -> None:
        super().__init__(text)
        self._anchors: dict[str | None, _Built] = {}
        self._aliased = aliased

    def documents(self) -> Iterator[Any]:
        events = iter(self.get_event, None)
        return (self._build(event, 0).value for event in events if isinstance(event, yaml.NodeEvent))

    def _build(self, event: Any, depth: int) -> _Built:
        if isinstance(event, yaml.AliasEvent):
            return self._follow(event, depth)
        if isinstance(event, yaml.ScalarEvent):
            # A fleet's dump repeats the same few words, and a long text weighs as much as many.
            value = None if not event.style and event.value in _NULLS else sys.intern(event.value)
            built = _Built(value, 1 + len(event.value) // 100, 0)
        elif depth >= DEEPEST:
            raise _PlacedError(_line(event), _TOO_DEEP)
        else:
            children = []
            while not isinstance(child := self.get_event(), yaml.CollectionEndEvent):
                children.append(self._build(child, depth + 1))
            values, sizes, heights = zip(*children, strict=True) if children else ((), (), ())
            whole = _mapping(event, values) if isinstance(event, yaml.MappingStartEvent) else list(values)
            built = _Built(whole, 1 + sum(sizes), 1 + max(heights, default=0))
        self._anchors[event.anchor] = built
        return built

    def _follow(self, alias: yaml.AliasEvent, depth: int) -> _Built:
        if (built := self._anchors.get(alias.anchor)) is None:
            raise _PlacedError(_line(alias), "a value begins with * but is no alias; put it in quotes")
        self._aliased.nodes += built.size
        if self._aliased.nodes > MOST_ALIASED_NODES:
            raise _PlacedError(_line(alias), f"its aliases stand for more than {MOST_ALIASED_NODES} values")
        if depth + built.height > DEEPEST:
            raise _PlacedError(_line(alias), _TOO_DEEP)
        return built


def _line(event: yaml.Event) -> int:
    return event.start_mark.line if event.start_mark else 0


def _mapping(start: yaml.Event, items: tuple[Any, ...]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if isinstance(key, dict | list):
            raise _PlacedError(_line(start), "a key is not text; if this is a template, render it first")
        if mapping.setdefault(key or "", value) != value:
            raise _PlacedError(_line(start), "the mapping that begins here gives one key two values")
    merged = mapping.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        mapping = {**defaults, **mapping} if isinstance(defaults, dict) else mapping
    return mapping
