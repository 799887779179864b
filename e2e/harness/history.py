"""A record of everything done to one Cluster, kept by watches in the background."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

import pykube
from pykube.query import Query

from e2e.harness.instances import INSTANCE_PODS, hashes_differ, instance_statuses
from e2e.harness.kube import Cluster, Kube, is_ready
from e2e.harness.shapes import PREFIX
from e2e.harness.waiting import eventually

Action = Literal["evict", "delete", "switchover"]
Permission = Literal["none", "replicas", "switchover", "outage", "supervised"]

# The operator announces each of its own steps with one of these Events, which may arrive a little apart.
OPERATOR_REMOVALS = {"UpgradingInstance"}
OPERATOR_SWITCHOVERS = {"Switchover", "SwitchingOver"}
ANNOUNCED_WITHIN = 5


@dataclass(frozen=True)
class Step:
    """A pod removed or made the target primary, and how things stood just before."""

    action: Action
    pod: str
    at: float
    permission: Permission
    primaries: frozenset[str]
    others_down: frozenset[str]
    gate_shut: bool
    was_ready: bool = True


class History:
    def __init__(self, kube: Kube, namespace: str, *, behind_gate: bool) -> None:
        self._behind_gate = behind_gate
        self._permission: Permission = "none"
        self._by_hand_from = math.inf
        self.steps: list[Step] = []
        self.stall_reasons: set[str] = set()
        self.failures: list[Exception] = []
        self._kube, self._namespace = kube, namespace
        self._announced: list[tuple[float, bool, str]] = []  # when, whether a switchover, text naming the pod
        self._ready: dict[str, bool] = {}
        self._removed_uids: set[str] = set()
        self._current = self._target = ""
        self._gate_shut = False
        self._stopped = threading.Event()
        self._in_background(self._follow, Cluster, None, self._see_cluster)
        self._in_background(self._follow, pykube.Pod, INSTANCE_PODS, self._see_pod)
        self._in_background(self._follow, pykube.Event, None, self._see_event)
        self._in_background(self._sample_gate)

    def permit(self, permission: Permission) -> None:
        """Say what the owner is about to allow. The first step may follow at once, so read the gate now."""
        if self._behind_gate:  # elsewhere a pod may be broken, and never answer
            statuses = eventually(
                "every instance to answer", lambda: instance_statuses(self._kube.api, self._namespace)
            )
            self._gate_shut = hashes_differ(statuses)
        self._permission = permission

    def stop(self) -> None:
        self._stopped.set()

    def announce(self, pod: str, *, switchover: bool) -> None:
        """Say that the step about to be seen is not the product's."""
        self._announced.append((time.time(), switchover, pod))

    def take_over(self) -> None:
        """Say that no step from now on is the controller's: faults cause failovers, and advice is run by hand."""
        self._by_hand_from = time.time()

    def product_steps(self) -> list[Step]:
        """Every step that neither the operator nor the test has owned up to."""
        return [step for step in self.steps if step.at < self._by_hand_from and not self._was_announced(step)]

    def _was_announced(self, step: Step) -> bool:
        return any(
            abs(at - step.at) < ANNOUNCED_WITHIN
            and switchover == (step.action == "switchover")
            and step.pod in text
            for at, switchover, text in self._announced
        )

    def _record(self, action: Action, pod: str) -> None:
        down = frozenset(name for name, ready in dict(self._ready).items() if not ready and name != pod)
        primaries = frozenset({self._current, self._target})
        self.steps.append(
            Step(
                action,
                pod,
                time.time(),
                self._permission,
                primaries,
                down,
                self._gate_shut,
                self._ready.get(pod, False),
            )
        )

    def _see_cluster(self, _change: str, cluster: Cluster) -> None:
        status = cluster.obj["status"]
        if self._target and status["targetPrimary"] != self._target:
            self._record("switchover", status["targetPrimary"])
        self._current, self._target = status["currentPrimary"], status["targetPrimary"]
        for condition in status["conditions"]:
            if condition["type"] == f"{PREFIX}Stalled" and condition["status"] == "True":
                self.stall_reasons.add(condition["reason"])

    def _see_pod(self, change: str, pod: pykube.Pod) -> None:
        leaving = change == "DELETED" or "deletionTimestamp" in pod.metadata
        if leaving and pod.metadata["uid"] not in self._removed_uids:
            self._removed_uids.add(pod.metadata["uid"])
            reasons = {condition.get("reason") for condition in pod.obj["status"].get("conditions", [])}
            self._record("evict" if "EvictionByEvictionAPI" in reasons else "delete", pod.name)
        self._ready[pod.name] = is_ready(pod) and not leaving

    def _see_event(self, change: str, event: pykube.Event) -> None:
        reason = event.obj.get("reason")
        from_operator = event.obj["source"].get("component") == "cloudnative-pg"
        if change != "LISTED" and from_operator and reason in OPERATOR_REMOVALS | OPERATOR_SWITCHOVERS:
            self.announce(event.obj["message"], switchover=reason in OPERATOR_SWITCHOVERS)

    def _follow(self, kind: type, selector: str | None, see: Callable[..., None]) -> None:
        query = Query(self._kube.connect(timeout=None), kind, self._namespace).filter(selector=selector)
        # A watch ends when a CRD is updated, as each operator upgrade does, and is then briefly refused.
        while not self._stopped.is_set():
            try:
                self._list_and_watch(query.all(), see)
            except pykube.exceptions.HTTPError as error:
                if error.code != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
            time.sleep(0.2)

    def _list_and_watch(self, query: Query, see: Callable[..., None]) -> None:
        for seen in query:
            see("LISTED", seen)
        for change, seen in query.watch(since=pykube.now):
            if change == "ERROR" or self._stopped.is_set():
                return
            see(change, seen)

    def _sample_gate(self) -> None:
        api = self._kube.connect()
        while not self._stopped.wait(1):
            # Asking costs CPU, and without permission a step is wrong whatever the gate says.
            if self._permission != "none" and (statuses := instance_statuses(api, self._namespace)):
                self._gate_shut = hashes_differ(statuses)

    def _in_background(self, work: Callable[..., None], *arguments: object) -> None:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:  # a record with a gap must not pass for a clean one
                self.failures.append(error)

        threading.Thread(target=guarded, daemon=True).start()
