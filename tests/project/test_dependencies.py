import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "operator/cnpg_unstick"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported_by(paths):
    modules = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules |= {(getattr(node, "module", None) or each.name).split(".")[0] for each in node.names}
    providers = packages_distributions()
    foreign = modules - sys.stdlib_module_names - {"cnpg_unstick"}
    return names(name for module in foreign for name in providers.get(module, [module]))


def test_the_source_imports_exactly_what_is_declared():
    sandbox = set((SOURCE / "sandbox").rglob("*.py"))
    declared = names(PROJECT["dependencies"])
    assert imported_by(set(SOURCE.rglob("*.py")) - sandbox) == declared - {"tzdata"}  # zoneinfo loads it
    assert imported_by(sandbox) - declared == names(PROJECT["optional-dependencies"]["demo"])


def test_no_later_minor_version_of_kopf_is_admitted_than_the_one_tested():
    major, minor, *_ = version("kopf").split(".")
    [kopf] = [each for each in PROJECT["dependencies"] if names([each]) == {"kopf"}]
    assert kopf.endswith(f",<{major}.{int(minor) + 1}")
