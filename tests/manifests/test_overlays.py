"""What `-f` makes of an overlay is what the real kustomize renders."""

import yaml

from cnpg_unstick.sandbox import programs

CLUSTER = {
    "apiVersion": "postgresql.cnpg.io/v1",
    "kind": "Cluster",
    "metadata": {"name": "pg", "namespace": "own"},
    "spec": {"instances": 3, "storage": {"size": "1Gi"}},
}
FILES = {
    "base/db.yaml": CLUSTER,
    "base/kustomization.yaml": {"resources": ["db.yaml"], "namePrefix": "a-", "namespace": "inner"},
    "held/kustomization.yaml": {
        "kind": "Component",
        "nameSuffix": "-held",
        "commonAnnotations": {"cnpg.io/reconciliationLoop": "disabled"},
    },
    "prod/kustomization.yaml": {
        "resources": ["../base"],
        "components": ["../held"],
        "namespace": "prod",
        "namePrefix": "b-",
    },
}


def test_a_folder_reads_the_same_with_f_and_with_k(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(programs.install(*programs.CONTROL_PLANE_PACKAGES)))
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(yaml.safe_dump(content))
    rendered = cli("preflight", "-k", tmp_path / "prod", "-ojson")
    assert [(c["name"], c["reason"]) for c in rendered.clusters] == [
        ("b-a-pg-held", "ReconciliationDisabled")
    ]
    assert cli("preflight", "-f", tmp_path, "-ojson") == rendered
