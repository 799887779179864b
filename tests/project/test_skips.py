import os
import shutil
import subprocess
import sys
from pathlib import Path

SKIPS = {
    "test_in_a_test.py": "import pytest\ndef test(): pytest.skip('no tool')",
    "test_on_import.py": "import pytest\npytest.importorskip('no_such_module')",
}


def test_in_ci_whatever_would_be_skipped_fails_and_says_why(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    for name, text in SKIPS.items():
        (tmp_path / name).write_text(text)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "1 failed, 1 error" in result.stdout
    assert "Nothing may be skipped in CI. Skipped: no tool" in result.stdout
