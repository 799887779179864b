"""The test's own way into Kubernetes: pykube-ng to observe, kubectl to apply and to exec.

Read with `Query(api, Kind)`. All kinds share one `Kind.objects`, which mixes them up across threads.
"""

import json
import subprocess
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pykube
import yaml

Object = dict[str, Any]


class Cluster(pykube.objects.NamespacedAPIObject):
    version = "postgresql.cnpg.io/v1"
    endpoint = "clusters"
    kind = "Cluster"


class Lease(pykube.objects.NamespacedAPIObject):
    version = "coordination.k8s.io/v1"
    endpoint = "leases"
    kind = "Lease"


class CommandError(RuntimeError):
    pass


def run(*command: str | Path, stdin: str | None = None) -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise CommandError(f"{' '.join(map(str, command))}: {done.stderr.strip()}")
    return done.stdout


def read_manifest(source: str) -> list[Object]:
    """From a URL or a path."""
    with urlopen(source if "://" in source else Path(source).resolve().as_uri(), timeout=60) as manifest:
        return [each for each in yaml.safe_load_all(manifest) if each]


def is_ready(pod: pykube.Pod) -> bool:
    return pod.ready and "deletionTimestamp" not in pod.metadata


class Kube:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self.api = self.connect()

    def connect(self, timeout: float | None = 30) -> pykube.HTTPClient:
        """A client of its own, as each thread needs."""
        return pykube.HTTPClient(pykube.KubeConfig.from_file(self.kubeconfig), timeout=timeout)

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        return run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)

    def apply(self, *objects: Object) -> None:
        document = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=document)

    def admits(self, candidate: Object) -> bool:
        try:
            self.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(candidate))
        except CommandError:
            return False
        return True
