"""What a Cluster's owner has asked for, read from the `cnpg-unstick.io/` annotations."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from enum import StrEnum
from typing import Any

from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.units import parse_duration, parse_quantity, parse_time
from cnpg_unstick.model.window import Window, parse_window

PREFIX = "cnpg-unstick.io/"
FOR_EVER = datetime.max.replace(tzinfo=UTC)


class Scope(StrEnum):
    NONE = "none"
    REPLICAS = "replicas"
    SWITCHOVER = "switchover"
    OUTAGE = "outage"
    SUPERVISED = "supervised"
    RESIZE = "resize"
    REBUILD = "rebuild"

    def covers(self, needed: "Scope") -> bool:
        return self is needed or (self, needed) == (Scope.SWITCHOVER, Scope.REPLICAS)


# No other scope covers these, and neither does a plain yes at a terminal.
ALLOWED_BY_NAME = frozenset((Scope.OUTAGE, Scope.SUPERVISED, Scope.RESIZE, Scope.REBUILD))


def is_covered(needed: Scope, granted: Iterable[Scope]) -> bool:
    return any(scope.covers(needed) for scope in granted)


def widest(scopes: Collection[Scope]) -> Scope:
    """Of those that include one another."""
    return next((scope for scope in (Scope.SWITCHOVER, Scope.REPLICAS) if scope in scopes), Scope.NONE)


def spell_scopes(scopes: Collection[Scope]) -> str:
    """As the value of the `repair` annotation."""
    named = (widest(scopes), *sorted(ALLOWED_BY_NAME.intersection(scopes)))
    return ",".join(scope for scope in named if scope is not Scope.NONE) or Scope.NONE


class Method(StrEnum):
    EVICT = "evict"
    RESTART = "restart"


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    repair: Scope = Scope.NONE
    allow: frozenset[Scope] = frozenset()  # the rest of `repair`: those that are allowed by name
    method: Method = Method.EVICT
    pause: datetime | None = None
    window: Window | None = None
    max_lag: int = 16 * 2**20
    stall_after: timedelta = timedelta(minutes=5)
    waive: frozenset[str] = frozenset()
    retry: str | None = None
    inherited_retry: str | None = None  # the Namespace's, even where the Cluster has its own
    allow_no_effect: bool = False
    ignore: frozenset[str] = frozenset()  # the risks that the owner accepts, by reason in lower case
    problems: tuple[str, ...] = ()

    @property
    def scopes(self) -> frozenset[Scope]:
        return (self.allow | {self.repair}) - {Scope.NONE}


class _MisspeltError(ValueError):
    def __init__(self, word: str, choices: Collection[str]) -> None:
        super().__init__(_suggestion(word, choices))


def _suggestion(word: str, choices: Collection[str]) -> str:
    nearest = get_close_matches(word[:100], sorted(choices), n=1, cutoff=0.4)
    return f"did you mean {nearest[0]}?" if nearest else ""


def _choice(choices: Mapping[str, object]) -> Callable[[str], object]:
    def parse(text: str) -> object:
        if text.lower() not in choices:
            raise _MisspeltError(text.lower(), choices)
        return choices[text.lower()]

    return parse


def parse_scopes(text: str, choices: Collection[Scope]) -> frozenset[Scope]:
    names = [name.strip() for name in text.lower().split(",")]
    for name in names:
        if name not in choices:
            raise _MisspeltError(name, choices)
    return frozenset(map(Scope, names))


def _repair(text: str) -> frozenset[Scope]:
    if text.lower() in ("none", "off", "false"):
        return frozenset()
    scopes = parse_scopes(text, list(Scope))
    if Scope.NONE in scopes:
        raise ValueError("none goes with no other")
    return scopes


def _pause(text: str) -> object:
    if text[:1].isdigit():
        return parse_time(text.upper())
    return _choice({"false": None, "true": FOR_EVER})(text)


def _window(text: str) -> Window | None:
    return None if text.lower() == "always" else parse_window(text)


def _bytes(text: str) -> int:
    # Case does not matter, so `16m` is megabytes: nobody means a thousandth of a byte.
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([kmgt]i?)?(i?b)?", text.lower())
    if not match:
        raise ValueError("not a size")
    number, suffix = match[1], (match[2] or "").capitalize()
    if match[3]:
        raise ValueError(f"did you mean {number}{suffix[:1]}{'i' if suffix else ''}?")
    return int(parse_quantity(number + ("k" if suffix == "K" else suffix)))


def _stall_after(text: str) -> timedelta:
    span = parse_duration(text.lower())
    if not span:
        raise ValueError("it must be above zero")
    return span


def parse_waivers(text: str, waivable: Collection[str]) -> frozenset[str]:
    names = frozenset(filter(None, (name.strip() for name in text.lower().split(","))))
    for name in sorted(names.difference(waivable)):
        raise _MisspeltError(name, waivable)
    return names


def _reasons(text: str) -> frozenset[str]:
    """Any name will do: one that is misspelt only leaves its risk in sight."""
    if not re.fullmatch(r"[a-z,\s]*", text.lower()):
        raise ValueError("not a list of names")
    return frozenset(text.lower().replace(",", " ").split())


def _keys(waivable: Collection[str]) -> dict[str, tuple[Callable[[str], object], str]]:
    """Each key's parser, and what it allows."""
    return {
        "repair": (
            _repair,
            "none, or any of replicas, switchover, outage, supervised, resize, rebuild, with commas",
        ),
        "method": (_choice({method.value: method for method in Method}), "evict, restart"),
        "pause": (_pause, "false, true, an RFC 3339 time"),
        "window": (_window, "always, or such as Sat,Sun 22:00-04:00 Europe/Berlin"),
        "max-lag": (_bytes, "a size such as 16Mi"),
        "stall-after": (_stall_after, "a duration such as 5m"),
        "waive": (lambda text: parse_waivers(text, waivable), ", ".join(sorted(waivable))),
        "ignore": (_reasons, "reasons of risks, with commas"),
        "retry": (str.lower, "any text"),
        "allow-no-effect": (_choice({"false": False, "true": True}), "false, true"),
    }


