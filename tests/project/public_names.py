"""Lists a tree's public names, with the parameters of each. To renew the list at a release:

python -m tests.project.public_names | gzip -n > tests/data/released-names.txt.gz
"""

import ast
import inspect
import pkgutil
from enum import Enum
from importlib import import_module

import cnpg_unstick


def parameters(value):
    """Each as `name` if a caller has to give it, else `name=`. A `*` precedes those that only go by keyword."""
    is_callable = inspect.isroutine(value) or (
        inspect.isclass(value) and not issubclass(value, Enum | Exception)
    )
    if not (is_callable and callable(value)) or getattr(value, "_is_protocol", False):
        return []
    return [
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(value).parameters.values()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]


def _defined_in(module):
    for node in ast.parse(inspect.getsource(module) or "pass").body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        yield from (getattr(target, "id", getattr(target, "name", "_")) for target in targets)
    yield from getattr(module, "__all__", ())


def public_names():
    for found in pkgutil.walk_packages(cnpg_unstick.__path__, "cnpg_unstick."):
        if found.name.endswith("__main__"):
            continue
        module = import_module(found.name)
        for name in (name for name in _defined_in(module) if not name.startswith("_")):
            value = getattr(module, name)
            yield f"{found.name}:{name}", value
            members = vars(value) if inspect.isclass(value) and value.__module__ == found.name else ()
            yield from (
                (f"{found.name}:{name}.{m}", getattr(value, m)) for m in members if not m.startswith("_")
            )


if __name__ == "__main__":
    for name, value in public_names():
        print(name, *parameters(value))
