"""A weekly maintenance window, such as `Sat,Sun 22:00-04:00 Europe/Berlin`."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = f"(?:{'|'.join(_DAYS)})"
_DAY_RANGE = f"{_DAY}(?:-{_DAY})?"
_CLOCK = "(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"
_WINDOW = re.compile(
    rf"(?:(?P<days>{_DAY_RANGE}(?: *, *{_DAY_RANGE})*) +)?"
    rf"(?P<opens>{_CLOCK})-(?P<closes>{_CLOCK}|24:00)"
    r"(?: +(?P<zone>[a-z][a-z0-9_+/-]*))?"
)


@dataclass(frozen=True, slots=True)
class Window:
    """Read off the wall clock of its zone. One that passes midnight belongs to the day it opens on."""

    text: str
    days: frozenset[int]
    opens: timedelta
    closes: timedelta
    zone: tzinfo

    def contains(self, moment: datetime) -> bool:
        local = moment.astimezone(self.zone)
        clock = timedelta(hours=local.hour, minutes=local.minute)
        today, yesterday = local.weekday() in self.days, (local.weekday() - 1) % 7 in self.days
        if self.opens < self.closes:
            return today and self.opens <= clock < self.closes
        return (today and clock >= self.opens) or (yesterday and clock < self.closes)

    def next_opening(self, moment: datetime) -> datetime:
        midnight = datetime.combine(moment.astimezone(self.zone).date(), time(), self.zone)
        openings = (midnight + timedelta(days=ahead) + self.opens for ahead in range(8))
        return next(o.astimezone(UTC) for o in openings if o.weekday() in self.days and o > moment)

    def next_closing(self, moment: datetime) -> datetime:
        midnight = datetime.combine(moment.astimezone(self.zone).date(), time(), self.zone)
        days = (midnight + timedelta(days=ahead) for ahead in range(-1, 8))
        closes = self.closes + timedelta(days=self.closes < self.opens)
        closings = (day + closes for day in days if day.weekday() in self.days)
        return next(closing.astimezone(UTC) for closing in closings if closing > moment)


def parse_window(text: str) -> Window:
    match = _WINDOW.fullmatch(text.lower())
    if not match:
        raise ValueError("not a window")
    opens, closes = _clock(match["opens"]), _clock(match["closes"])
    if opens == closes:
        raise ValueError("it closes as it opens; a whole day is 00:00-24:00")
    return Window(text, _days(match["days"] or "mon-sun"), opens, closes, _zone(match["zone"] or "utc"))


def _clock(text: str) -> timedelta:
    hours, minutes = text.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for span in text.replace(" ", "").split(","):
        first, last = _DAYS.index(span[:3]), _DAYS.index(span[-3:])
        days.update((first + ahead) % 7 for ahead in range((last - first) % 7 + 1))
    return frozenset(days)


def _zone(name: str) -> tzinfo:
    if name == "utc":
        return UTC
    if name not in _zone_names():
        raise ValueError("its time zone is unknown")
    return ZoneInfo(_zone_names()[name])


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
