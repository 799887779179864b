"""Rewrites the files that are made from others, since neither Helm nor kustomize reads outside its folder."""

from pathlib import Path
from textwrap import indent

MANIFESTS = Path(__file__).parent

CHART_COPIES = {
    "confinement-observe.yaml": "base/confinement.yaml",
    "confinement-repair.yaml": "components/repair/confinement.yaml",
    "confinement-outage.yaml": "components/outage/confinement.yaml",
    "confinement-resize.yaml": "components/resize/confinement.yaml",
    "confinement-rebuild.yaml": "components/rebuild/confinement.yaml",
    "confinement-exec.yaml": "components/exec/confinement.yaml",
    "confinement-port-forward.yaml": "components/status-via-port-forward/confinement.yaml",
    "alerts.yaml": "monitoring/alerts.yaml",
    "dashboard.json": "monitoring/dashboard.json",
}
PROMETHEUS_RULE = """\
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: cnpg-unstick
  namespace: cnpg-system
  labels:
    app.kubernetes.io/name: cnpg-unstick
spec:
"""


def generated() -> dict[Path, str]:
    files = {f"chart/files/{name}": _notice(source) + _read(source) for name, source in CHART_COPIES.items()}
    alerts = "monitoring/alerts.yaml"
    files["monitoring/prometheus-rule.yaml"] = _notice(alerts) + PROMETHEUS_RULE + indent(_read(alerts), "  ")
    return {MANIFESTS / name: text for name, text in files.items()}


def _read(source: str) -> str:
    return (MANIFESTS / source).read_text()


def _notice(source: str) -> str:
    return "" if source.endswith(".json") else f"# Made from manifests/{source} by manifests/generate.py.\n"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
