"""A fleet that stalls: the time until it is reported, the cost at rest, and pods that hang."""

import asyncio
from datetime import UTC, datetime

from bench.controller import Controller, busiest_rate, controller
from bench.fleet import STALLED, Fleet, empty_fleet
from bench.measure import Options, busy_with, cpu_seconds, tell


async def _measure_stall(ours: Controller, count: int, total: int) -> None:
    since, cpu = datetime.now(UTC), cpu_seconds(ours.process)
    await ours.fleet.turn_ready(count)
    await ours.await_totals({'state="Stalled"': total}, 2)
    reports = await ours.await_reports(since, count)
    requests = ours.requests_since(since)
    assert len({entry.name for entry in reports}) == count
    took = (max(entry.time for entry in reports) - since).total_seconds()
    tell(
        f"last pod ready to Stalled=True, {count} at once",
        f"{took:.1f} s; {busiest_rate(requests)}; {cpu_seconds(ours.process) - cpu:.1f} s of CPU; "
        f"peak {ours.peak:.0f} MiB",
    )


async def _measure_hanging(fleet: Fleet) -> None:
    """If pods that hang held others up, requests would fall below their full rate."""
    busy_with("timing")
    fleet.pods_hang, since = True, datetime.now(UTC)
    async with controller(fleet) as ours:
        await ours.await_totals({"cluster_state{": fleet.size}, 1)
        figure = f"{ours.age:.1f} s; {busiest_rate(ours.requests_since(since))}; peak {ours.peak:.0f} MiB"
        tell(f"start to a verdict for each of {fleet.size}, with every pod hanging", figure)


async def stalled(options: Options) -> None:
    at_once = (1, options.share(1 / 4))
    async with empty_fleet(options) as fleet:
        await fleet.add(sum(at_once), STALLED, last_pod_ready=False)
        async with controller(fleet) as ours:
            await ours.await_totals({'state="Progressing"': fleet.size}, 2)
            busy_with("timing")
            total = 0
            for count in at_once:
                total += count
                await _measure_stall(ours, count, total)
            busy_with("waiting for the first routine looks")
            await asyncio.sleep(options.rest / 2)
            await ours.measure_at_rest(f"{fleet.size} stalled", options.rest)
        await _measure_hanging(fleet)
