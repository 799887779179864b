"""This checkout beside another, such as the last release: in turn on one fleet, so that both meet the same machine."""

import asyncio
import statistics
from collections.abc import Awaitable, Callable
from dataclasses import replace

from bench.fleet import HEALTHY, Fleet, empty_fleet
from bench.healthy import start_ours
from bench.measure import Options, busy_with, tell
from bench.preflight import run_preflight

Figures = dict[str, float]


async def _start(fleet: Fleet) -> Figures:
    start = await start_ours(fleet)
    return {"start to a verdict for each, s": start.seconds, "  peak memory, MiB": start.peak}


async def _preflight(fleet: Fleet) -> Figures:
    run = await asyncio.to_thread(run_preflight, fleet)  # this loop answers for the pods meanwhile
    return {"preflight -A, s": run.seconds, "  its CPU, s": run.cpu}


async def _compare(
    fleet: Fleet, options: Options, measure: Callable[[Fleet], Awaitable[Figures]], runs: int
) -> None:
    ours, theirs = [], []
    for _ in range(runs):
        for figures, program in (ours, options.program), (theirs, options.baseline or options.program):
            fleet.options = replace(options, program=program)
            figures.append(await measure(fleet))
    for what in ours[0]:
        own, other = (statistics.median(run[what] for run in each) for each in (ours, theirs))
        tell(what, f"{own:.1f}; the baseline {other:.1f}; {own / other:.2f}x")


async def beside(options: Options) -> None:
    async with empty_fleet(options) as fleet:
        fleet.in_full = True
        await fleet.add_node()
        await fleet.add(options.clusters, HEALTHY)
        busy_with("timing")
        await _compare(fleet, options, _start, options.runs)
        await _compare(fleet, options, _preflight, 1)
