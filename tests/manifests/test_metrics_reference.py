"""docs/monitoring.md lists the metrics that the controller serves, and nothing asks for any other."""

import re
from datetime import UTC, datetime

import pytest

from cnpg_unstick.controller.metrics import ClusterMetrics, Gauges, Metrics
from cnpg_unstick.model.backups import RecoveryWindow
from cnpg_unstick.model.verdict import Impact, State
from tests.manifests.rendering import MANIFESTS, ROOT


def served() -> dict[str, tuple[str, set[str]]]:
    summary = ClusterMetrics(
        state=State.STALLED,
        impact=Impact.DOWN,
        since=datetime.now(UTC),
        repairing="Blocked",
        lost_nodes=("node-a",),
        refusing=("any",),
        managers=(None,),
        risks=("Any",),
        was_never_up=True,
        switchover_due=datetime.now(UTC),
    )
    metrics = Metrics()
    metrics.count_request("GET", 200)
    metrics.registry.register(
        Gauges(
            clusters=lambda: [("shop/pg", summary)],
            leading=lambda: True,
            watch_ages=lambda: {"pods": 0},
            operators_up=lambda: {"cnpg-system": True},
            recovery_windows=lambda: {"shop/pg": RecoveryWindow(datetime.now(UTC), datetime.now(UTC))},
            queue_depth=lambda: 0,
        )
    )
    return {
        family.name + ("_total" if family.type == "counter" else ""): (
            family.type,
            set(family.samples[0].labels) - {"le"},
        )
        for family in metrics.registry.collect()
        if family.name.startswith("cnpg_unstick_")
    }


def test_the_reference_gives_each_metric_its_type_and_labels():
    page = (ROOT / "docs/monitoring.md").read_text()
    rows = re.findall(r"^\| `(cnpg_unstick_\w+)` \| (\w+) \|([^|]*)\|", page, re.MULTILINE)
    assert {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows} == served()


@pytest.mark.parametrize("file", ["alerts.yaml", "dashboard.json"])
def test_only_served_metrics_are_queried(file):
    queried = re.findall(r"cnpg_unstick_\w+", (MANIFESTS / "monitoring" / file).read_text())
    assert queried
    assert {name.removesuffix("_bucket") for name in queried} <= set(served())
