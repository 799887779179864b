"""A standby that stops streaming in a healthy fleet: the time until it is reported, and what the polling costs."""

import asyncio
from datetime import UTC, datetime

from bench.controller import Controller, controller
from bench.fleet import HEALTHY, Fleet, empty_fleet
from bench.measure import Options, busy_with, mebibytes, tell

STALL_AFTER = 60  # seconds
_SETTLING = 20


async def _settled(ours: Controller) -> None:
    await ours.await_totals({"cluster_instances": 3 * ours.fleet.size}, 2)
    await asyncio.sleep(_SETTLING)


def _memory(ours: Controller) -> str:
    return f"{mebibytes(ours.process, 'VmRSS'):.0f} MiB, peak {ours.peak:.0f} MiB"


async def _measure_baseline(fleet: Fleet, program: str) -> None:
    async with controller(fleet, (program,)) as theirs:
        await _settled(theirs)
        await theirs.measure_at_rest(f"baseline, {fleet.size} healthy", 60)
        tell("  memory", _memory(theirs))


async def _measure_cut(ours: Controller) -> None:
    """At the worst moment: its primary has only just been asked."""
    busy_with("waiting for the report")
    name = ours.fleet.cut_off_a_standby(await ours.fleet.next_asked())
    since = datetime.now(UTC)
    await ours.await_totals({'reason="StandbyNotStreaming"': 1}, 15)
    await asyncio.sleep(10)
    reports = [e for e in ours.requests_since(since) if e.resource == "clusters/status" and e.is_write]
    assert {entry.name for entry in reports} == {name}
    late = (reports[0].time - since).total_seconds() - STALL_AFTER
    tell("a standby stops streaming, to Stalled=True", f"{late:.0f} s after the end of stall-after")


async def silent(options: Options) -> None:
    async with empty_fleet() as fleet:
        fleet.in_full = True
        await fleet.add_node()
        await fleet.add(options.clusters, HEALTHY, stall_after=f"{STALL_AFTER}s")
        if options.baseline:
            await _measure_baseline(fleet, options.baseline)
        async with controller(fleet) as ours:
            await _settled(ours)
            await ours.measure_at_rest(f"{fleet.size} healthy, with their claims", options.rest)
            await _measure_cut(ours)
            tell("  memory", _memory(ours))
