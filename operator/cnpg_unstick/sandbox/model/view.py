"""A simulated Cluster as the Kubernetes objects that one would read."""

from collections.abc import Callable
from functools import partial

from cnpg_unstick.sandbox.model import pod_manifest, status_endpoint
from cnpg_unstick.sandbox.model.cluster import RESTART_ANNOTATION, Cluster, Event
from cnpg_unstick.sandbox.model.documents import Json, digest, stable_uid, timestamp
from cnpg_unstick.sandbox.model.instance import PENDING, Instance, Pod

API_VERSION = "postgresql.cnpg.io/v1"


class ClusterView:
    """Keep one for each Cluster, and do not edit what it returns.

    An object that has not changed is the very same dict as last time. One that has is a new dict
    with a higher resourceVersion.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rendered: dict[object, tuple[object, Json]] = {}
        self._version = 0

    def cluster(self) -> Json:
        cluster = self._cluster
        inputs = (cluster.uid, cluster.spec, cluster.annotations, cluster.status)
        return self._remember("Cluster", inputs, self._render_cluster)

    def pods(self) -> list[Json]:
        return [self.pod(each, each.pod) for each in self._cluster.instances.values() if each.pod]

    def pod(self, instance: Instance, pod: Pod) -> Json:
        inputs = (
            (pod.uid, pod.created_at, pod.deleted_at, pod.role, pod.stamped_version, pod.restart_stamp),
            pod.annotations,
            pod_manifest.status_inputs(pod),
        )
        return self._remember(("Pod", instance.name), inputs, partial(self._render_pod, instance, pod))

    def claims(self) -> list[Json]:
        return [self.claim(instance) for instance in self._cluster.instances.values()]

    def claim(self, instance: Instance) -> Json:
        inputs = (self._cluster.uid, instance.claim_size, instance.joining_since)
        return self._remember(("Claim", instance.name), inputs, partial(self._render_claim, instance))

    def budgets(self) -> list[Json]:
        return [
            self._remember(("Budget", role), counts, partial(self._render_budget, role, *counts))
            for role, counts in self._budget_counts().items()
        ]

    def service_account(self) -> Json:
        return self._owned("v1", "ServiceAccount", self._cluster.name, {})

    def jobs(self) -> list[Json]:
        cluster = self._cluster
        joining = [name for name, each in cluster.instances.items() if each.joining_since and not each.pod]
        if cluster.faults.job_running:
            joining.append(f"{cluster.name}-{len(cluster.instances) + 1}")
        serial = len(cluster.history.job_deletions) + len(cluster.history.discards)
        return [
            self._remember(("Job", name), serial, partial(self._render_job, name, serial)) for name in joining
        ]

    def object_stores(self) -> list[Json]:
        cluster = self._cluster
        if cluster.object_store is None or cluster.lacks_object_store:
            return []
        metadata = {"name": cluster.object_store, "namespace": cluster.namespace}
        return [
            {"apiVersion": "barmancloud.cnpg.io/v1", "kind": "ObjectStore", "metadata": metadata, "spec": {}}
        ]

    def events(self) -> list[Json]:
        return [
            self._remember(subject, event, partial(self._render_event, *subject, event))
            for subject, event in self._cluster.events.items()
        ]

    def pg_status(self, name: str) -> status_endpoint.Answer:
        return status_endpoint.answer(self._cluster, self._cluster.instances[name])

    def custom_conf(self, name: str) -> str | None:
        pod = self._cluster.instances[name].pod
        return pod.configuration.text if pod and pod.configuration else None

    def may_evict(self, name: str) -> bool:
        """Whether the budgets allow it, as Kubernetes judges: by the role label and readiness alone."""
        pod = self._cluster.instances[name].pod
        if pod is None or pod.stage in PENDING or pod.deleted_at is not None:
            return True
        wanted, healthy, _ = self._budget_counts().get(pod.role or "", (0, 1, 1))
        return healthy - pod.ready >= wanted

    def _budget_counts(self) -> dict[str, tuple[int, int, int]]:
        """For each role that has a budget: the pods it wants, those that are healthy, and all."""
        cluster = self._cluster
        if not cluster.spec.get("enablePDB", True):
            return {}
        counts = {}
        for role, wanted in (("primary", 1), ("replica", len(cluster.instances) - 2)):
            if wanted > 0:
                selected = [each for each in cluster.instances.values() if each.pod and each.pod.role == role]
                counts[role] = (wanted, sum(each.counts_as_ready for each in selected), len(selected))
        return counts

    def _remember(self, key: object, inputs: object, render: Callable[[], Json]) -> Json:
        known = self._rendered.get(key)
        if known is None or known[0] != inputs:
            self._version += 1
            known = self._rendered[key] = (inputs, render())
        return known[1]

    def _metadata(self, name: str, uid: str, created_at: float) -> Json:
        return {
            "name": name,
            "namespace": self._cluster.namespace,
            "uid": uid,
            "resourceVersion": str(self._version),
            "creationTimestamp": timestamp(created_at),
        }

    def _reference(self) -> Json:
        return {
            "apiVersion": API_VERSION,
            "kind": "Cluster",
            "name": self._cluster.name,
            "uid": self._cluster.uid,
        }

    def _owned(self, api_version: str, kind: str, name: str, labels: Json, **metadata: object) -> Json:
        cluster = self._cluster
        own = self._metadata(name, stable_uid(f"{cluster.uid}/{kind}/{name}"), cluster.created_at) | {
            "labels": {"cnpg.io/cluster": cluster.name, **labels},
            "ownerReferences": [{**self._reference(), "controller": True}],
        }
        return {"apiVersion": api_version, "kind": kind, "metadata": own | metadata}

    def _render_cluster(self) -> Json:
        cluster = self._cluster
        metadata = self._metadata(cluster.name, cluster.uid, cluster.created_at)
        metadata |= {"generation": cluster.generation, "annotations": cluster.annotations}
        document = {"metadata": metadata, "spec": cluster.spec, "status": cluster.status}
        return {"apiVersion": API_VERSION, "kind": "Cluster", **document}

    def _render_pod(self, instance: Instance, pod: Pod) -> Json:
        cluster = self._cluster
        spec, spec_annotation = pod_manifest.spec(
            cluster.namespace, cluster.name, instance.name, pod.template
        )
        labels = {"cnpg.io/instanceName": instance.name, "cnpg.io/podRole": "instance"}
        if pod.role:
            labels |= {"cnpg.io/instanceRole": pod.role, "role": pod.role}
        annotations = {
            "cnpg.io/nodeSerial": str(instance.serial),
            "cnpg.io/operatorVersion": pod.stamped_version,
            "cnpg.io/podSpec": spec_annotation,
            **pod.annotations,
        }
        if pod.restart_stamp:
            annotations[RESTART_ANNOTATION] = pod.restart_stamp
        metadata: Json = {"uid": pod.uid, "creationTimestamp": timestamp(pod.created_at)}
        if pod.deleted_at is not None:
            grace = spec["terminationGracePeriodSeconds"]
            metadata["deletionGracePeriodSeconds"] = grace
            metadata["deletionTimestamp"] = timestamp(pod.deleted_at + grace)
        return self._owned("v1", "Pod", instance.name, labels, annotations=annotations, **metadata) | {
            "spec": {**spec, "nodeName": instance.node},
            "status": pod_manifest.status(pod, instance.node, spec["initContainers"]),
        }

    def _render_claim(self, instance: Instance) -> Json:
        labels = {"cnpg.io/instanceName": instance.name, "cnpg.io/pvcRole": "PG_DATA"}
        annotations = {
            "cnpg.io/nodeSerial": str(instance.serial),
            "cnpg.io/pvcStatus": "initializing" if instance.joining_since else "ready",
            "volume.kubernetes.io/storage-provisioner": "sandbox",
            "volume.kubernetes.io/selected-node": instance.node,
        }
        claim = self._owned("v1", "PersistentVolumeClaim", instance.name, labels, annotations=annotations)
        size, modes = {"storage": instance.claim_size}, ["ReadWriteOnce"]
        return claim | {
            "spec": {
                "accessModes": modes,
                "resources": {"requests": size},
                "storageClassName": "standard",
                "volumeName": f"pvc-{claim['metadata']['uid']}",
            },
            "status": {"phase": "Bound", "accessModes": modes, "capacity": size},
        }

    def _render_budget(self, role: str, wanted: int, healthy: int, expected: int) -> Json:
        cluster = self._cluster.name
        name = f"{cluster}-primary" if role == "primary" else cluster
        selector = {"matchLabels": {"cnpg.io/cluster": cluster, "cnpg.io/instanceRole": role}}
        return self._owned("policy/v1", "PodDisruptionBudget", name, {}) | {
            "spec": {"minAvailable": wanted, "selector": selector},
            "status": {
                "currentHealthy": healthy,
                "desiredHealthy": wanted,
                "disruptionsAllowed": max(0, healthy - wanted),
                "expectedPods": expected,
            },
        }

    def _render_job(self, instance: str, serial: int) -> Json:
        cluster = self._cluster
        labels = {"cnpg.io/jobRole": "join", "cnpg.io/instanceName": instance}
        pod = {"restartPolicy": "Never", "containers": [{"name": "join", "image": cluster.spec["imageName"]}]}
        started = timestamp(cluster.now)
        return self._owned(
            "batch/v1",
            "Job",
            f"{instance}-join",
            labels,
            creationTimestamp=started,
            uid=stable_uid(f"{cluster.uid}/{instance}/{serial}"),
        ) | {
            "spec": {"template": {"metadata": {"labels": labels}, "spec": pod}},
            "status": {"active": 1, "startTime": started},
        }

    def _render_event(self, reason: str, message: str, event: Event) -> Json:
        cluster = self._cluster
        name = f"{cluster.name}.{digest(cluster.uid + message)[:16]}"
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": self._metadata(name, stable_uid(name), event.first),
            "involvedObject": {**self._reference(), "namespace": cluster.namespace},
            "type": "Normal",
            "reason": reason,
            "message": message,
            "count": event.times,
            "firstTimestamp": timestamp(event.first),
            "lastTimestamp": timestamp(event.last),
            "source": {"component": "cloudnative-pg"},
            "reportingComponent": "cloudnative-pg",
        }
