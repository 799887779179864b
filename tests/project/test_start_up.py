import subprocess
import sys

from tests.cases import RECORDINGS


def test_a_command_on_files_loads_nothing_that_only_the_network_needs():
    arguments = ["-X", "importtime", "-m", "cnpg_unstick", "explain", "-f", RECORDINGS / "healthy"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "cnpg_unstick.repair.decide" in loaded
    assert loaded & {"asyncio", "aiohttp", "kopf", "kubernetes", "ssl"} == set()
