"""Starts the programs under test, and reads their costs from /proc."""

import asyncio
import os
import re
import statistics
import subprocess
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.plane import AuditedPlane

UNSTICK = (sys.executable, "-m", "cnpg_unstick")
# As installed, a program has its bytecode at hand.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
_PARENT = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))"""


@dataclass(frozen=True, kw_only=True)
class Options:
    clusters: int = 2000  # in the largest fleet. The other fleets are fractions of it
    nodes: int = 1000  # around the Clusters, and three times as many old Backups
    rest: float = 600  # seconds to watch a fleet at rest
    pace: float = 1  # scales each wait of the benchmark's own
    runs: int = 3  # of which a median is taken
    program: tuple[str, ...] = UNSTICK
    baseline: tuple[str, ...] = ()  # the program to compare it with. Without one, it meets itself
    plane: AuditedPlane | None = None  # without it, each fleet starts its own

    def share(self, fraction: float, at_least: int = 1) -> int:
        return max(round(self.clusters * fraction), at_least)

    async def wait(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self.pace)


@dataclass(frozen=True)
class Ended:
    output: str
    status: int
    cpu: float  # seconds
    peak: float  # MiB


def tell(what: str, figure: str) -> None:
    print(f"{what:<64} {figure}", flush=True)


def busy_with(what: str) -> None:
    print(f"... {what}", file=sys.stderr, flush=True)


def mebibytes(process: Process, field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@asynccontextmanager
async def running(kubeconfig: Path, *command: object) -> AsyncIterator[Process]:
    environment = ENVIRONMENT | {"KUBECONFIG": str(kubeconfig)}
    process = await asyncio.create_subprocess_exec(
        *map(str, command), stdout=PIPE, stderr=PIPE, env=environment
    )
    try:
        yield process
    finally:
        process.terminate()
        await process.communicate()


def run_to_its_end(*command: object) -> Ended:
    """Through a small parent, since a child's peak memory is never less than that of its parent."""
    done = subprocess.run(
        [sys.executable, "-Sc", _PARENT, *map(str, command)], capture_output=True, text=True, env=ENVIRONMENT
    )
    cpu, kibibytes = done.stderr.split()[-2:]
    return Ended(done.stdout, done.returncode, float(cpu), int(kibibytes) / 1024)


async def median_seconds(*command: object, status: int, runs: int) -> float:
    """`status` is the exit status that shows it did its work."""

    async def once() -> float:
        began = time.monotonic()
        process = await asyncio.create_subprocess_exec(*map(str, command), stdout=DEVNULL, env=ENVIRONMENT)
        assert await process.wait() == status, command
        return time.monotonic() - began

    return statistics.median([await once() for _ in range(runs)])
