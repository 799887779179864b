"""How a Cluster really is, learnt by using it. The product is never asked."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import pykube

from e2e.harness.database import Database
from e2e.harness.kube import CommandError, is_ready
from e2e.harness.writer import Writer

Impact = Literal["None", "Degraded", "Down"]
Disruption = Literal["none", "switchover", "restart"]

ANSWERS_WITHIN = 12  # seconds for a write to be acknowledged, or to be replayed
STEADY = 10  # a Cluster at rest for this long is not between two steps of a rollout
GIVE_UP = 420
LONGEST_BACKOFF = 330
HARMLESS_STOP_DELAY = 1799
SUPERVISED_WAIT = "Waiting for user action"
_RESTORED = re.compile(r"restored log file\W+([0-9A-F]{24})")
# An archiver that hangs never fails.
ARCHIVING_FAILS = """
    SELECT last_failed_time > coalesce(last_archived_time, '-infinity') OR EXISTS (
        SELECT FROM pg_ls_archive_statusdir()
        WHERE name LIKE '%.ready' AND greatest(modification, last_archived_time) < now() - interval '1 minute'
    ) FROM pg_stat_archiver"""


class Judge:
    def __init__(self, database: Database, *, quiet: float = 45) -> None:
        """A Cluster in which nothing has moved for `quiet` seconds is taken to stay as it is."""
        self.database, self.quiet = database, quiet
        self.writer = Writer(database, interval=3, cpu="80m").start()

    def impact(self) -> Impact:
        before = self.writer.latest()
        if not _soon(lambda: self.writer.latest() > before):
            return "Down"
        row, wanted = self.writer.latest(), self.database.cluster().obj["spec"]["instances"] - 1
        replayed = f"SELECT pg_is_in_recovery() FROM writes WHERE id = {row}"
        if not _soon(lambda: sum(self._holds(replayed, pod) for pod in self.database.standbys()) >= wanted):
            return "Degraded"
        return "Degraded" if self._holds(ARCHIVING_FAILS, self.database.primary()) else "None"

    def is_whole(self) -> bool:
        """It works, and the operator has carried out the change that `roll` asked for."""
        return self.database.is_healthy() and self.has_rolled() and self.impact() == "None"

    def recovers(self) -> bool:
        """Wait until it is whole, or nothing moves any more. A crash loop gets its next attempt."""
        crashed, deadline = self._crash_loops(), time.monotonic() + LONGEST_BACKOFF
        while crashed & self._crash_loops() and time.monotonic() < deadline:
            time.sleep(2)
        return self.settle(until=self.is_whole)

    def settle(self, until: Callable[[], bool] = lambda: False, *, quiet: float | None = None) -> bool:
        """Wait until nothing moves any more. Returns true, and sooner, if `until` comes to hold."""
        began = moved = time.monotonic()
        last, restored = self.picture(), set()
        while time.monotonic() - began < GIVE_UP:
            time.sleep(2)
            if (picture := self.picture()) != last:
                last, moved = picture, time.monotonic()
            still = time.monotonic() - moved
            if still > STEADY and until():
                return True
            if still > (quiet or self.quiet):
                if not (further := self._restored_files() - restored):
                    break
                restored, moved = restored | further, time.monotonic()
        return False

    def picture(self) -> object:
        """What changes when something moves. A crash loop does not."""
        status = self.database.cluster().obj["status"]
        pods = {
            (
                pod.metadata["uid"],
                is_ready(pod),
                pod.obj["status"]["phase"],
                "deletionTimestamp" in pod.metadata,
            )
            for pod in self.database.pods().values()
        }
        jobs = {(job.metadata["uid"], job.obj["status"].get("ready")) for job in self.database.jobs()}
        return status["currentPrimary"], pods, jobs

    def roll(self) -> Disruption | None:
        """Ask for a harmless rollout, and say what it did to the primary. None if it does not finish."""
        database, primary = self.database, self.database.primary()
        try:
            database.edit(stopDelay=HARMLESS_STOP_DELAY)
        except pykube.exceptions.HTTPError:
            return None
        self.settle(until=lambda: database.phase() == SUPERVISED_WAIT or self.is_whole())
        if database.phase() == SUPERVISED_WAIT and self.impact() == "None":
            database.promote(database.standbys()[0])
            self.recovers()
        return self.disruption_since(primary)

    def disruption_since(self, primary: str) -> Disruption | None:
        if not self.is_whole():
            return None
        return "restart" if self.database.primary() == primary else "switchover"

    def has_rolled(self) -> bool:
        asked = self.database.cluster().obj["spec"]["stopDelay"]
        pods = self.database.pods().values()
        return all(pod.obj["spec"]["terminationGracePeriodSeconds"] == asked for pod in pods)

    def _restored_files(self) -> set[str]:
        """By the pods that are not ready. On busy cores, catching up from the archive takes minutes."""
        files = set()
        for name, pod in self.database.pods().items():
            if not pod.ready:
                with suppress(CommandError):
                    log = self.database.kubectl("logs", name, "-c", "postgres", f"--since={self.quiet:.0f}s")
                    files.update(f"{name} {file}" for file in _RESTORED.findall(log))
        return files

    def _crash_loops(self) -> set[tuple[str, int]]:
        return {
            (pod.metadata["uid"], container["restartCount"])
            for pod in self.database.pods().values()
            for container in pod.obj["status"].get("containerStatuses", [])
            if container["restartCount"] and not container["ready"]
        }

    def _holds(self, query: str, pod: str) -> bool:
        try:
            return self.database.sql(query, on=pod, within=ANSWERS_WITHIN) == ["t"]
        except CommandError:
            return False


def _soon(probe: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + ANSWERS_WITHIN
    while time.monotonic() < deadline:
        if probe():
            return True
        time.sleep(1)
    return probe()
