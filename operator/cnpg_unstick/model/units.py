"""Durations, quantities and times as Kubernetes spells them. Each parser raises ValueError."""

import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import lru_cache

_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,9})?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"({_NUMBER})(ms|s|m|h)")
_DURATION = re.compile(rf"(?:{_DURATION_PART.pattern}){{1,4}}")
_LONGEST = timedelta(days=3650)

_FACTORS: dict[str, Fraction | int] = {
    "": 1,
    **{suffix: Fraction(1, 1000**power) for power, suffix in enumerate("mun", 1)},
    **{suffix: 1000**power for power, suffix in enumerate("kMGTPE", 1)},
    **{f"{suffix}i": 1024**power for power, suffix in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(
    r"(\+?(?:[0-9]{1,20}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})(?:[eE][+-]?[0-9]{1,2})?)([a-zA-Z]*)"
)
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def parse_duration(text: str) -> timedelta:
    if not _DURATION.fullmatch(text):
        raise ValueError("not a duration such as 30s, 5m or 1h30m")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text))
    return timedelta(seconds=min(seconds, _LONGEST.total_seconds()))


@lru_cache(256)  # a fleet has few sizes, and each is compared many times
def parse_quantity(text: str) -> Fraction:
    match = _QUANTITY.fullmatch(text)
    if not match or match[2] not in _FACTORS:
        raise ValueError("not a quantity such as 500m or 16Mi")
    return Fraction(match[1]) * _FACTORS[match[2]]


def is_less(quantity: str | None, other: str | None) -> bool:
    """False if either is no quantity."""
    try:
        return parse_quantity(quantity or "") < parse_quantity(other or "")
    except ValueError:
        return False


def parse_time(text: str) -> datetime:
    if not _TIME.fullmatch(text):
        raise ValueError("not an RFC 3339 time such as 2026-12-25T18:00:00Z")
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except OverflowError as error:
        raise ValueError("a time out of range") from error


def format_time(moment: datetime, *, precise: bool = False) -> str:
    spelled = moment.astimezone(UTC).isoformat(timespec="microseconds" if precise else "seconds")
    return spelled.replace("+00:00", "Z")


def format_duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(0, round(span.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")) if count]
    return "".join(parts) or "0s"


def format_size(count: int) -> str:
    units = (("Gi", 30), ("Mi", 20), ("Ki", 10))
    return next((f"{count >> bits}{unit}" for unit, bits in units if count >> bits), str(count))
