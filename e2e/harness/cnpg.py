"""The CloudNativePG operator, installed from its release manifests."""

from copy import deepcopy
from functools import cached_property

from e2e.harness.deployment import Deployment
from e2e.harness.kube import Kube, Object, read_manifest
from e2e.harness.settings import Settings
from e2e.harness.shapes import NO_UPGRADE, Shape
from e2e.harness.waiting import eventually


class Operator(Deployment):
    def __init__(self, kube: Kube, settings: Settings) -> None:
        super().__init__(kube, "cnpg-controller-manager", app="cloudnative-pg")
        self.settings = settings
        self.version: str | None = None
        self.configuration: dict[str, str] = {}

    def image(self, version: str) -> str:
        if self._is_development(version):
            return str(_manager_in(self._development)["image"])
        return self.settings.operator_image.format(version=version)

    def install(self, version: str, **configuration: str) -> None:
        if (version, configuration) == (self.version, self.configuration):
            return
        self.kube.apply(*self._release(version, configuration))
        self._await_webhook()
        self.version, self.configuration = version, configuration

    def stop(self) -> None:
        self.version = None
        self.scale_to_zero()

    def resume(self) -> None:
        """After `stop`, whichever version it was."""
        self._kubectl("scale", f"deployment/{self.name}", "--replicas=1")
        self._await_webhook()

    def _await_webhook(self) -> None:
        self.await_rollout()
        probe = Shape("probe").manifest("default", self.settings.postgres_image)
        eventually("the operator's webhook to answer", lambda: self.kube.admits(probe))

    def _is_development(self, version: str) -> bool:
        return bool(self.settings.development_manifest) and version == NO_UPGRADE.new

    @cached_property
    def _development(self) -> list[Object]:
        """Read once, as the branch may move during a run."""
        return read_manifest(self.settings.development_manifest)

    def _release(self, version: str, configuration: dict[str, str]) -> list[Object]:
        if self._is_development(version):
            objects = deepcopy(self._development)
        else:
            objects = read_manifest(self.settings.operator_manifest.format(version=version))
        manager = _manager_in(objects)
        manager.update(image=self.image(version), imagePullPolicy="IfNotPresent")
        for variable in manager["env"]:
            if variable["name"] == "OPERATOR_IMAGE_NAME":
                variable["value"] = self.image(version)
        manager["env"] += [{"name": name, "value": value} for name, value in configuration.items()]
        # Each stalled Cluster is reconciled every second. At the released 100m, we would time the throttle.
        del manager["resources"]["limits"]["cpu"]
        return objects


def _manager_in(objects: list[Object]) -> Object:
    (deployment,) = (each for each in objects if each["kind"] == "Deployment")
    (manager,) = deployment["spec"]["template"]["spec"]["containers"]
    return manager