def parse_policy(
    cluster: Mapping[str, str], namespace: Mapping[str, str], *, waivable: Collection[str]
) -> Policy:
    """Never raises: whatever does not parse is listed in `problems`, and stops all repair."""
    values: dict[str, Any] = {}
    problems: list[str] = []
    keys = _keys(waivable)
    for owner, annotations in (("Namespace", namespace), ("Cluster", cluster)):
        for spelled, text in sorted(annotations.items()):
            if not spelled.lower().startswith(PREFIX):
                continue
            key = spelled.lower().removeprefix(PREFIX)
            where = f"{owner} annotation {excerpt(spelled, 100)}"
            if key not in keys:
                problems.append(_problem(f"{where} is unknown", _suggestion(key, keys), ", ".join(keys)))
            elif spelled != PREFIX + key and annotations.get(PREFIX + key, text) != text:
                problems.append(f"{where} contradicts {PREFIX}{key}. Remove one of them.")
            else:
                parse, allowed = keys[key]
                try:
                    values[key.replace("-", "_")] = parse(text.strip())
                except ValueError as error:
                    problems.append(_problem(f'{where} cannot be "{excerpt(text, 80)}"', str(error), allowed))
        values.setdefault("inherited_retry", values.get("retry"))
    scopes = values.pop("repair", frozenset())
    return Policy(**values, repair=widest(scopes), allow=scopes & ALLOWED_BY_NAME, problems=tuple(problems))


def _problem(what: str, hint: str, allowed: str) -> str:
    return f"{what}{f' ({hint})' if hint else ''}. Allowed: {allowed}."
