"""Reads that go by an earlier one come after it."""

from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.sandbox.model import Shape
from tests.property import disturbances
from tests.property.disturbances import Disturbance
from tests.property.scenario import WITH_BARMAN, Scenario, Setup


def requests_of_a_reconcile(scenario, *, after):
    server, seen = scenario.server, []
    get, send = server.get, server.send

    def getting(path, query):
        seen.append(path.rpartition("/")[2])
        return get(path, query)

    def sending(method, path, body, *, dry_run):
        seen.append(f"{'dry run' if dry_run else 'write'} {path.rpartition('/')[2]}")
        return send(method, path, body, dry_run=dry_run)

    server.get, server.send = getting, sending
    scenario.look(after=after)
    return seen


def test_the_pod_to_come_is_tried_only_once_the_operator_has_been_read_afresh():
    scenario = Scenario(Setup())
    scenario.look()
    requests = requests_of_a_reconcile(scenario, after=10)
    assert requests[: requests.index("dry run pods")].count("deployments") == 2


def test_a_new_repair_replaces_a_claim_in_flight_only_after_a_second_reading():
    scenario = Scenario(Setup())
    scenario.look()
    scenario.look(after=10)
    Disturbance(disturbances.operator_is_upgraded)(scenario)
    scenario.look(after=5)
    scenario.look(after=15)
    requests = requests_of_a_reconcile(scenario, after=15)
    assert requests[requests.index("dry run eviction") :][1:3] == ["pods", "pg"]


def test_the_operators_log_is_read_only_in_place_of_an_object_store_that_may_not_be():
    def forbidding(path, query):
        if "/objectstores/" in path:
            raise ApiError(403, "forbidden")
        return allowing(path, query)

    scenario = Scenario(Setup(Shape(spec_patch=WITH_BARMAN)))
    allowing = scenario.server.get
    assert "the operator's log" not in scenario.look().snapshot.gaps
    scenario.server.get = forbidding
    assert "the operator's log" in scenario.look().snapshot.gaps  # this server has none to give
