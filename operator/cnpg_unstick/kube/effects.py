"""Every request that is not a GET. Nothing else in the program writes."""

import hashlib
from collections.abc import Callable

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.unrecoverable import is_overdue, marking, taking_back
from cnpg_unstick.cnpg.waits import wal_pvc_to_grow, wal_storage
from cnpg_unstick.kube.api import Api, ApiError, Json
from cnpg_unstick.kube.resources import ACCESS_REVIEWS, CLUSTERS, EVENTS, JOBS, LEASES, PODS, PVCS
from cnpg_unstick.model.cluster import Cluster
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.related import PVC, Job
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.units import format_time

COMPONENT = "cnpg-unstick"

_DRY_RUN = {"dryRun": "All"}


class WithheldError(ApiError):
    """The request was never sent."""

    def __init__(self, why: str) -> None:
        super().__init__(403, f"not sent: {why}")


def _only(what: Instance | Job | PVC, *, dry_run: bool) -> Json:
    """The options that remove that very object, exactly as it was last seen."""
    if dry_run:
        return {
            "preconditions": {"uid": what.uid},
            "dryRun": ["All"],
        }  # given a body, a DELETE ignores its query
    return {"preconditions": {"uid": what.uid, "resourceVersion": what.resource_version}}


class Effects:
    def __init__(
        self, api: Api, *, read_only: bool = False, leading: Callable[[], bool] = lambda: True
    ) -> None:
        self._api = api
        self._read_only = read_only
        self._leading = leading

    async def _send(
        self, method: str, path: str, body: Json, *, dry_run: bool = False, led: bool = True
    ) -> Json:
        if self._read_only:
            raise WithheldError("running with --read-only")
        if led and not self._leading():
            raise WithheldError("this replica is not the leader")
        return await self._api.send(method, path, body, _DRY_RUN if dry_run else None)

    async def take(self, step: Step, cluster: Json, snapshot: Snapshot, *, dry_run: bool) -> None:
        namespace, name, pods = cluster["metadata"]["namespace"], step.pod, snapshot.instances
        match step.action:
            case Action.EVICT | Action.RESTART:
                pod = next(pod for pod in pods if pod.name == name)
                await self.remove_pod(namespace, pod, step.action, dry_run=dry_run)
            case Action.DELETE_PRIMARY:
                # Its disruption budget allows no eviction, even of a pod that is not ready.
                pod = next(pod for pod in pods if pod.name == name)
                await self._delete(PODS.path(namespace, name), pod, dry_run=dry_run)
            case Action.DELETE_JOB:
                # By default its pod would be orphaned, and go on writing to the claim.
                job = next(job for job in snapshot.jobs or () if job.name == name)
                await self._delete(
                    JOBS.path(namespace, name), job, dry_run=dry_run, propagationPolicy="Background"
                )
            case Action.SWITCHOVER:
                await self.switch_over(cluster, name, dry_run=dry_run)
            case Action.RESIZE:
                await self.grow_pvc(snapshot, name, dry_run=dry_run)
            case Action.REBUILD:
                pod = next(pod for pod in pods if pod.name == name)
                marked = {"annotations": marking(self._api.now())}
                await self._patch(PODS.path(namespace, name), pod, marked, dry_run=dry_run)
            case _:
                raise ValueError(f"no repair takes the step {step}")

    async def remove_pod(self, namespace: str, pod: Instance, action: Action, *, dry_run: bool) -> None:
        """A refused eviction never becomes a delete."""
        if action is Action.RESTART:
            await self._delete(PODS.path(namespace, pod.name), pod, dry_run=dry_run)
            return
        if action is not Action.EVICT:
            raise WithheldError(f"{action} is no way to remove a standby")
        metadata, options = {"name": pod.name, "namespace": namespace}, _only(pod, dry_run=dry_run)
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options}
        await self._send("POST", PODS.path(namespace, pod.name, "eviction"), body, dry_run=dry_run)

    async def _delete(self, path: str, what: Instance | Job, *, dry_run: bool, **options: str) -> None:
        """Never by force: the name stays taken until the kubelet has ended every container."""
        body = {"apiVersion": "v1", "kind": "DeleteOptions", **_only(what, dry_run=dry_run), **options}
        await self._send("DELETE", path, body, dry_run=dry_run)

    async def grow_pvc(self, snapshot: Snapshot, instance: str, *, dry_run: bool) -> None:
        """The API server refuses this, also as a dry run, unless the StorageClass can expand."""
        if (pvc := wal_pvc_to_grow(snapshot, instance)) is None:
            raise WithheldError(f"the PVC of {instance} is no longer seen to be smaller than the spec")
        spec = {"resources": {"requests": {"storage": wal_storage(snapshot).size}}}
        await self._patch(
            PVCS.path(snapshot.cluster.namespace, pvc.name), pvc, {}, dry_run=dry_run, spec=spec
        )

    async def take_back_mark(self, snapshot: Snapshot, pod: Instance) -> None:
        """Whatever else has changed on the pod: in a failover, that is much."""
        metadata = {
            "uid": pod.uid,
            "annotations": taking_back(snapshot.now, overdue=is_overdue(pod, snapshot)),
        }
        await self._send("PATCH", PODS.path(snapshot.cluster.namespace, pod.name), {"metadata": metadata})

    async def _patch(
        self, path: str, what: Instance | PVC, metadata: Json, *, dry_run: bool, **rest: Json
    ) -> None:
        preconditions = _only(what, dry_run=dry_run)["preconditions"]
        await self._send("PATCH", path, {"metadata": metadata | preconditions, **rest}, dry_run=dry_run)

    async def switch_over(self, cluster: Json, target: str, *, dry_run: bool) -> None:
        """The same patch as `kubectl cnpg promote` sends."""
        now = self._api.now()
        not_ready = {
            "type": "Ready",
            "status": "False",
            "reason": "ClusterIsNotReady",
            "message": "Cluster Is Not Ready",
        }
        conditions = [
            {**not_ready, "lastTransitionTime": format_time(now)}
            if (c["type"], c["status"]) == ("Ready", "True")
            else c
            for c in cluster["status"].get("conditions", ())
        ]
        status = {
            "targetPrimary": target,
            "targetPrimaryTimestamp": format_time(now, precise=True),
            "phase": phases.SWITCHOVER,
            "phaseReason": f"Switching over to {target}",
            "conditions": conditions,
        }
        await self._patch_status(cluster, status, dry_run=dry_run)

    async def set_conditions(self, cluster: Json, ours: list[Json]) -> None:
        """The list is atomic, so it goes whole, and only if nobody has changed the Cluster since it was read."""
        conditions = {c["type"]: c for c in (*cluster.get("status", {}).get("conditions", ()), *ours)}
        await self._patch_status(cluster, {"conditions": list(conditions.values())}, dry_run=False)

    async def _patch_status(self, cluster: Json, status: Json, *, dry_run: bool) -> None:
        metadata = cluster["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        await self._send(
            "PATCH", CLUSTERS.path(metadata["namespace"], metadata["name"], "status"), patch, dry_run=dry_run
        )

    async def store_record(self, lease: Json) -> Json:
        return await self._store_lease(lease, led=True)

    async def store_leader_lease(self, lease: Json) -> Json:
        return await self._store_lease(lease, led=False)

    async def _store_lease(self, lease: Json, *, led: bool) -> Json:
        """A compare-and-swap: 409 if another actor has created or changed it."""
        metadata = lease["metadata"]
        if metadata.get("resourceVersion"):
            return await self._send(
                "PUT", LEASES.path(metadata["namespace"], metadata["name"]), lease, led=led
            )
        return await self._send("POST", LEASES.path(metadata["namespace"]), lease, led=led)

    async def post_event(
        self, cluster: Cluster, occasion: str, reason: str, message: str, *, warning: bool
    ) -> None:
        """Named after its occasion, so that a repeat, also by another process, is a conflict and no more."""
        digest = hashlib.sha256(f"{cluster.uid} {reason} {occasion}".encode()).hexdigest()[:16]
        now = format_time(self._api.now())
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{cluster.name}.unstick-{digest}", "namespace": cluster.namespace},
            "involvedObject": {**cluster.reference, "namespace": cluster.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": COMPONENT},
            "reportingComponent": COMPONENT,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._send("POST", EVENTS.path(cluster.namespace), event)
        except ApiError as error:
            if error.status != 409:
                raise

    async def try_pod(self, pod: Json) -> None:
        await self._send("POST", PODS.path(pod["metadata"]["namespace"]), pod, dry_run=True)

    async def is_allowed(self, attributes: Json) -> bool:
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        return bool((await self._send("POST", ACCESS_REVIEWS.path(), review, led=False))["status"]["allowed"])
