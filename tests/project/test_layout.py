import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "operator/cnpg_unstick"


def modules_with(pattern):
    product = (path for path in SOURCE.rglob("*.py") if "sandbox" not in path.relative_to(SOURCE).parts)
    return {path.relative_to(SOURCE).as_posix() for path in product if re.search(pattern, path.read_text())}


def test_nothing_shadows_the_standard_librarys_operator_module():
    assert list((ROOT / "operator").glob("*.py")) == []


def test_every_test_lies_in_a_folder_that_is_run():
    run = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]["testpaths"]
    assert {"/".join(path.relative_to(ROOT).parts[:2]) for path in ROOT.glob("tests/**/test_*.py")} == set(
        run
    )


def test_one_module_sends_every_write():
    assert modules_with(r"\.send\(") == {"kube/effects.py"}
    assert modules_with(r"session\.(request|post|put|patch|delete)\(") == {"kube/client.py"}


def test_the_locks_hold_no_download_address():
    locks = list((ROOT / "requirements").iterdir())
    assert [lock.name for lock in locks if "://" in lock.read_text()] == [] != locks
