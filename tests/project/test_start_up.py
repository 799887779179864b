import subprocess
import sys

from tests.cases import RECORDINGS


def test_a_command_on_files_loads_nothing_that_only_the_network_needs():
    arguments = ["-X", "importtime", "-m", "cnpg_unstick", "explain", "-f", RECORDINGS / "healthy"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "cnpg_unstick.repair.decide" in loaded
    assert loaded & {"asyncio", "aiohttp", "kopf", "kubernetes", "ssl"} == set()


def test_a_login_by_certificate_or_plugin_does_not_wait_for_the_login_library():
    script = "import sys, cnpg_unstick.cli.survey; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "cnpg_unstick.kube.login" in loaded.split()
    assert {"kubernetes", "rich"}.isdisjoint(loaded.split())
