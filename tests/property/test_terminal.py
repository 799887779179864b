"""`repair`'s own loop, around the real executor and the model."""

import asyncio
import signal
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from cnpg_unstick.cli import follow, repair, retry
from cnpg_unstick.cli.exits import CannotTellError, Exit
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.sandbox.model import Shape
from cnpg_unstick.sources.record import read_record
from tests.property.mishaps import Refusal, delete_namespace
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup


class Terminal:
    """Its next pass would take the switchover."""

    def __init__(self, opt_in="none"):
        self.scenario, self.said = Scenario(Setup(repair=opt_in)), []
        self.scenario.look("terminal")
        self._shown = self.scenario.look("terminal", after=10).snapshot
        self.scenario.wait(19)

    def follow(self, request, mishap):
        async def run():
            self._task = asyncio.current_task()
            return await follow.follow(process.repairer, self._shown, screen)

        screen = SimpleNamespace(say=lambda words, label="": self.said.append(PLAIN_SHELL.text(words)))
        process = self.scenario.process("terminal")
        process.ambush = request, mishap
        process.begin_pass()
        return asyncio.run(run())

    async def ctrl_c(self, call=None):
        self._task.cancel()
        await asyncio.sleep(0.01)
        return call and call.serve()


@pytest.mark.parametrize(
    "during", [Request.READ_RECORD, Request.DRY_RUN, Request.WRITE_RECORD, Request.REREAD_CLUSTER]
)
def test_after_ctrl_c_no_step_begins_and_no_claim_is_left(during):
    terminal = Terminal()
    assert terminal.follow(during, terminal.ctrl_c) is Exit.STALLED
    record = read_record(terminal.scenario.server.lease)
    assert terminal.scenario.deeds == ["remove pg-2"]
    assert ([str(each.step) for each in record.steps], record.holder) == (["evict pg-2"], None)
    assert terminal.said[-1].startswith("Interrupted.")


def test_ctrl_c_on_a_cluster_that_is_opted_in_says_how_to_stop_the_controller_too():
    terminal = Terminal(opt_in="switchover")
    terminal.follow(Request.READ_RECORD, terminal.ctrl_c)
    assert "cnpg-unstick.io/pause=true" in terminal.said[-1]


@pytest.mark.parametrize("refused", [Request.READ_RECORD, Request.DRY_RUN, Request.STEP])
def test_it_waits_as_long_as_a_429_asks_but_not_past_ctrl_c(monkeypatch, refused):
    async def wait_for(awaitable, seconds):
        waits.append(seconds)
        await terminal.ctrl_c()
        await awaitable

    terminal, waits = Terminal(), []
    monkeypatch.setattr(follow, "asyncio", SimpleNamespace(**vars(asyncio) | {"wait_for": wait_for}))
    monkeypatch.setattr(follow, "repair_events", lambda *_: ())
    terminal.follow(refused, Refusal(ApiError(429, "too many requests", retry_after=30)))
    assert (waits, terminal.scenario.deeds) == ([30], ["remove pg-2"])


def test_sigterm_stops_it_as_ctrl_c_does():
    async def terminate(call):
        assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL  # which would end the test run
        signal.raise_signal(signal.SIGTERM)
        await asyncio.sleep(0.01)
        return call.serve()

    terminal = Terminal()
    terminal.follow(Request.WRITE_RECORD, terminate)
    assert (terminal.scenario.deeds, terminal.said[-1][:12]) == (["remove pg-2"], "Interrupted.")


def test_a_repair_whose_end_cannot_be_read_does_not_exit_as_a_success(monkeypatch):
    def silence(name):
        scenario.wait(5)
        raise ApiError(503, "error trying to reach service")

    terminal = Terminal()
    scenario = terminal.scenario
    monkeypatch.setattr(follow, "repair_events", lambda *_: ())
    for _ in range(8):
        scenario.look("terminal", after=20)
    assert scenario.server.stage == "succeeded"  # or it would be followed for ever, as no time passes
    assert terminal.follow(None, None) is Exit.FINE
    monkeypatch.setattr(scenario.server, "pg_status", silence)
    reader = scenario.process("terminal").repairer.reader
    reader.timings = replace(reader.timings, step_poll_seconds=0)
    assert terminal.follow(None, None) is Exit.CANNOT_TELL


def test_a_yes_covers_no_pod_that_the_plan_did_not_show():
    scenario = Scenario(Setup(Shape(instances=4), repair="none"))
    shown = (Step(Action.EVICT, "pg-2"),)
    scenario.process("terminal").repairer.actor = repair._bound_to(
        shown,
        None,
        repair.Request.parse(yes=True, dry_run=False, no_switchover=False, method=None, waive=(), allow=()),
    )
    verdict = [scenario.look("terminal", after=20) for _ in range(6)][-1].decision.verdict
    assert scenario.deeds == ["remove pg-2"]
    assert "had no step for pg-3. Run this again." in verdict.repair_message


@pytest.mark.parametrize("cluster_is_gone", [False, True])
def test_a_namespace_that_is_deleted_in_mid_repair_ends_it_with_a_word(monkeypatch, cluster_is_gone):
    terminal = Terminal()
    delete_namespace(monkeypatch, terminal.scenario, cluster_is_gone=cluster_is_gone)
    assert terminal.follow(None, None) is Exit.STALLED
    assert "Namespace" in terminal.said[-1]
    assert terminal.scenario.deeds == ["remove pg-2"]


@pytest.mark.parametrize(("note", "stage"), [("{", "closed"), ('{"version": 2}', "active")])
def test_retry_replaces_a_corrupt_record_and_leaves_a_later_releases(note, stage):
    scenario = Terminal().scenario
    scenario.server.lease["metadata"]["annotations"] = {"cnpg-unstick.io/record": note}
    process = scenario.process("terminal")
    effects = SimpleNamespace(store_record=AsyncMock(side_effect=scenario.server._store_lease))
    connection = SimpleNamespace(
        api=process, reader=process.repairer.reader, effects=effects, namespace="shop"
    )
    with suppress(CannotTellError):
        asyncio.run(retry._retry(connection, "pg"))
    assert scenario.server.stage == stage
    scenario.look("terminal")
    scenario.look("terminal", after=10)
    assert len(scenario.deeds) == (2 if stage == "closed" else 1)
