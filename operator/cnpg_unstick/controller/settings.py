"""How the controller was started."""

from dataclasses import dataclass
from datetime import timedelta

from cnpg_unstick.model.route import Route
from cnpg_unstick.model.timings import Timings


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    kubeconfig: str | None
    context: str | None
    namespaces: tuple[str, ...]
    own_namespace: str | None
    operator_namespace: str | None
    max_repairs: int
    step_timeout: timedelta
    read_only: bool
    conditions: bool
    status_via: Route
    listen: tuple[str, int]
    outage: bool = True
    instance_logs: bool = False
    as_user: str | None = None
    as_group: tuple[str, ...] = ()
    as_uid: str | None = None
    timings: Timings
