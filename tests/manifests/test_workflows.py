import subprocess

from cnpg_unstick.sandbox import programs
from tests.manifests.rendering import ROOT


def test_the_workflows_pass_actionlint():
    command = [programs.install("actionlint") / "actionlint", *(ROOT / ".github/workflows").iterdir()]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "")
