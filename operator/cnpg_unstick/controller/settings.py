"""How the controller was started."""

from dataclasses import dataclass
from datetime import timedelta

from cnpg_unstick.model.login import Login
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.route import Route
from cnpg_unstick.model.timings import Timings


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings(Login):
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
    resize: bool = True
    rebuild: bool = True
    instance_logs: bool = False
    timings: Timings

    @property
    def repairs_turned_off(self) -> frozenset[Scope]:
        switches = {Scope.OUTAGE: self.outage, Scope.RESIZE: self.resize, Scope.REBUILD: self.rebuild}
        return frozenset(scope for scope, is_on in switches.items() if not is_on)
