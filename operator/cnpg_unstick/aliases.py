"""Where each released name has gone. The old import keeps working through this table, and nothing else uses it."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any

_ROOT = "cnpg_unstick."
_MODEL = """cluster configuration documents durations engine environment history instance kubelet manager phases
    pod_manifest reconciler releases replication reporting rollout shape status_endpoint synchronous view world"""
_TIMING = "model.timings:TIMINGS."

# By module: for each name that has left it, `module:name`, or `module` if it kept its name. Under "*", the module
# that has all the others. `Class.attribute`, under the module that the class is in today, gives its new name.
MOVED: dict[str, dict[str, str]] = {
    "cnpg.operator": {"*": "cnpg.outdated"},
    "controller.allowance": {"Allowance": "controller.rate_limiter:RateLimiter"},
    "controller.cache": {"Cache.needs_a_look": "needs_reconcile"},
    "controller.conditions": {"news": "controller.conditions:events"},
    "controller.leader": {
        "DEADLINE_SECONDS": _TIMING + "renew_deadline_seconds",
        "LEASE_SECONDS": _TIMING + "lease_seconds",
        "RETRY_SECONDS": _TIMING + "lease_retry_seconds",
    },
    "controller.metrics": {"Summary": "controller.metrics:ClusterMetrics"},
    "controller.pacing": {"seconds_until_next_look": "controller.pacing:requeue_after"},
    "controller.patrol": {"Patrol": "controller.pollers:Pollers"},
    "controller.pollers": {
        "Pollers.hand_out_places": "hand_out_slots",
        "Pollers.sweep": "resync",
        "Pollers.watch_surroundings": "watch_related",
    },
    "controller.reconcile": {
        "Reconciler.awaiting_a_place": "awaiting_a_slot",
        "Reconciler.on_place_freed": "on_slot_freed",
    },
    "controller.report": {"Told": "controller.report:Reported"},
    "diagnosis.diagnose": {"FINDERS": "released"},
    "diagnosis.progress": {"REST": _TIMING + "rest"},
    "execution.advance": {"LAST_LOOK_SECONDS": _TIMING + "final_read_seconds"},
    "execution.events": {
        "News": "execution.events:PendingEvent",
        "repair_news": "execution.events:repair_events",
    },
    "execution.examine": {"*": "execution.evaluate", "Examination": "released"},
    "kube.client": {"READ_SECONDS": _TIMING + "read_seconds", "WRITE_SECONDS": _TIMING + "write_seconds"},
    "kube.resources": {"CLAIMS": "kube.resources:PVCS"},
    "kube.rights": {"RIGHTS": "sources.table"},
    "model.record": {
        "CLAIM_LIFETIME": _TIMING + "claim_lifetime",
        "HOLDS_A_PLACE": "model.record:HOLDS_A_SLOT",
    },
    "model.snapshot": {"Subject.CLAIMS": "PVCS"},
    "model.surroundings": {"*": "model.related", "Claim": "model.related:PVC"},
    "model.verdict": {"Finding": "released"},
    "preflight.foresee": {
        "*": "preflight.predict",
        "Forecast": "preflight.predict:Prediction",
        "foresee": "preflight.predict:predict",
    },
    "preflight.rehearsal": {"*": "preflight.repairability"},
    "repair.forecast": {"after": "repair.steps.table"},
    "repair.guards.situation": {
        "*": "repair.guards.context",
        "Situation": "repair.guards.context:GuardContext",
    },
    "repair.planner": {
        "*": "repair.plan",
        **dict.fromkeys(("REPAIRABLE", "make_plan"), "repair.remedies.table"),
        **dict.fromkeys(("deletes_primary_afterwards", "describe_afterwards"), "repair.handback"),
    },
    "repair.review": {"witness": "repair.steps.table"},
    "sandbox.simulation": {"*": "sandbox.model"},
    **{f"sandbox.simulation.{name}": {"*": f"sandbox.model.{name}"} for name in _MODEL.split()},
    "sandbox.simulation.surroundings": {"*": "sandbox.model.related"},
    "sandbox.simulator.simulator": {"Simulator.publish_surroundings": "publish_related"},
    "sources.bundle": {"T": "cli.connect"},
    "sources.glance": {
        "*": "sources.summary",
        "ClusterGlance": "sources.summary:ClusterSummary",
        "PodGlance": "sources.summary:PodSummary",
        "glance_at_cluster": "sources.summary:summarize_cluster",
        "glance_at_pod": "sources.summary:summarize_pod",
    },
    "sources.live": {"Reader.place_holders": "slot_holders"},
    "sources.record": {"PLACE_HOLDERS": "sources.record:SLOT_HOLDERS"},
    "sources.surroundings": {"*": "sources.related", "read_claim": "sources.related:read_pvc"},
}


def _resolve(module: str, name: str) -> Any:
    moved = MOVED[module]
    if name.startswith("__") or not (target := moved.get(name) or moved.get("*")):
        raise AttributeError(f"module {_ROOT + module!r} has no attribute {name!r}")
    home, _, new_name = target.partition(":")
    return attrgetter(new_name or name)(import_module(_ROOT + home))


class _Forward:
    """An attribute under its old name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(owner if instance is None else instance, self._name)

    def __set__(self, instance: object, value: object) -> None:
        setattr(instance, self._name, value)


class _Importer:
    """Makes up a module that is gone, and lets one that is still there answer for the names that it has lost."""

    def __init__(self, loader: Any = None) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def find_spec(
        self, name: str, path: Sequence[str] | None, _: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if not name.startswith(_ROOT) or name.removeprefix(_ROOT) not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # an upgrade can leave a folder with only __pycache__ in it
            spec = ModuleSpec(name, None, is_package=True)
        spec.loader = _Importer(spec.loader)  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._loader:
            self._loader.exec_module(module)
        key = module.__name__.removeprefix(_ROOT)
        vars(module)["__getattr__"] = lambda name: _resolve(key, name)
        for old, new in MOVED[key].items():
            owner, dot, attribute = old.partition(".")
            if dot:
                setattr(getattr(module, owner), attribute, _Forward(new))


def install() -> None:
    sys.meta_path.insert(0, _Importer())
