"""The model, played against a real API server, behaves as CloudNativePG does."""

import time

import pytest

from cnpg_unstick.sandbox.control_plane import SIMULATOR, ApiError
from cnpg_unstick.sandbox.model import EndpointFault, Shape

HEALTHY = "Cluster in healthy state"


class ByHand:
    """What someone with kubectl can see of the Cluster `pg`, and do to it."""

    def __init__(self, api, namespace):
        self.api = api
        self.path = f"/apis/postgresql.cnpg.io/v1/namespaces/{namespace}/clusters/pg"
        self.pods = f"/api/v1/namespaces/{namespace}/pods"

    def status(self):
        return self.api.get(self.path)["status"]

    def report(self, pod, timeout=30):
        return self.api.request("GET", f"{self.pods}/https:{pod}:8000/proxy/pg/status", timeout=timeout)

    def evict(self, pod, query=""):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        return self.api.post(f"{self.pods}/{pod}/eviction{query}", eviction)

    def may_evict(self, pod):
        try:
            return self.evict(pod, "?dryRun=All")
        except ApiError:
            return False

    def patch_status(self, **fields):
        self.api.patch(f"{self.path}/status", {"status": fields})


@pytest.fixture
def by_hand(sandbox, namespace):
    return ByHand(sandbox.api, namespace)


@pytest.fixture
def stalled(sandbox, namespace):
    return sandbox.create_cluster(namespace, upgraded_from="1.26.1")


def test_an_upgrade_stalls_and_a_repair_by_hand_finishes_it(sandbox, namespace, by_hand):
    cluster = sandbox.create_cluster(namespace)
    assert by_hand.status()["phase"] == HEALTHY
    sandbox.upgrade_operator("1.27.1")
    sandbox.wait_until(lambda: cluster.stalled)

    assert by_hand.status()["phase"] == "Waiting for the instances to become active"
    reports = [by_hand.report(pod) for pod in cluster.instances]
    assert [each["instanceManagerVersion"] for each in reports] == ["1.27.0", "1.27.0", "1.27.1"]
    assert len({each["loadedConfigurationHash"] for each in reports}) == 2

    foreign = {"type": "example.com/Seen", "status": "True", "reason": "Seen", "message": ""}
    foreign["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    by_hand.patch_status(conditions=[*by_hand.status()["conditions"], foreign])
    sandbox.api.patch(by_hand.path, {"metadata": {"annotations": {"example.com/note": "kept"}}})

    sandbox.wait_until(lambda: by_hand.may_evict("pg-2"))
    by_hand.evict("pg-2")
    sandbox.wait_until(lambda: cluster.stalled)
    by_hand.patch_status(targetPrimary="pg-2", phase="Switchover in progress")
    sandbox.wait_until(lambda: cluster.stalled and by_hand.may_evict("pg-1"))
    by_hand.evict("pg-1")
    sandbox.wait_until(lambda: cluster.healthy)

    status = by_hand.status()
    assert (status["phase"], status["currentPrimary"], status["readyInstances"]) == (HEALTHY, "pg-2", 3)
    assert foreign in status["conditions"]
    assert sandbox.api.get(by_hand.path)["metadata"]["annotations"] == {"example.com/note": "kept"}
    history = cluster.history
    assert [(each.pod, each.by) for each in history.removals] == [
        ("pg-3", "operator"),
        ("pg-2", "client"),
        ("pg-1", "client"),
    ]
    assert [each.target for each in history.switchovers_by("client")] == ["pg-2"]
    assert (len(history.write_pauses), history.lost_bytes) == (1, 0)


def test_the_real_budget_refuses_to_evict_the_primary(stalled, by_hand):
    with pytest.raises(ApiError) as refusal:
        by_hand.evict("pg-1")
    assert refusal.value.status == 429


def test_at_rest_it_only_renews_the_lease_of_the_operator(sandbox, stalled):
    def renewals():
        return [each for each in sandbox.plane.writes(SIMULATOR) if each.time.timestamp() > since]

    since = time.time()
    sandbox.wait_until(lambda: len(renewals()) >= 2)
    assert {(each.resource, each.name) for each in renewals()} == {("leases", "db9c8771.cnpg.io")}


def test_a_faulty_endpoint_shows_through_the_proxy(stalled, by_hand):
    faults = stalled.instances["pg-2"].faults
    faults.endpoint = EndpointFault.ERROR
    with pytest.raises(ApiError, match="500"):
        by_hand.report("pg-2")
    faults.endpoint = EndpointFault.NONSENSE
    assert "<html>" in by_hand.report("pg-2")
    faults.endpoint = EndpointFault.HANG
    with pytest.raises(TimeoutError):
        by_hand.report("pg-2", timeout=0.3)


def test_exec_reads_the_file_that_a_spec_edit_has_changed(sandbox, namespace, stalled, by_hand):
    sandbox.api.patch(by_hand.path, {"spec": {"postgresql": {"parameters": {"work_mem": "8MB"}}}})
    sandbox.wait_until(lambda: stalled.stalled)
    command = ["cat", "/var/lib/postgresql/data/pgdata/custom.conf"]
    result = sandbox.plane.kubectl("exec", "-n", namespace, "pg-3", "-c", "postgres", "--", *command)
    assert "work_mem = '8MB'" in result.stdout
    assert by_hand.report("pg-3")["loadedConfigurationHash"] in result.stdout


def test_a_pod_that_admission_refuses_stays_missing_until_it_is_let_in(sandbox, namespace, by_hand):
    cluster = sandbox.create_cluster(namespace, shape=Shape(instances=2))
    account = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    sandbox.api.delete(f"{account}/pg")
    by_hand.evict("pg-2")
    sandbox.wait_until(lambda: by_hand.status().get("danglingPVC") == ["pg-2"] and cluster.at_rest)
    assert sandbox.api.find(f"{by_hand.pods}/pg-2") is None
    sandbox.api.post(account, {"metadata": {"name": "pg"}})
    sandbox.wait_until(lambda: cluster.healthy)


def test_it_carries_on_after_the_api_server_restarts(sandbox, stalled, by_hand):
    by_hand.evict("pg-2")
    sandbox.plane.stop_api_server()
    sandbox.plane.start_api_server()
    sandbox.wait_until(lambda: stalled.stalled and by_hand.status()["readyInstances"] == 3)
    assert by_hand.report("pg-2")["instanceManagerVersion"] == "1.27.0"
    assert [each.pod for each in stalled.history.removals] == ["pg-2"]
