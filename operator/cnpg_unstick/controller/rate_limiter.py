"""Keeps requests to a rate. They are paid for afterwards, since a reconcile does not know how many it will make."""

import math
from dataclasses import dataclass

_SAVED_UP_AT_MOST = 0.1  # seconds


@dataclass(slots=True)
class RateLimiter:
    per_second: float
    _paid_off_at: float = -math.inf

    def spend(self, now: float) -> None:
        self._paid_off_at = max(self._paid_off_at, now - _SAVED_UP_AT_MOST) + 1 / self.per_second

    def seconds_to_wait(self, now: float) -> float:
        return max(self._paid_off_at - now, 0)
