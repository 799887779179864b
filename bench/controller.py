"""The controller as a real process, seen through its metrics and the API server's audit log."""

import asyncio
import json
import time
from asyncio.subprocess import Process
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp

from bench.fleet import Fleet
from bench.measure import busy_with, cpu_seconds, mebibytes, running, tell
from cnpg_unstick.sandbox.control_plane.plane import ADMIN
from cnpg_unstick.sources.controllers import LEADER_LEASE
from tests.audit import AuditEntry

_SCRAPE_SECONDS = 30
_RATE_SECONDS = 5
_PATIENCE = 900  # seconds


@dataclass(frozen=True)
class Controller:
    fleet: Fleet
    process: Process
    session: aiohttp.ClientSession
    started_at: float

    @property
    def age(self) -> float:
        return time.monotonic() - self.started_at

    @property
    def peak(self) -> float:
        return mebibytes(self.process, "VmHWM")

    async def _get(self, path: str) -> str:
        async with self.session.get(path) as response:
            return await response.text()

    async def await_ready(self) -> None:
        async def is_ready() -> bool:
            return await self._get("/readyz") == "ok\n"

        await _until(is_ready, 0.05)

    async def await_totals(self, expected: dict[str, int], every: float) -> None:
        """Until, for each text, the series that contain it add up to that number."""

        async def reached() -> bool:
            lines = [line for line in (await self._get("/metrics")).splitlines() if line.startswith("cnpg_")]
            return all(
                sum(float(line.rpartition(" ")[2]) for line in lines if text in line) == total
                for text, total in expected.items()
            )

        await _until(reached, every * self.fleet.options.pace)

    async def await_series(self, name: str, count: int) -> None:
        async def reached() -> bool:
            return (await self._get("/metrics")).count(f"{name}{{") == count

        await _until(reached, 2 * self.fleet.options.pace)

    def requests_since(self, moment: datetime) -> list[AuditEntry]:
        return [entry for entry in self.fleet.plane.audit_log(ADMIN) if entry.time >= moment]

    async def await_reports(self, since: datetime, count: int) -> list[AuditEntry]:
        """The writes of a condition, once that many Clusters have had one. The metrics tell of them sooner."""

        def reports() -> list[AuditEntry]:
            return [e for e in self.requests_since(since) if e.resource == "clusters/status" and e.is_write]

        async def are_written() -> bool:
            return len({entry.name for entry in reports()}) >= count

        await _until(are_written, 2 * self.fleet.options.pace)
        return reports()

    async def _cpu_seconds_of_a_scrape(self) -> float:
        before = cpu_seconds(self.process)
        await self._get("/metrics")
        return cpu_seconds(self.process) - before

    @property
    def memory(self) -> str:
        return f"{mebibytes(self.process, 'VmRSS'):.0f} MiB, peak {self.peak:.0f} MiB"

    async def measure_at_rest(self, title: str, seconds: float) -> None:
        busy_with("resting")
        since, began, cpu = datetime.now(UTC), time.monotonic(), cpu_seconds(self.process)
        scraping, memory, served_before = 0.0, [], self.fleet.served_in_front
        while time.monotonic() - began < seconds:
            scraping += await self._cpu_seconds_of_a_scrape()
            await asyncio.sleep(min(_SCRAPE_SECONDS, seconds))
            memory.append(mebibytes(self.process, "VmRSS"))
        took, cpu = time.monotonic() - began, cpu_seconds(self.process) - cpu - scraping
        requests, served = self.requests_since(since), self.fleet.served_in_front - served_before
        others = [entry for entry in requests if entry.name != LEADER_LEASE]
        writes = sum(entry.verb not in ("get", "list", "watch") for entry in others)
        tell(f"{title}, at rest for {took:.0f} s", f"{memory[0]:.1f} to {memory[-1]:.1f} MiB")
        tell("  besides the Lease", f"{writes} writes, {(len(others) + served) / took:.2f} requests/s")
        tell("  with it", f"{(len(requests) + served) / took:.2f} requests/s")
        tell(
            "  of a core",
            f"{cpu / took:.2%}, and {scraping / took:.2%} for a scrape every {_SCRAPE_SECONDS} s",
        )


def busiest_rate(requests: list[AuditEntry]) -> str:
    per_second = Counter(int(entry.time.timestamp()) for entry in requests)
    most = max(sum(per_second[second + ahead] for ahead in range(_RATE_SECONDS)) for second in per_second)
    return f"{most / _RATE_SECONDS:.0f} requests/s in the busiest {_RATE_SECONDS} s"


async def _until(holds: Callable[[], Awaitable[bool]], every: float) -> None:
    async with asyncio.timeout(_PATIENCE):
        while not await holds():  # noqa: ASYNC110
            await asyncio.sleep(every)


@asynccontextmanager
async def controller(fleet: Fleet) -> AsyncIterator[Controller]:
    command = (*fleet.options.program, "run", "--listen=127.0.0.1:0", "--own-namespace=cnpg-system")
    started_at = time.monotonic()
    async with running(fleet.kubeconfig, *command) as process:
        while (entry := json.loads(await process.stderr.readline()))["event"] != "started":
            pass
        draining = asyncio.create_task(process.stderr.read())
        async with aiohttp.ClientSession(f"http://127.0.0.1:{entry['port']}") as session:
            yield Controller(fleet, process, session, started_at)
        draining.cancel()
        await asyncio.gather(draining, return_exceptions=True)
