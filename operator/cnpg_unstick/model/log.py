"""A line of a log, reduced to what may be quoted."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class LogLine:
    message: str
    detail: str = ""  # the error, or whichever field gives the cause
    at: datetime | None = None

    def __str__(self) -> str:
        return f"{self.message}: {self.detail}" if self.detail else self.message
