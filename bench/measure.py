"""Starts the programs under test, and reads their costs from /proc."""

import asyncio
import os
import re
import statistics
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

UNSTICK = (sys.executable, "-m", "cnpg_unstick")
# As installed, a program has its bytecode at hand.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Options(NamedTuple):
    rest: int  # seconds
    clusters: int
    baseline: str | None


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


async def median_seconds(*command: object, status: int, runs: int) -> float:
    """`status` is the exit status that shows it did its work."""

    async def once() -> float:
        began = time.monotonic()
        process = await asyncio.create_subprocess_exec(*map(str, command), stdout=DEVNULL, env=ENVIRONMENT)
        assert await process.wait() == status, command
        return time.monotonic() - began

    return statistics.median([await once() for _ in range(runs)])
