"""Whole processes, from start to exit."""

from bench.fleet import RECORDINGS, STALLED, empty_fleet
from bench.measure import Options, busy_with, median_seconds, tell


async def commands(options: Options) -> None:
    async def measure(title: str, *arguments: object, status: int) -> None:
        runs = 5 * options.runs - 4  # they are short, so it takes more of them
        tell(title, f"{await median_seconds(*options.program, *arguments, status=status, runs=runs):.2f} s")

    busy_with("timing")
    await measure("--help", "--help", status=0)
    await measure("explain -f", "explain", "-f", RECORDINGS / STALLED, status=1)
    async with empty_fleet(options) as fleet:
        await fleet.add(1, STALLED)
        busy_with("timing")
        where = ("db0", "-n", "team0", f"--kubeconfig={fleet.kubeconfig}")
        await measure("explain, live", "explain", *where, status=1)
