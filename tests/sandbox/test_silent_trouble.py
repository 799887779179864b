"""Trouble that sends no watch event, and trouble that is the same for every Cluster."""

import time

from cnpg_unstick.sandbox.model import Shape
from tests.manifests.admission import eventually
from tests.sandbox.running import ACCOUNT, await_condition, writes_in

SOON = {"cnpg-unstick.io/stall-after": "3s"}


def reads_of(sandbox, namespace):
    return [(e.resource, e.name) for e in sandbox.plane.audit_log(ACCOUNT) if e.namespace == namespace]


def test_a_quiet_cluster_costs_one_call_a_round_until_its_primary_shows_trouble(
    sandbox, namespace, start_controller
):
    cluster = sandbox.create_cluster(namespace, shape=Shape(synchronous="none"), annotations=SOON)
    controller = start_controller()
    eventually(lambda: len(reads_of(sandbox, namespace)) >= 4)
    reads = reads_of(sandbox, namespace)
    reads.remove(("pods/proxy", "http:pg-1:9187"))  # its sizes, at first sight
    assert set(reads) == {("pods/proxy", "https:pg-1:8000")}
    with sandbox.paused():
        cluster.instances["pg-3"].faults.disconnected, cluster.at_rest = True, False
    await_condition(sandbox, cluster, "Stalled", "StandbyNotStreaming", "Impact: Degraded.")
    assert f'impact="Degraded",namespace="{namespace}"' in controller.get("/metrics")[1]
    assert not [read for read in reads_of(sandbox, namespace) if read[0] == "pods/log"]
    assert not [entry for entry in sandbox.plane.audit_log(ACCOUNT) if entry.status == 403]


def test_an_operator_that_is_down_is_told_once_and_only_where_it_has_work(
    sandbox, namespace, start_controller, cli
):
    sandbox.create_cluster(namespace, "idle", annotations=SOON)
    busy = sandbox.create_cluster(namespace, "busy", annotations=SOON)
    controller = start_controller()
    eventually(lambda: 'operator_up{namespace="cnpg-system"} 1.0' in controller.get("/metrics")[1])
    with sandbox.paused() as world:
        world.stop_operator()
        busy.delete_pod("busy-3", "owner")
    await_condition(sandbox, busy, "Stalled", "OperatorUnavailable")
    time.sleep(5)
    assert 'operator_up{namespace="cnpg-system"} 0.0' in controller.get("/metrics")[1]
    assert len(controller.logs("the operator is not running")) == 1
    assert not [write for write in writes_in(sandbox, namespace) if "idle" in write.name]
    status = cli("status", "-ojson", "-n", namespace, "--kubeconfig", sandbox.kubeconfig)
    assert [cluster["reason"] for cluster in status.clusters] == ["OperatorUnavailable"] * 2
