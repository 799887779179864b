"""The API server goes away, forgets, and changes its mind about who we are."""

import os
import signal
import time

import pytest
import yaml

from tests.manifests.admission import eventually
from tests.plane import AuditedPlane
from tests.sandbox.quick import QUICK, SHORT_LEASES
from tests.sandbox.running import OPT_IN, Controller, assert_repaired_safely, await_condition, path_of, steps

# Long enough to lose the Lease and the hold on the repair. Set it to 600 for the ten minutes that are promised.
OUTAGE_SECONDS = int(os.environ.get("OUTAGE_SECONDS", SHORT_LEASES.claim_lifetime.seconds + 2))


def test_it_rides_out_an_outage_in_mid_repair(sandbox, namespace, start_controller):
    cluster = sandbox.create_cluster(namespace, annotations=OPT_IN, upgraded_from="1.26.1")
    controller = start_controller(timings=SHORT_LEASES)
    eventually(lambda: steps(cluster))
    sandbox.plane.stop_api_server()
    time.sleep(OUTAGE_SECONDS)
    probes = controller.get("/healthz")[0], controller.get("/readyz")[0], controller.leads
    sandbox.plane.start_api_server()

    assert probes == (200, 503, False)
    await_condition(sandbox, cluster, "Repairing", "Succeeded", timeout=180)
    assert_repaired_safely(sandbox, cluster)
    eventually(lambda: controller.is_ready)


def test_after_an_expired_watch_it_forgets_the_deleted_and_finds_the_new(
    sandbox, namespace, start_controller
):
    def series():
        return [line for line in controller.get("/metrics")[1].splitlines() if namespace in line]

    doomed = sandbox.create_cluster(namespace, "doomed")
    controller = start_controller()
    eventually(series)
    controller.send(signal.SIGSTOP)
    sandbox.plane.stop_api_server()
    sandbox.plane.start_api_server()
    sandbox.api.delete(path_of(doomed))
    late = sandbox.create_cluster(namespace, "late", upgraded_from="1.26.1")
    sandbox.plane.stop_api_server()  # its successor has no history to resume a watch from
    sandbox.plane.start_api_server()
    controller.send(signal.SIGCONT)

    await_condition(sandbox, late, "Stalled", "ConfigurationSplit")
    eventually(lambda: series() and not any("doomed" in line for line in series()))


def test_it_picks_up_a_rotated_token(sandbox, namespace, start_controller, installed, tmp_path):
    def token_bound_to(secret):
        sandbox.api.post("/api/v1/namespaces/cnpg-system/secrets", {"metadata": {"name": secret}})
        bound = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": secret}}}
        answer = sandbox.api.post("/api/v1/namespaces/cnpg-system/serviceaccounts/cnpg-unstick/token", bound)
        (tmp_path / "token").write_text(answer["status"]["token"])

    config = yaml.safe_load(installed.read_text())
    config["users"][0]["user"] = {"tokenFile": str(tmp_path / "token")}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    token_bound_to("first")
    controller = start_controller(kubeconfig=tmp_path / "kubeconfig")
    eventually(lambda: controller.is_ready and controller.leads)
    sandbox.api.delete("/api/v1/namespaces/cnpg-system/secrets/first")
    eventually(lambda: 'code="401"' in controller.get("/metrics")[1])
    token_bound_to("second")

    await_condition(
        sandbox, sandbox.create_cluster(namespace, upgraded_from="1.26.1"), "Stalled", "ConfigurationSplit"
    )


@pytest.fixture
def without_crds():
    with AuditedPlane(with_crds=False) as plane:
        yield plane


def test_a_missing_crd_is_said_once_and_waited_for(without_crds, cli, tmp_path):
    kubeconfig = f"--kubeconfig={without_crds.kubeconfig}"
    for command in (["explain", "pg"], ["status", "-A"], ["doctor"]):
        result = cli(*command, kubeconfig)
        assert (result.status, "CloudNativePG is not installed" in result.words) == (3, True)

    controller = Controller(tmp_path / "log", "run", kubeconfig, "--listen=127.0.0.1:0")
    try:
        eventually(lambda: controller.logs(level="warning"))
        time.sleep(QUICK.watch_restart_seconds + 1)  # it has tried again by now
        assert (controller.get("/healthz")[0], controller.is_ready) == (200, False)
        [warning] = controller.logs(level="warning")
        assert "CloudNativePG is not installed" in warning["cause"]
        without_crds.install_crds()
        eventually(lambda: controller.is_ready)
    finally:
        controller.kill()
