"""A standby that stops streaming in a healthy fleet: the time until it is reported, and what the polling costs."""

from datetime import UTC, datetime

from bench.controller import Controller, controller
from bench.fleet import HEALTHY, empty_fleet
from bench.measure import Options, busy_with, tell

STALL_AFTER = 60  # seconds
_SETTLING = 20


async def _settled(ours: Controller) -> None:
    await ours.await_totals({"cluster_instances": 3 * ours.fleet.size}, 2)
    await ours.fleet.options.wait(_SETTLING)


async def _measure_cut(ours: Controller, stall_after: int) -> None:
    """At the worst moment: its primary has only just been asked."""
    busy_with("waiting for the report")
    name = ours.fleet.cut_off_a_standby(await ours.fleet.next_asked())
    since = datetime.now(UTC)
    await ours.await_totals({'reason="StandbyNotStreaming",state="Stalled"': 1}, 15)
    reports = await ours.await_reports(since, 1)
    assert {entry.name for entry in reports} == {name}
    late = (reports[0].time - since).total_seconds() - stall_after
    tell("a standby stops streaming, to Stalled=True", f"{late:.0f} s after the end of stall-after")


async def silent(options: Options) -> None:
    stall_after = max(round(STALL_AFTER * options.pace), 1)
    async with empty_fleet(options) as fleet:
        fleet.in_full = True
        await fleet.add_node()
        await fleet.add(options.clusters, HEALTHY, stall_after=f"{stall_after}s")
        async with controller(fleet) as ours:
            await _settled(ours)
            await ours.measure_at_rest(f"{fleet.size} healthy, with their PVCs", options.rest)
            await _measure_cut(ours, stall_after)
            tell("  memory", ours.memory)
