"""`preflight -A` on a healthy fleet: its growth, and how often it shows progress."""

import asyncio
import json
import os
import subprocess
import time
from collections import Counter
from itertools import pairwise
from tempfile import TemporaryFile
from typing import NamedTuple

from bench.fleet import HEALTHY, Fleet, empty_fleet
from bench.measure import ENVIRONMENT, Options, busy_with, tell


class Run(NamedTuple):
    seconds: float
    cpu: float
    longest_silence: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:.0f} s, {self.cpu:.1f} s of CPU, "
            f"at most {self.longest_silence:.0f} s between signs of progress"
        )


def run_preflight(fleet: Fleet) -> Run:
    command = [*fleet.options.program, "preflight", "-A", "-ojson", f"--kubeconfig={fleet.plane.kubeconfig}"]
    with TemporaryFile() as out:
        began = time.monotonic()
        with subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, env=ENVIRONMENT) as process:
            signs = [time.monotonic() for line in process.stderr if line.startswith(b"Examined")]
            usage = os.wait4(process.pid, 0)[2]
        ended = time.monotonic()
        out.seek(0)
        clusters = json.load(out)["clusters"]
    doubts = Counter(cluster["message"] for cluster in clusters if cluster["verdict"] != "Safe")
    assert len(clusters) == fleet.size
    assert not doubts, doubts.most_common(3)
    assert signs or fleet.size < 100
    silence = max(later - earlier for earlier, later in pairwise((began, *signs, ended)))
    return Run(ended - began, usage.ru_utime + usage.ru_stime, silence)


async def preflight(options: Options) -> None:
    runs, sizes = [], (options.share(1 / 4), options.clusters)
    async with empty_fleet(options) as fleet:
        fleet.in_full = True
        await fleet.add_node()
        for size in sizes:
            await fleet.add(size - fleet.size, HEALTHY)
            busy_with("timing")
            runs.append(
                await asyncio.to_thread(run_preflight, fleet)
            )  # this loop answers for the pods meanwhile
            tell(f"preflight -A, {size} Clusters", str(runs[-1]))
    small, large = runs
    growth = f"time {large.seconds / small.seconds:.1f}x, CPU {large.cpu / small.cpu:.1f}x"
    tell(f"growth from {sizes[0]} to {sizes[1]}", growth)
