"""What the running controller tells the owner of a Cluster: its condition, and whether the shipped alerts page."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import yaml

from e2e.harness.controller import MANIFESTS, Controller
from e2e.harness.database import Database
from e2e.harness.shapes import PREFIX

_PAGES = 'count(ALERTS{alertname="CNPGStalledAndDown",alertstate="firing"})'


class Report(NamedTuple):
    stalled: bool
    message: str
    pages: bool


def report_on(database: Database, controller: Controller) -> Report:
    condition = database.conditions().get(f"{PREFIX}Stalled", {})
    samples = [
        line.rsplit(maxsplit=1)
        for pod in controller.pods()
        for line in database.kube.api.get(
            namespace=pod.namespace, url=f"pods/{pod.name}:8080/proxy/metrics"
        ).text.splitlines()
        if f'namespace="{database.namespace}"' in line
    ]
    return Report(
        condition.get("status") == "True", condition.get("message", "no condition"), _pages(samples)
    )


def _pages(samples: list[list[str]]) -> bool:
    """If the metrics stay as they are for ten minutes."""
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{value}+0x10"} for series, value in samples],
        "promql_expr_test": [{"expr": _PAGES, "eval_time": "10m", "exp_samples": []}],
    }
    with TemporaryDirectory() as folder:
        file = Path(folder, "quiet.yaml")
        file.write_text(
            yaml.safe_dump({"rule_files": [str(MANIFESTS / "monitoring/alerts.yaml")], "tests": [case]})
        )
        done = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
    if done.returncode and "got:" not in done.stdout + done.stderr:
        raise RuntimeError(f"promtool: {done.stderr}")
    return bool(done.returncode)
