"""A Deployment that the scenarios start and stop."""

import pykube
from pykube.query import Query

from e2e.harness.kube import Kube, is_ready
from e2e.harness.waiting import eventually


class Deployment:
    namespace = "cnpg-system"

    def __init__(self, kube: Kube, name: str, app: str, label: str = "app.kubernetes.io/name") -> None:
        self.kube = kube
        self.name = name
        self.selector = f"{label}={app}"

    def pods(self) -> list[pykube.Pod]:
        return list(Query(self.kube.api, pykube.Pod, self.namespace).filter(selector=self.selector))

    def await_rollout(self) -> None:
        self._kubectl("rollout", "status", f"deployment/{self.name}", "--timeout=5m")
        eventually(f"the old pods of {self.name} to go", lambda: all(map(is_ready, self.pods())))

    def scale_to_zero(self) -> None:
        self._kubectl("scale", f"deployment/{self.name}", "--replicas=0")
        eventually(f"{self.name} to stop", lambda: not self.pods())

    def logs(self) -> str:
        return self._kubectl("logs", "--selector", self.selector, "--prefix", "--tail=3000")

    def _kubectl(self, *arguments: str) -> str:
        return self.kube.kubectl("--namespace", self.namespace, *arguments)
