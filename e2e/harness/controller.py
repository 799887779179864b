"""Our controller, deployed from our manifests."""

from pathlib import Path

import yaml
from pykube.query import Query

from e2e.harness.deployment import Deployment
from e2e.harness.kube import Kube, Lease, Object
from e2e.harness.settings import REPOSITORY, Settings

MANIFESTS = REPOSITORY / "manifests"
WITH_OUTAGE = Path(__file__).with_name("with-outage")
POLICIES = [MANIFESTS / "policies" / "cnpg", MANIFESTS / "policies" / "annotations"]

KILL_CONTROLLER = """
import os, pathlib, signal
(pid,) = (
    int(path.parent.name)
    for path in pathlib.Path("/proc").glob("[0-9]*/cmdline")
    if b"/cnpg-unstick\\0run" in path.read_bytes()
)
os.kill(pid, signal.SIGKILL)
"""


class Controller(Deployment):
    def __init__(self, kube: Kube, settings: Settings) -> None:
        super().__init__(kube, "cnpg-unstick", app="cnpg-unstick")
        self.settings = settings
        self._install = MANIFESTS
        self.running = False

    def grant_outage(self, granted: bool = True) -> None:
        """From the next `deploy` on."""
        if self._install != (install := WITH_OUTAGE if granted else MANIFESTS):
            self._install, self.running = install, False

    def deploy(self) -> None:
        if self.running:
            return
        for policies in POLICIES:
            self.kube.kubectl("apply", "--kustomize", policies)
        self.kube.apply(*self._manifests(self._install, self.settings.image))
        self.await_rollout()
        self.running = True

    def deploy_released(self) -> None:
        """The last release, until the next `deploy` upgrades it."""
        self.running = False
        self.kube.apply(*self._manifests(self.settings.released_manifests, self.settings.released_image))
        self.await_rollout()

    def stop(self) -> None:
        self.running = False
        self.scale_to_zero()

    def kill_leader(self) -> None:
        """SIGKILL. Even a forced deletion of the pod sends SIGTERM first, which allows a hand-over."""
        lease = Query(self.kube.api, Lease, self.namespace).get_by_name(self.name)
        (leader,) = (pod for pod in self.pods() if pod.name in lease.obj["spec"]["holderIdentity"])
        self._kubectl("exec", leader.name, "--", "python3", "-c", KILL_CONTROLLER)

    def _manifests(self, folder: str | Path, image: str) -> list[Object]:
        objects = list(yaml.safe_load_all(self.kube.kubectl("kustomize", folder)))
        (deployment,) = (each for each in objects if each["kind"] == "Deployment")
        pod = deployment["spec"]["template"]["spec"]
        pod["containers"][0].update(image=image, imagePullPolicy="IfNotPresent")
        pod["shareProcessNamespace"] = True  # as process 1, it could not be killed from inside the pod
        return objects
