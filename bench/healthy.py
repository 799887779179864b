"""A healthy fleet: start-up and its growth, `status -A`, and the cost at rest."""

import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

from bench.controller import controller
from bench.fleet import HEALTHY, STALLED, Fleet, empty_fleet
from bench.measure import Options, busy_with, mebibytes, median_seconds, running, tell


class Start(NamedTuple):
    seconds: float
    peak: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, peak {self.peak:.0f} MiB"


def _median(starts: list[Start]) -> Start:
    return Start(*map(statistics.median, zip(*starts, strict=True)))


async def start_ours(fleet: Fleet) -> Start:
    async with controller(fleet) as ours:
        await ours.await_ready()
        await ours.await_totals({'state="Healthy"': fleet.size, "cluster_instances": 3 * fleet.size}, 0.1)
        return Start(ours.age, ours.peak)


async def _start_plain_kopf(fleet: Fleet) -> Start:
    began, script = time.monotonic(), Path(__file__).with_name("plain_kopf.py")
    async with running(fleet.plane.kubeconfig, sys.executable, script, 4 * fleet.size) as process:
        assert await process.stdout.readline() == b"all seen\n"
        return Start(time.monotonic() - began, mebibytes(process, "VmHWM"))


async def _measure_start(fleet: Fleet, title: str = "") -> Start:
    busy_with("timing")
    start = _median([await start_ours(fleet) for _ in range(fleet.options.runs)])
    tell(f"start to a verdict for each of {fleet.size}{title}", str(start))
    return start


async def _measure_growth(fleet: Fleet) -> Start:
    starts, sizes = [], (1, fleet.options.share(1 / 10, 2), fleet.options.clusters)
    for size in sizes:
        await fleet.add(size - fleet.size, HEALTHY)
        starts.append(await _measure_start(fleet))
    one, small, large = starts
    memory = (large.peak - one.peak) / max(small.peak - one.peak, 0.1)
    tell(
        f"growth from {sizes[1]} to {sizes[2]}",
        f"time {large.seconds / small.seconds:.1f}x, added memory {memory:.1f}x",
    )
    return large


async def _measure_status(fleet: Fleet) -> None:
    plane, stalled = fleet.plane, fleet.options.share(1 / 100)
    await fleet.add(stalled, STALLED)
    busy_with("timing")
    kubeconfig = f"--kubeconfig={plane.kubeconfig}"
    ours = await median_seconds(
        *fleet.options.program, "status", "-A", kubeconfig, status=1, runs=fleet.options.runs
    )
    tell(f"status -A, of {fleet.size - stalled} and {stalled} stalled", f"{ours:.1f} s")
    kubectl = (plane.bin / "kubectl", kubeconfig, f"--cache-dir={plane.folder}")
    theirs = await median_seconds(*kubectl, "get", "clusters,pods", "-A", "-ojson", status=0, runs=1)
    tell("  kubectl get clusters,pods -A -o json", f"{theirs:.1f} s")
    await fleet.remove(stalled)


async def healthy(options: Options) -> None:
    async with empty_fleet(options) as fleet:
        ours = await _measure_growth(fleet)
        plain = _median([await _start_plain_kopf(fleet) for _ in range(fleet.options.runs)])
        tell("  plain Kopf sees every object", f"{plain}, of which ours is {ours.peak / plain.peak:.0%}")
        await _measure_status(fleet)

        await fleet.add_unrelated_pods(unrelated := 10 * options.clusters)
        await _measure_start(fleet, f", among {unrelated} other pods")
        async with controller(fleet) as resting:
            await resting.await_totals({"cluster_instances": 3 * fleet.size}, 2)
            await options.wait(20)
            await resting.measure_at_rest(f"{fleet.size} healthy", options.rest)
