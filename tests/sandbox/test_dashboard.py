"""The controller as the manifests run it, scraped by a real Prometheus through a simulated repair."""

import json
import math
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from cnpg_unstick.sandbox import programs
from cnpg_unstick.sandbox.simulator import Sandbox
from tests.manifests.admission import apply, eventually
from tests.manifests.rendering import MANIFESTS, kustomize, one

PANELS = {
    panel["title"]: panel["targets"][0]["expr"]
    for panel in json.loads((MANIFESTS / "monitoring/dashboard.json").read_text())["panels"]
}
Show = Callable[..., dict[str, float]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(*command: str | Path, environment: dict[str, str] | None = None) -> Iterator[None]:
    with subprocess.Popen(command, env=os.environ | (environment or {})) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture
def controller_port(sandbox: Sandbox) -> Iterator[int]:
    """With the Deployment's arguments and environment, as its ServiceAccount, under its policies."""
    install, port = kustomize(MANIFESTS), free_port()
    apply(sandbox.plane, install)
    [container] = one(install, "Deployment")["spec"]["template"]["spec"]["containers"]
    environment = {each["name"]: each["value"] for each in container["env"]} | {
        "CNPG_UNSTICK_LISTEN": f"127.0.0.1:{port}",
        "KUBECONFIG": str(sandbox.plane.kubeconfig_for("cnpg-system", "cnpg-unstick")),
    }
    with running(sys.executable, "-m", "cnpg_unstick", *container["args"], environment=environment):
        yield port


@pytest.fixture
def show(controller_port: int, tmp_path: Path) -> Iterator[Show]:
    """A panel's values, by the labels asked for."""
    # The Prometheus Operator gives each target the namespace of its pod, which clashes with ours.
    target = {"targets": [f"127.0.0.1:{controller_port}"], "labels": {"namespace": "cnpg-system"}}
    job = {"job_name": "unstick", "scrape_interval": "1s", "honor_labels": True, "static_configs": [target]}
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    port = free_port()

    def query(title: str, *labels: str) -> dict[str, float]:
        expression = PANELS[title].replace("$namespace", ".*").replace("$__rate_interval", "1m")
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            try:
                connection.request("GET", f"/api/v1/query?{urlencode({'query': expression})}")
            except ConnectionRefusedError:
                return {}
            response = connection.getresponse()
            if response.status == 503:  # still starting
                return {}
            answer = json.load(response)
        assert answer["status"] == "success", answer
        return {
            " ".join(each["metric"][label] for label in labels): float(each["value"][1])
            for each in answer["data"]["result"]
        }

    with running(
        programs.install("prometheus==2.34.0") / "prometheus",
        f"--config.file={tmp_path / 'prometheus.yaml'}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=warn",
    ):
        yield query


def test_every_panel_tells_the_truth_about_a_fleet_upgrade(sandbox, show):
    sandbox.create_clusters("shop", ["repaired", "left"], upgraded_from="1.26.1")
    eventually(lambda: show("Stalled") == {"": 2})
    assert show("Instances by manager version", "manager_version") == {"1.26.1": 4, "1.27.0": 2}

    opt_in = {"metadata": {"annotations": {"cnpg-unstick.io/repair": "switchover"}}}
    sandbox.api.patch("/apis/postgresql.cnpg.io/v1/namespaces/shop/clusters/repaired", opt_in)
    eventually(lambda: show("Clusters by state", "state") == {"Healthy": 1, "Stalled": 1})

    counts = {"Healthy": 1, "Progressing": 0, "Waiting": 0, "Stalled": 1, "Unknown": 0, "Failed repairs": 0}
    assert {title: show(title)[""] for title in counts} == counts
    assert show("Instances by manager version", "manager_version") == {"1.26.1": 2, "1.27.0": 4}
    [(row, seconds)] = show("Clusters that are not healthy", "namespace", "cluster", "reason").items()
    assert row == "shop left ConfigurationSplit"
    assert seconds > 0
    assert show("Risks and other findings", "cluster", "kind", "reason") == {
        "left stall ConfigurationSplit": 1
    }
    assert show("At risk") == {"": 0}
    assert "left NotOptedIn" in show("Repairs", "cluster", "reason")
    assert "left opted-in" in show("Guards that refuse", "cluster", "guard")
    assert show("Steps in the last hour, whole fleet", "action", "outcome")["switchover completed"] >= 1
    assert math.isfinite(show("Step duration, 90th percentile over an hour", "action")["evict"])
    assert show("Leader") == {"": 1}
    assert max(show("Watch age", "resource").values()) < 150

    assert (show("Down"), show("Degraded")) == ({"": 0}, {"": 0})
    with sandbox.paused() as world:
        world.break_image("example.com/postgresql:17.99")
        world.clusters["shop", "repaired"].edit_spec({"imageName": "example.com/postgresql:17.99"})
    eventually(lambda: show("Degraded") == {"": 1})
    assert show("Clusters that are down or degraded", "cluster", "impact") == {"repaired Degraded": 1}
    assert "403" not in show("API requests by answer", "code"), "the manifests withhold a right that it uses"
    assert [title for title in PANELS if not show(title)] == []
