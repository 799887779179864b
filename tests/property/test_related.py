"""What lies around a Cluster: an API server that keeps refusing, its Namespace, and a second operator."""

import json

import pytest

from cnpg_unstick.execution.events import repair_events
from cnpg_unstick.kube.api import NO_ANSWER
from cnpg_unstick.model.record import Stage
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.ending import settle
from tests.property.mishaps import refuse
from tests.property.scenario import Scenario, Setup


@pytest.mark.parametrize("status", [500, 504, NO_ANSWER])
@pytest.mark.parametrize("pod", ["pg-2", "pg-1"], ids=["the first step", "the last step"])
def test_a_dry_run_that_keeps_failing_is_reported_and_holds_no_place(monkeypatch, pod, status):
    scenario = Scenario(Setup())
    refuse(monkeypatch, scenario, status, f"{pod}/eviction")
    scenario.look()
    verdict = [scenario.look(after=40) for _ in range(6)][-1].decision.verdict
    assert (verdict.repairing, scenario.server.stage) == ("Blocked", "waiting" if pod == "pg-1" else None)
    assert verdict.repair_message.startswith("step-accepted: ")
    assert verdict.repair_message.endswith("the cause")

    monkeypatch.undo()
    assert settle(scenario).record.stage is Stage.SUCCEEDED


@pytest.mark.parametrize(("status", "cause"), [(403, "the cause"), (500, "it was not confirmed")])
def test_a_step_that_passes_its_dry_run_and_never_takes_effect_fails_the_repair(monkeypatch, status, cause):
    scenario = Scenario(Setup())
    scenario.note_disturbance()
    attempts = refuse(monkeypatch, scenario, status, "/eviction", dry_runs_too=False)
    outcome = [scenario.look(after=21) for _ in range(30)][-1]
    assert (len(attempts), scenario.deeds, outcome.record.holder) == (20, [], None)
    [event] = repair_events(outcome.decision.verdict, outcome.record)
    assert (event.reason, f"never took effect: {cause}." in event.message) == ("Failed", True)


def test_a_step_that_takes_effect_wipes_out_the_attempts_before_it(monkeypatch):
    scenario = Scenario(Setup())
    for pod in ("pg-2", "pg-1"):
        with monkeypatch.context() as patch:
            attempts = refuse(patch, scenario, 403, f"{pod}/eviction", dry_runs_too=False)
            for _ in range(30):
                if len(attempts) < 19:
                    scenario.look(after=21)
            assert len(attempts) == 19
        scenario.look(after=1)
    assert settle(scenario).record.stage is Stage.SUCCEEDED


def test_a_namespaces_old_retry_does_not_count_as_new_when_the_clusters_own_is_removed(monkeypatch):
    def get(path, query):
        is_its_own = path.endswith(f"/namespaces/{scenario.cluster.namespace}")
        return {"metadata": {"annotations": inherited}} if is_its_own else serve(path, query)

    scenario, inherited = Scenario(Setup()), {"cnpg-unstick.io/retry": "last year"}
    serve = scenario.server.get
    monkeypatch.setattr(scenario.server, "get", get)
    scenario.annotate("retry", "1")
    scenario.look()
    scenario.look(after=10)
    Disturbance(disturbances.new_pods_are_refused)(scenario)
    scenario.watch_for(800)
    scenario.annotate("retry", None)
    assert scenario.look().record.stage is Stage.FAILED
    inherited["cnpg-unstick.io/retry"] = "today"
    assert scenario.look().record.stage is Stage.CLOSED


def test_a_terminal_looks_for_the_fleets_pause_beside_the_operator_that_is_in_charge(monkeypatch):
    def get(path, query):
        answer = serve(path, query)
        if path.endswith("/namespaces/cnpg-system"):
            return {"metadata": {"name": "cnpg-system", "annotations": {"cnpg-unstick.io/pause": "true"}}}
        if path.endswith("/a-team/deployments"):
            return {"items": [of_a_team(*answer["items"])]}
        if path.endswith("/v1/deployments"):
            return {"items": [of_a_team(*answer["items"]), *answer["items"]]}
        return answer

    def of_a_team(deployment):
        other = json.loads(json.dumps(deployment))
        other["metadata"]["namespace"] = "a-team"
        [container] = other["spec"]["template"]["spec"]["containers"]
        container["env"].append({"name": "WATCH_NAMESPACE", "value": "a-team"})
        return other

    scenario = Scenario(Setup(repair="none"))
    serve = scenario.server.get
    monkeypatch.setattr(scenario.server, "get", get)
    scenario.look("terminal")
    assert "pauses the whole fleet" in scenario.look("terminal", after=10).decision.verdict.repair_message
    assert scenario.deeds == []
