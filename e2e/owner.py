"""A Cluster with a writing client, and an owner who does what `explain` prints."""

import re
from dataclasses import dataclass
from typing import Self

from e2e.harness.database import Database
from e2e.harness.judge import Impact, Judge
from e2e.harness.kube import Object
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually


@dataclass
class Site:
    database: Database
    judge: Judge
    terminal: Terminal
    lost_in_the_fault: frozenset[int] = frozenset()

    @classmethod
    def of(cls, database: Database) -> Self:
        database.history.take_over()
        return cls(database, Judge(database), Terminal(database, database.kube.kubeconfig))

    def await_stall(self, reason: str, impact: Impact, *, saying: str = "") -> Object:
        def reached() -> Object | None:
            verdict = self.terminal.explain()
            matches = (verdict["state"], verdict["reason"]) == ("Stalled", reason)
            return verdict if matches and saying in words_of(verdict) else None

        verdict = eventually(f"{reason} {saying}", reached, timeout=420, interval=15)
        assert (self.judge.impact(), verdict["impact"]) == (impact, impact)
        return verdict

    def await_failover(self, former: str) -> None:
        """Replication is asynchronous, so that may lose rows."""
        eventually("the failover", lambda: self.database.primary() != former)
        eventually("writes to be taken", lambda: self.judge.impact() != "Down")
        self.lost_in_the_fault = self.judge.writer.lost()

    def confirm(self, verdict: Object, condition: str) -> None:
        """Pastes the line that is left to the owner."""
        line = offered(verdict, condition)
        assert line not in [command["run"] for command in verdict["commands"]]
        assert self.terminal.paste(line).returncode == 0

    def paste_commands(self, verdict: Object) -> None:
        """What needs no confirmation must change nothing while a node may still run."""
        assert {command["effect"] for command in verdict["commands"]} == {"reads"}
        for command in verdict["commands"]:
            assert self.terminal.paste(command["run"]).returncode == 0

    def assert_cured(self) -> None:
        eventually("the Cluster to be healthy", self.database.is_healthy, timeout=420, interval=2)
        assert self.judge.recovers()
        assert self.judge.writer.lost() == self.lost_in_the_fault
        assert (
            eventually("every pod to answer in time", self._heard_verdict, interval=10)["state"] == "Healthy"
        )
        print(
            f"{self.database.shape.name}: cured at row {self.judge.writer.latest()}, "
            f"and the fault had lost {len(self.lost_in_the_fault)}"
        )

    def _heard_verdict(self) -> Object | None:
        """On starved cores a sound pod can miss the deadline of a read."""
        verdict = self.terminal.explain()
        return None if verdict["state"] == "Unknown" and "no answer" in verdict["message"] else verdict

    def volumes(self) -> set[str]:
        return {volume.name for volume in self.database.volumes()}

    def homes(self) -> list[str | None]:
        return [pod.obj["spec"].get("nodeName") for _, pod in sorted(self.database.pods().items())]


def words_of(verdict: Object) -> str:
    return "\n".join([verdict["message"], *verdict["evidence"], verdict["nextStep"] or ""])


def offered(verdict: Object, condition: str) -> str:
    (line,) = re.findall(rf"{re.escape(condition)}.*?: (kubectl .*)", verdict["nextStep"])
    return line
