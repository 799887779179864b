"""What lies around a Cluster: a dry run that keeps failing, and a second operator."""

import json

import pytest

from cnpg_unstick.kube.api import NO_ANSWER, ApiError
from cnpg_unstick.model.record import Stage
from tests.property.ending import settle
from tests.property.scenario import Scenario, Setup


@pytest.mark.parametrize("status", [500, 504, NO_ANSWER])
@pytest.mark.parametrize("pod", ["pg-2", "pg-1"], ids=["the first step", "the last step"])
def test_a_dry_run_that_keeps_failing_is_reported_and_holds_no_place(monkeypatch, pod, status):
    def send(method, path, body, *, dry_run):
        if path.endswith(f"{pod}/eviction"):
            raise ApiError(status, "the cause")
        return serve(method, path, body, dry_run=dry_run)

    scenario = Scenario(Setup())
    serve = scenario.server.send
    monkeypatch.setattr(scenario.server, "send", send)
    scenario.look()
    verdict = [scenario.look(after=40) for _ in range(6)][-1].decision.verdict
    assert (verdict.repairing, scenario.server.stage) == ("Blocked", "waiting" if pod == "pg-1" else None)
    assert verdict.repair_message.startswith("step-accepted: ")
    assert verdict.repair_message.endswith("the cause")

    monkeypatch.undo()
    assert settle(scenario).record.stage is Stage.SUCCEEDED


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
