"""A few Clusters among many Nodes or old Backups, and an outage in a fleet behind a slow API server."""

import asyncio
import json
from collections import Counter
from datetime import UTC, datetime

from bench import troubles
from bench.controller import controller
from bench.fleet import HEALTHY, STALLED, Fleet, empty_fleet
from bench.front import Front, front_of
from bench.measure import Options, busy_with, run_to_its_end, tell

_DELAY = 0.3  # seconds
_BLOCKED_FOR = 120


async def _measure(fleet: Fleet, front: Front, title: str, command: str, kind: str, expected: str) -> None:
    """`expected` is in the JSON of every Cluster, if the command did the work that is to be measured."""
    busy_with("measuring")
    front.lists.clear()
    words = (*fleet.options.program, command, "-A", "-ojson", f"--kubeconfig={fleet.kubeconfig}")
    ended = await asyncio.to_thread(run_to_its_end, *words)  # this loop answers meanwhile
    clusters = json.loads(ended.output)["clusters"]
    others = Counter(each["message"] for each in clusters if expected not in json.dumps(each))
    assert (len(clusters), others) == (fleet.size, {}), others.most_common(3)
    tell(f"{command} -A, {title}", f"peak {ended.peak:.0f} MiB; lists of {kind}: {front.lists[kind.lower()]}")


async def nodes(options: Options) -> None:
    count = options.share(6 / 2000)
    async with empty_fleet(options) as fleet, front_of(fleet) as front:
        fleet.in_full, front.nodes = True, options.nodes
        await fleet.add(count, HEALTHY, stall_after="1s", edit=troubles.stranded_standby_on_a_cordoned_node)
        busy_with("measuring")
        async with controller(fleet) as ours:
            await ours.await_totals({'reason="Blocked"': count}, 2)
            await options.wait(_BLOCKED_FOR)
            assert front.lists["nodes"]
            tell(
                f"the controller, {count} repairs blocked among {front.nodes} Nodes",
                f"peak {ours.peak:.0f} MiB; lists of Nodes: {front.lists['nodes']} in {ours.age:.0f} s",
            )
    async with empty_fleet(options) as fleet, front_of(fleet) as front:
        fleet.in_full, front.nodes = True, options.nodes
        await fleet.add(count, HEALTHY, edit=troubles.standby_on_a_cordoned_node)
        title = f"{count} healthy among {front.nodes} Nodes"
        await _measure(fleet, front, title, "preflight", "Nodes", "No schedulable node suits")


async def backups(options: Options) -> None:
    async with empty_fleet(options) as fleet, front_of(fleet) as front:
        fleet.namespace, front.backups = "shared", 3 * options.nodes
        await fleet.add(options.share(100 / 2000), STALLED)
        title = f"{fleet.size} stalled among {front.backups} Backups"
        await _measure(fleet, front, title, "explain", "Backups", "ConfigurationSplit")
    async with empty_fleet(options) as fleet, front_of(fleet) as front:
        fleet.namespace, front.backups = "shared", 3 * options.nodes
        await fleet.add(options.share(30 / 2000), HEALTHY, edit=troubles.awaited_switchover)
        title = f"{fleet.size} waiting among {front.backups} Backups"
        await _measure(fleet, front, title, "status", "Backups", "SupervisedSwitchover")


async def outage(options: Options) -> None:
    stalled = options.share(200 / 2000)
    async with empty_fleet(options) as fleet, front_of(fleet) as front:
        front.delay = _DELAY * options.pace
        await fleet.add(stalled, STALLED)
        await fleet.add(2 * stalled - 1, HEALTHY)
        fleet.namespace = "zoo"  # which is listed last
        await fleet.add(1, HEALTHY, stall_after="1s", edit=troubles.stranded_primary)
        busy_with("measuring")
        since = datetime.now(UTC)
        async with controller(fleet) as ours:
            await ours.await_totals({'state="Stalled"': stalled + 1, 'impact="Down"': 1}, 2)
            reported = [*dict.fromkeys(entry.name for entry in await ours.await_reports(since, stalled + 1))]
        tell(
            f"{fleet.size} Clusters, {front.delay:g} s a request: the one that is Down",
            f"reported as number {reported.index(f'db{fleet.size - 1}') + 1} of {len(reported)}",
        )
