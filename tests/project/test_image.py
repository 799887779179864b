"""The controller's image has no sandbox. Its build context is put together here, since Docker may be lacking."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SANDBOX = "operator/cnpg_unstick/sandbox"

IMPORT_ALL_AND_RUN = """
import importlib, pkgutil, cnpg_unstick
for module in pkgutil.walk_packages(cnpg_unstick.__path__, "cnpg_unstick."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
cnpg_unstick.cli.main.main()
"""


def test_the_build_context_leaves_the_sandbox_out():
    patterns = (ROOT / ".dockerignore").read_text().split()
    assert [each for each in patterns if "operator" in each] == ["!operator", SANDBOX]  # the last match wins


def test_without_the_sandbox_every_module_imports_and_the_demo_says_what_it_needs(tmp_path):
    shutil.copytree(ROOT / "operator", tmp_path / "operator")
    shutil.rmtree(tmp_path / SANDBOX)
    result = subprocess.run(
        [sys.executable, "-c", IMPORT_ALL_AND_RUN, "demo"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "operator")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, "The demo needs an extra" in result.stderr) == (2, True), result.stderr
