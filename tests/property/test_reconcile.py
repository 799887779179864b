"""The controller's pass, when the API server turns it away and when the settings change."""

import asyncio
import json
from dataclasses import replace
from unittest.mock import Mock

import pytest

from cnpg_unstick.controller import reconcile
from cnpg_unstick.controller.metrics import Metrics
from cnpg_unstick.controller.reconcile import Reconciler
from cnpg_unstick.controller.report import Reporter
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.sources.summary import REPAIRING, summarize_cluster
from tests.property.mishaps import Refusal, delete_namespace, refuse
from tests.property.process import Request
from tests.property.scenario import Scenario, Setup


class Controller:
    def __init__(self, scenario, **reach):
        self._scenario, self._key = scenario, f"{scenario.cluster.namespace}/pg"
        self.process, self.requeues = scenario.process(), []
        repairer = self.process.repairer
        repairer.reader.reach = replace(repairer.reader.reach, **reach)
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

    def watch(self):
        self._reconciler.cache.see_cluster(self._key, summarize_cluster(self._scenario.server.view.cluster()))

    @property
    def state(self):
        return self._reconciler.state_of(self._key)

    @property
    def repairing(self):
        return self._reconciler._memories[self._key].reported.conditions[REPAIRING]


@pytest.mark.parametrize("refused", [Request.READ_RECORD, Request.DRY_RUN, Request.STEP])
def test_after_a_429_a_repair_waits_as_long_as_asked_and_then_not_in_line(refused):
    scenario = Scenario(Setup())
    controller = Controller(scenario).look(0, 10)
    controller.process.ambush = refused, Refusal(ApiError(429, "too many requests", retry_after=30))
    [(delay, urgent)] = controller.look(19).requeues
    assert (30 <= delay <= 35, urgent, scenario.deeds) == (True, True, ["remove pg-2"])


def test_a_successor_tells_the_end_of_a_repair_whose_beginning_was_never_told():
    scenario = Scenario(Setup.of("image reverted", "replicas"))
    scenario.look()
    scenario.look(after=11)
    scenario.wait(120)
    assert (scenario.deeds, scenario.server.stage, scenario.cluster.healthy) == (
        ["remove pg-3"],
        "active",
        True,
    )
    assert Controller(scenario).look(0).repairing.reason == "Succeeded"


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


class PrimaryLog:
    def __init__(self, process, *messages):
        self.reads, self._process, self._lines = 0, process, []
        process.tail = self.tail
        self.reload(*messages)

    def reload(self, *messages):
        stamp = {"ts": self._process.now().isoformat(), "logger": "postgres", "logging_pod": "pg-1"}
        for message in ("received SIGHUP, reloading configuration files", *messages):
            record = {"message": message, "error_severity": "LOG", "backend_type": "postmaster"}
            self._lines.append(json.dumps({**stamp, "msg": "record", "record": record}))

    async def tail(self, *_, previous=False):
        self.reads += 1
        return "\n".join(self._lines)


def after_a_change_of_settings(*logged, instance_logs=True):
    scenario = Scenario(Setup(versions=("1.27.0", "1.27.0"), repair="none"))
    scenario.wait(60)
    controller = Controller(scenario, instance_logs=instance_logs)
    controller.watch()
    scenario.cluster.edit_spec({"postgresql": {"parameters": {"work_mem": "8MB"}}})
    log = PrimaryLog(controller.process, *logged)
    controller.watch()
    return controller, log


def test_the_primarys_log_is_read_once_after_a_change_of_settings_and_not_too_soon():
    controller, log = after_a_change_of_settings()
    assert 10 <= max(delay for delay, _ in controller.requeues) < 11
    assert (bool(controller.look(5).requeues), log.reads) == (True, 0)
    assert (controller.look(6, 60, 60).state, log.reads) == ("Healthy", 1)


def test_a_rejected_setting_stays_a_stall_until_a_reload_succeeds():
    controller, log = after_a_change_of_settings('invalid value for parameter "work_mem": "lots"')
    assert controller.look(11, 60).state == "Stalled"
    log.reload()
    assert controller.look(60).state == "Healthy"


def test_without_the_right_no_log_of_an_instance_is_tried():
    controller, log = after_a_change_of_settings('invalid value for parameter "x": "y"', instance_logs=False)
    assert (controller.look(11, 60).state, log.reads) == ("Healthy", 0)
