"""Parses a file's YAML or JSON, within limits."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from cnpg_unstick.saved.files import File
from cnpg_unstick.saved.limits import DEEPEST, MOST_ALIASED_NODES, InputError
from cnpg_unstick.saved.pasted import Piece, StrayFenceError, pieces_of

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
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
        raise InputError(f"{file.path}, line {piece.lines_before + error.line + 1}: {error}.") from None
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
    builder = _Builder(aliased)
    try:
        for event in yaml.parse(text, Loader=_PARSER):
            builder.take(event)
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
    return builder.documents


@dataclass(slots=True)
class _Open:
    """A list, or a mapping as keys and values in turn."""

    start: yaml.CollectionStartEvent
    nodes_before: int
    depth: int = 1  # its own level, and those within it
    items: list[Any] = field(default_factory=list)


class _Builder:
    """Builds values from the parser's events, where the stock loaders would not do.

    They recurse until the process crashes, expand aliases without bound, let a repeated key win in silence,
    and turn `on` into True and `010` into 8, which changes a setting's hash. Here a scalar stays text.
    """

    def __init__(self, aliased: _Tally) -> None:
        self.documents: list[Any] = []
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._nodes, self._aliased = 0, aliased

    def take(self, event: yaml.Event) -> None:
        if isinstance(event, yaml.ScalarEvent):
            # A fleet's dump repeats the same few words, and a long text weighs as much as many.
            value = None if not event.style and event.value in _NULLS else sys.intern(event.value)
            size = 1 + len(event.value) // 100
            self._add(value, event.anchor, size, 0)
            self._nodes += size
        elif isinstance(event, yaml.CollectionStartEvent):
            self._open.append(_Open(event, self._nodes))
            self._nodes += 1
            if len(self._open) > DEEPEST:
                raise _PlacedError(_line(event), _TOO_DEEP)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            whole = _mapping(done) if isinstance(event, yaml.MappingEndEvent) else done.items
            self._add(whole, done.start.anchor, self._nodes - done.nodes_before, done.depth)
        elif isinstance(event, yaml.AliasEvent):
            self._alias(event)

    def _alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._anchors:
            raise _PlacedError(_line(event), "a value begins with * but is no alias; put it in quotes")
        value, size, depth = self._anchors[event.anchor]
        self._nodes += size
        self._aliased.nodes += size
        if self._aliased.nodes > MOST_ALIASED_NODES:
            raise _PlacedError(_line(event), f"its aliases stand for more than {MOST_ALIASED_NODES} values")
        if len(self._open) + depth > DEEPEST:
            raise _PlacedError(_line(event), _TOO_DEEP)
        self._add(value, None, size, depth)

    def _add(self, value: Any, anchor: str | None, size: int, depth: int) -> None:
        if anchor:
            self._anchors[anchor] = value, size, depth
        if not self._open:
            self.documents.append(value)
            return
        parent = self._open[-1]
        parent.items.append(value)
        if depth >= parent.depth:
            parent.depth = depth + 1


def _line(event: yaml.Event) -> int:
    return event.start_mark.line if event.start_mark else 0


def _mapping(done: _Open) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(done.items[::2], done.items[1::2], strict=True):
        if isinstance(key, dict | list):
            raise _PlacedError(_line(done.start), "a key is not text; if this is a template, render it first")
        if mapping.setdefault(key or "", value) != value:
            raise _PlacedError(_line(done.start), "the mapping that begins here gives one key two values")
    merged = mapping.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        mapping = {**defaults, **mapping} if isinstance(defaults, dict) else mapping
    return mapping
