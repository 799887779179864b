"""The worker nodes, and the machines behind them."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import pykube
from pykube.query import Query

from e2e.harness.kube import Kube, Object, run
from e2e.harness.settings import Settings
from e2e.harness.shapes import Shape
from e2e.harness.waiting import eventually

HOSTNAME = "kubernetes.io/hostname"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def _taints(kube: Kube) -> dict[str, set[str]]:
    nodes = Query(kube.api, pykube.Node)
    return {node.name: {taint["key"] for taint in node.obj["spec"].get("taints", [])} for node in nodes}


def control_plane(kube: Kube) -> str | None:
    """The node that other pods keep off."""
    return next((name for name, taints in _taints(kube).items() if _CONTROL_PLANE in taints), None)


def untainted(kube: Kube) -> list[str]:
    return [name for name, taints in _taints(kube).items() if not taints]


def _preferring(*homes: str) -> Object:
    preferences = [
        {
            "weight": 100 // rank,
            "preference": {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [home]}]},
        }
        for rank, home in enumerate(homes, 1)
    ]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}


def on_the_control_plane(kube: Kube) -> Object:
    """Fields of a pod's spec. It goes elsewhere only if there is no room."""
    if not (home := control_plane(kube)):
        return {}
    return {"affinity": _preferring(home), "tolerations": [{"key": _CONTROL_PLANE, "operator": "Exists"}]}


def placed(shape: Shape, *homes: str) -> Shape:
    """Its first instance goes to the first of these nodes, and so on. Nothing keeps one there but its volume."""
    return replace(
        shape, spec={**shape.spec, "affinity": {"podAntiAffinityType": "required", **_preferring(*homes)}}
    )


def without_bystanders(kube: Kube, names: Sequence[str]) -> list[str]:
    """The nodes that run no pod but those of DaemonSets, so not the operator or the controller either."""
    busy = {
        pod.obj["spec"].get("nodeName")
        for pod in Query(kube.api, pykube.Pod, pykube.all)
        if not any(owner["kind"] == "DaemonSet" for owner in pod.metadata.get("ownerReferences", []))
        and "deletionTimestamp" not in pod.metadata
    }
    return [name for name in names if name not in busy]


class Machine:
    def __init__(self, kube: Kube, settings: Settings, name: str) -> None:
        self.kube, self.settings, self.name = kube, settings, name
        self._is_off = self._is_cut = False

    def can_be_switched(self) -> bool:
        """Elsewhere than on kind, a container of the node's name would be something else."""
        commands = ("node_off", "node_on", "node_cut", "node_heal")
        are_given = all(getattr(self.settings, each) != getattr(Settings, each) for each in commands)
        return are_given or self._node()["spec"].get("providerID", "").startswith("kind://")

    def power_off(self) -> datetime:
        """Returns when it became NotReady."""
        self._is_off = True
        self._run(self.settings.node_off)
        return self._await_silence()

    def cut_off(self) -> datetime:
        self._is_cut = True
        self._run(self.settings.node_cut)
        return self._await_silence()

    def bring_back(self) -> datetime:
        """Whatever was done to it. Returns when it became ready."""
        if self._is_cut:
            self._run(self.settings.node_heal)
        if self._is_off:
            self._run(self.settings.node_on)
        self._is_off = self._is_cut = False
        eventually(f"{self.name} to be ready", lambda: self._readiness().get("status") == "True")
        if OUT_OF_SERVICE in _taints(self.kube)[self.name]:
            self.kube.kubectl("taint", "node", self.name, f"{OUT_OF_SERVICE}-")
        self.kube.kubectl("uncordon", self.name)
        eventually(f"{self.name} to take pods", lambda: self.name in untainted(self.kube))
        return datetime.fromisoformat(self._readiness()["lastTransitionTime"])

    def _await_silence(self) -> datetime:
        eventually(f"{self.name} to be NotReady", lambda: self._readiness()["status"] != "True")
        return datetime.fromisoformat(self._readiness()["lastTransitionTime"])

    def _node(self) -> Object:
        node = Query(self.kube.api, pykube.Node).get_or_none(name=self.name)
        return node.obj if node else {}

    def _readiness(self) -> Object:
        conditions = self._node().get("status", {}).get("conditions", [])
        return next((each for each in conditions if each["type"] == "Ready"), {})

    def _run(self, template: str) -> None:
        run(*(word.format(node=self.name) for word in shlex.split(template)))
