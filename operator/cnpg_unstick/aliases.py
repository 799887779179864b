"""Where each released name has gone. The old import keeps working through this table, and nothing else uses it."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_ROOT = "cnpg_unstick."

# By module: for each name that has left it, `module:name`, or `module` if it kept its name. Under "*", the module
# that has all the others. `Class.attribute`, under the module that the class is in today, gives its new name.
MOVED: dict[str, dict[str, str]] = {
    "cnpg.operator": {"*": "cnpg.outdated"},
    "diagnosis.diagnose": {"FINDERS": "released"},
    "execution.examine": {"*": "execution.evaluate", "Examination": "released"},
    "kube.rights": {"RIGHTS": "sources.table"},
    "model.verdict": {"Finding": "released"},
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
    "sources.bundle": {"T": "cli.connect"},
    "repair.review": {"witness": "repair.steps.table"},
}


def _resolve(module: str, name: str) -> Any:
    moved = MOVED[module]
    if name.startswith("__") or not (target := moved.get(name) or moved.get("*")):
        raise AttributeError(f"module {_ROOT + module!r} has no attribute {name!r}")
    home, _, new_name = target.partition(":")
    return getattr(import_module(_ROOT + home), new_name or name)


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
