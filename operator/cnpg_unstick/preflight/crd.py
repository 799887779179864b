"""What a release's CustomResourceDefinition would make of a Cluster's spec."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from cnpg_unstick.cnpg.defaults import is_default
from cnpg_unstick.model.text import excerpt, listed

# A scalar from YAML arrives as text, whatever its type.
_NUMBER = re.compile(r"[-+]?\d{1,19}(\.\d{0,19})?")
_BOOLEANS = ("true", "false", "yes", "no", "on", "off", "y", "n")
_STANDS_IN = re.compile(r"\$[{(A-Za-z_]|\{\{|^(\.{3}|…|<.*>)$")  # a variable, or a value that was hidden
_TYPES = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Schema:
    type: str = ""  # empty: any
    properties: Mapping[str, "Schema"] = field(default_factory=dict)
    each: "Schema | None" = None  # of a list's items, or of a mapping's other values
    keeps_unknown: bool = False
    required: tuple[str, ...] = ()  # and without a default
    enum: tuple[str, ...] = ()
    pattern: str = ""
    value_range: tuple[float | None, float | None] = (None, None)
    size_range: tuple[float | None, float | None] = (None, None)  # in characters, items or keys


@dataclass(frozen=True, slots=True)
class Misfit:
    """It never holds the value, which may be a secret."""

    path: str
    refusal: str | None = None  # completes "it …". None: the field is dropped


def misfits(schema: Schema, value: object, path: str = "spec") -> Iterator[Misfit]:
    if value is None or (isinstance(value, str) and _STANDS_IN.search(value)):
        return
    if not _is_of_type(value, schema.type):
        yield Misfit(path, f"must be {_TYPES[schema.type]}")
        return
    if refusal := _refusal(schema, value):
        yield Misfit(path, refusal)
    if isinstance(value, dict):
        yield from _of_mapping(schema, value, path)
    elif isinstance(value, list) and schema.each:
        for index, item in enumerate(value):
            yield from misfits(schema.each, item, f"{path}[{index}]")


def _of_mapping(schema: Schema, mapping: Mapping[str, object], path: str) -> Iterator[Misfit]:
    yield from (Misfit(f"{path}.{key}", "is required") for key in schema.required if mapping.get(key) is None)
    for key, value in mapping.items():
        place = f"{path}.{excerpt(key, 80)}"
        if inner := schema.properties.get(key) or schema.each:
            yield from misfits(inner, value, place)
        elif not schema.keeps_unknown and not is_default(place, value):
            yield Misfit(place)


def _is_of_type(value: object, expected: str) -> bool:
    if expected in ("integer", "number"):
        is_number = _NUMBER.fullmatch(str(value)) is not None
        return is_number and (expected == "number" or float(str(value)) % 1 == 0)
    if expected == "boolean":
        return str(value).lower() in _BOOLEANS
    return isinstance(value, {"object": dict, "array": list, "string": str}.get(expected, object))


def _refusal(schema: Schema, value: object) -> str | None:
    word = str(value).lower() if isinstance(value, bool) else str(value)
    if schema.enum and schema.type in ("string", "integer") and word not in schema.enum:
        return f"must be one of {listed(excerpt(each, 40) or 'empty' for each in schema.enum)}"
    if schema.type in ("integer", "number"):
        return _outside(float(word), schema.value_range, "must be")
    if isinstance(value, str) and not _matches(schema.pattern, value):
        return f"must match {excerpt(schema.pattern, 120)}"
    if isinstance(value, str | list | dict):
        return _outside(len(value), schema.size_range, "must have a length of")
    return None


def _outside(number: float, limits: tuple[float | None, float | None], verb: str) -> str | None:
    least, most = limits
    if least is not None and number < least:
        return f"{verb} at least {least:.15g}"
    return f"{verb} at most {most:.15g}" if most is not None and number > most else None


def _matches(pattern: str, value: str) -> bool:
    """The pattern is Go's. One that Python would read otherwise, or not at all, refuses nothing."""
    with suppress(re.error):
        return "[:" in pattern or re.search(pattern, value, re.ASCII) is not None
    return True
