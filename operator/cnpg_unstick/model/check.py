"""What the symptoms show, whatever the cause. The values of the enumerations are public."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class CheckName(StrEnum):
    WRITABLE = "writable"
    REPLICATING = "replicating"
    ARCHIVING = "archiving"
    RECONCILING = "reconciling"
    RESTORABLE = "restorable"
    STORAGE = "storage"
    CERTIFICATES = "certificates"

    @property
    def decides_state(self) -> bool:
        """The others are about another day, and fail as risks."""
        return self not in (CheckName.RESTORABLE, CheckName.STORAGE, CheckName.CERTIFICATES)


class Result(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Check:
    result: Result
    message: str
    pods: tuple[str, ...] = ()  # the instances that fail it
    began: datetime | None = None

    @property
    def fails(self) -> bool:
        return self.result is Result.FAIL


def in_order(checks: Mapping[CheckName, Check]) -> dict[CheckName, Check]:
    return {name: checks[name] for name in CheckName if name in checks}


def passed(message: str) -> Check:
    return Check(Result.PASS, message)


def failed(message: str, *pods: str, began: datetime | None = None) -> Check:
    return Check(Result.FAIL, message, pods, began)


def unknown(message: str) -> Check:
    return Check(Result.UNKNOWN, message)


def skipped(message: str) -> Check:
    return Check(Result.SKIPPED, message)
