"""The controller's pass, when the API server turns it away."""

import asyncio
from unittest.mock import Mock

import pytest

from cnpg_unstick.controller import reconcile
from cnpg_unstick.controller.metrics import Metrics
from cnpg_unstick.controller.reconcile import Reconciler
from cnpg_unstick.controller.report import Reporter
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.sources.summary import REPAIRING
from tests.property.mishaps import Refusal, delete_namespace, refuse
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup


class Controller:
    def __init__(self, scenario):
        self._scenario, self._key = scenario, f"{scenario.cluster.namespace}/pg"
        self.process, self.requeues = scenario.process(), []
        repairer = self.process.repairer
        reporter = Reporter(effects=repairer.effects, writes_events=False, writes_conditions=False)
        self._reconciler = Reconciler(repairer, reporter, Metrics(), lambda: True, "unstick")
        self._reconciler.queue.add = lambda _, delay, urgent=False: self.requeues.append((delay, urgent))

    def look(self, *waits):
        for seconds in waits:
            self._scenario.wait(seconds)
            self.process.begin_pass()
            self.requeues.clear()
            asyncio.run(self._reconciler._pass(self._key))
        return self

    @property
    def repairing(self):
        return self._reconciler._memories[self._key].told.conditions[REPAIRING]


@pytest.mark.parametrize("refused", [Request.READ_RECORD, Request.DRY_RUN, Request.STEP])
def test_after_a_429_a_repair_waits_as_long_as_asked_and_then_not_in_line(refused):
    scenario = Scenario(Setup())
    controller = Controller(scenario).look(0, 10)
    controller.process.ambush = refused, Refusal(ApiError(429, "too many requests", retry_after=30))
    [(delay, urgent)] = controller.look(19).requeues
    assert (30 <= delay <= 35, urgent, scenario.deeds) == (True, True, ["remove pg-2"])


def test_a_record_that_cannot_be_written_blocks_the_repair_and_says_so(monkeypatch):
    scenario = Scenario(Setup())
    refuse(monkeypatch, scenario, 403, "/leases")
    repairing = Controller(scenario).look(0, 10).repairing
    assert (repairing.reason, scenario.deeds) == ("Blocked", [])
    assert repairing.message.endswith("cannot be written: the cause")


@pytest.mark.parametrize("plugin_edits", [False, True], ids=["proven", "likely"])
def test_a_controller_that_may_not_write_records_tells_what_a_terminal_has_left(monkeypatch, plugin_edits):
    scenario = Scenario(Setup(repair="none", plugin_edits=plugin_edits))
    scenario.look("terminal", after=310)
    scenario.look("terminal", after=10)
    refuse(monkeypatch, scenario, 403, "/leases/cnpg-unstick-pg")
    controller = Controller(scenario).look(70, 6)
    assert (controller.repairing.reason, scenario.deeds) == ("NotOptedIn", ["remove pg-2"])
    assert min(controller.look(6).requeues)[0] > 30


@pytest.mark.parametrize("cluster_is_gone", [False, True])
def test_a_namespace_that_is_deleted_in_mid_repair_is_reported_once(monkeypatch, cluster_is_gone):
    scenario = Scenario(Setup())
    controller = Controller(scenario).look(0, 10)
    delete_namespace(monkeypatch, scenario, cluster_is_gone=cluster_is_gone)
    monkeypatch.setattr(reconcile, "log", log := Mock())
    controller.look(19, 19)
    [warning] = log.warning.call_args_list
    assert (warning.args, "Namespace" in warning.kwargs["cause"]) == (("repair abandoned",), True)
    assert scenario.deeds == ["remove pg-2"]
