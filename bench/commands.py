"""Whole processes, from start to exit."""

from bench.fleet import RECORDINGS, STALLED, empty_fleet
from bench.measure import UNSTICK, Options, busy_with, median_seconds, tell

RUNS = 11


async def _measure(title: str, *arguments: object, status: int) -> None:
    tell(title, f"{await median_seconds(*UNSTICK, *arguments, status=status, runs=RUNS):.2f} s")


async def commands(_: Options) -> None:
    busy_with("timing")
    await _measure("--help", "--help", status=0)
    await _measure("explain -f", "explain", "-f", RECORDINGS / STALLED, status=1)
    async with empty_fleet() as fleet:
        await fleet.add(1, STALLED)
        busy_with("timing")
        where = ("db0", "-n", "team0", f"--kubeconfig={fleet.plane.kubeconfig}")
        await _measure("explain, live", "explain", *where, status=1)
