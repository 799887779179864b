"""When the controller looks again at a repair that the API server has turned away."""

import asyncio

import pytest

from cnpg_unstick.controller.metrics import Metrics
from cnpg_unstick.controller.reconcile import Reconciler
from cnpg_unstick.controller.report import Reporter
from cnpg_unstick.kube.api import ApiError
from tests.property.mishaps import Refusal
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup


@pytest.mark.parametrize("refused", [Request.READ_RECORD, Request.DRY_RUN, Request.STEP])
def test_after_a_429_a_repair_waits_as_long_as_asked_and_then_not_in_line(monkeypatch, refused):
    def make_a_pass(after):
        scenario.wait(after)
        process.begin_pass()
        looks.clear()
        asyncio.run(reconciler._pass(f"{scenario.cluster.namespace}/pg"))

    scenario, looks = Scenario(Setup()), []
    process = scenario.process()
    reporter = Reporter(effects=process.repairer.effects, writes_events=False, writes_conditions=False)
    reconciler = Reconciler(process.repairer, reporter, Metrics(), lambda: True, "unstick")
    monkeypatch.setattr(reconciler.queue, "add", lambda _, delay, urgent=False: looks.append((delay, urgent)))
    make_a_pass(after=0)
    make_a_pass(after=10)
    process.ambush = refused, Refusal(ApiError(429, "too many requests", retry_after=30))
    make_a_pass(after=19)
    [(delay, urgent)] = looks
    assert (30 <= delay <= 35, urgent, scenario.deeds) == (True, True, ["remove pg-2"])
