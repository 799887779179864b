"""One Cluster in a namespace of its own: what its owner can see and do."""

from datetime import UTC, datetime

import pykube
from pykube.query import Query

from e2e.harness.barman import object_store
from e2e.harness.history import History, Permission
from e2e.harness.instances import hashes_differ, instance_pods, instance_statuses
from e2e.harness.kube import Cluster, Kube, Lease, Object, is_ready
from e2e.harness.shapes import CLUSTER_NAME, PREFIX, Shape
from e2e.harness.waiting import eventually

NAMESPACE_LABEL = "cnpg-unstick-e2e"
HEALTHY = "Cluster in healthy state"


class Database:
    name = CLUSTER_NAME
    history: History

    def __init__(self, kube: Kube, shape: Shape, image: str) -> None:
        self.kube, self.shape, self.image = kube, shape, image
        self.namespace = f"unstick-e2e-{shape.name}"

    def create(self) -> None:
        metadata = {"name": self.namespace, "labels": {NAMESPACE_LABEL: "true"}}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        stores = [object_store(self.namespace)] if self.shape.barman else []
        self.kube.apply(namespace, *stores, self.shape.manifest(self.namespace, self.image))

    def start_history(self) -> None:
        self.history = History(self.kube, self.namespace, behind_gate=self.shape.stalls)

    # Reading

    def cluster(self) -> Cluster:
        return Query(self.kube.api, Cluster, self.namespace).get_by_name(self.name)

    def phase(self) -> str | None:
        return self.cluster().obj.get("status", {}).get("phase")

    def primary(self) -> str:
        return self.cluster().obj["status"]["currentPrimary"]

    def pods(self) -> dict[str, pykube.Pod]:
        return instance_pods(self.kube.api, self.namespace)

    def standbys(self) -> list[str]:
        return sorted(self.pods().keys() - {self.primary()})

    def jobs(self) -> list[pykube.Job]:
        return list(Query(self.kube.api, pykube.Job, self.namespace))

    def fillers(self) -> dict[str, Object]:
        """By pod, the status of the init container that does a Job's work after 1.30."""
        return {
            name: container
            for name, pod in self.pods().items()
            for container in pod.obj["status"].get("initContainerStatuses", [])
            if container["name"] == "bootstrap-instance"
        }

    def volumes(self) -> list[pykube.PersistentVolume]:
        """Those that were made for this Cluster, whether or not their claims are still there."""
        volumes = Query(self.kube.api, pykube.PersistentVolume)
        return [
            each
            for each in volumes
            if each.obj["spec"].get("claimRef", {}).get("namespace") == self.namespace
        ]

    def statuses(self) -> dict[str, Object]:
        return instance_statuses(self.kube.api, self.namespace)

    def managers(self) -> dict[str, str]:
        statuses = eventually("every instance to answer", self.statuses)
        return {pod: status["instanceManagerVersion"] for pod, status in statuses.items()}

    def conditions(self) -> dict[str, Object]:
        return {each["type"]: each for each in self.cluster().obj.get("status", {}).get("conditions", [])}

    def product_events(self) -> list[Object]:
        events = Query(self.kube.api, pykube.Event, self.namespace)
        return [event.obj for event in events.filter(field_selector={"source": "cnpg-unstick"})]

    def repair_record(self) -> Lease | None:
        return Query(self.kube.api, Lease, self.namespace).get_or_none(name=f"cnpg-unstick-{self.name}")

    def footprint(self) -> list[object]:
        """Everything that the product has written here."""
        conditions = [each for kind, each in self.conditions().items() if kind.startswith(PREFIX)]
        record = self.repair_record()
        return [*conditions, *self.product_events(), *([record.obj] if record else [])]

    def is_healthy(self) -> bool:
        return self.phase() == HEALTHY and self._all_ready()

    def is_split(self) -> bool:
        if not self._all_ready():
            return False
        statuses = self.statuses()
        managers = {status["instanceManagerVersion"] for status in statuses.values()}
        return len(managers) > 1 and hashes_differ(statuses)

    def _all_ready(self) -> bool:
        return sum(map(is_ready, self.pods().values())) == self.cluster().obj["spec"]["instances"]

    def await_condition(self, kind: str, status: str, reason: str, *, saying: str = "") -> str:
        """Wait for one of the product's conditions, and return its message."""
        __tracebackhide__ = True

        def reported() -> Object | None:
            found = self.conditions().get(PREFIX + kind, {})
            matches = (found.get("status"), found.get("reason")) == (status, reason)
            return found if matches and saying in found["message"] else None

        return eventually(f"{kind}={status} with the reason {reason} {saying}", reported)["message"]

    # Acting as the owner

    def annotate(self, key: str, value: str) -> None:
        self.cluster().patch({"metadata": {"annotations": {PREFIX + key: value}}})

    def opt_in(self, permission: Permission) -> None:
        self.history.permit(permission)
        self.annotate("repair", permission)

    def edit(self, **spec: object) -> None:
        self.cluster().patch({"spec": spec})

    def delete_pod(self, pod: str) -> None:
        self.history.announce(pod, switchover=False)
        self.kubectl("delete", "pod", pod, "--wait=false")

    def promote(self, pod: str) -> None:
        """The status patch of `kubectl cnpg promote`."""
        self.history.announce(pod, switchover=True)
        status = {
            "targetPrimary": pod,
            "targetPrimaryTimestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "phase": "Switchover in progress",
            "phaseReason": f"Switching over to {pod}",
        }
        self.cluster().patch({"status": status}, subresource="status")

    def sql(self, query: str, *, on: str | None = None, within: int = 120) -> list[str]:
        psql = [
            "timeout",
            str(within),
            "psql",
            "--dbname=app",
            "--no-align",
            "--tuples-only",
            "--command",
            query,
        ]
        return self.kubectl("exec", on or self.primary(), "-c", "postgres", "--", *psql).splitlines()

    def kubectl(self, *arguments: str) -> str:
        return self.kube.kubectl("--namespace", self.namespace, *arguments)
