"""An API server in memory, with the model behind it. It keeps every rule that a repair relies on."""

import math

from cnpg_unstick.kube.api import ApiError, Json, Query
from cnpg_unstick.sandbox.model import Cluster, ClusterView, World, related
from cnpg_unstick.sandbox.model.documents import timestamp
from cnpg_unstick.sandbox.model.instance import Stage
from tests.cases import log_line, manager_line

US = "cnpg-unstick"  # in the model's history

_SEGMENT = "000000010000001000000007"
_WAL_REMOVED = (
    f"could not receive data from WAL stream: ERROR:  requested WAL segment {_SEGMENT} has already "
    "been removed"
)
_BUDGET_HELD_FOR = 120  # seconds, by a real eviction that failed its precondition


class Server:
    """Nothing is copied on the way in or out, since neither side edits a document."""

    def __init__(self, world: World, cluster: Cluster) -> None:
        self.world, self.cluster, self.view = world, cluster, ClusterView(cluster)
        self.lease: Json | None = None
        self.writes = 0
        self._served: tuple[Json, Json] = {}, {}
        self._budget_held_until = -math.inf

    def get(self, path: str, query: Query) -> Json:
        operator, now = self.world.environment.operator, self.world.now
        match path.split("/")[-2:]:
            case ["clusters", self.cluster.name]:
                return self._cluster()
            case ["persistentvolumes", name]:
                return self._volume(name)
            case ["leases", "db9c8771.cnpg.io"]:
                return related.operator_lease(operator, now)
            case ["leases", _] if self.lease:
                return self.lease
            case ["", "version"]:
                return {"gitVersion": "v1.34.3"}
            case ["namespaces", name]:
                return {"metadata": {"name": name}}
            case ["objectstores", _] if stores := self.view.object_stores():
                return stores[0]
            case ["leases" | "clusters" | "objectstores", name]:
                raise ApiError(404, f"{name} not found")
            case [_, plural]:
                return {"items": self._list(plural, query.get("fieldSelector", ""))}
        raise NotImplementedError(path)

    def _cluster(self) -> Json:
        """With the time of the spec's last change, which only the API server keeps."""
        body = self.view.cluster()
        if self._served[0] is not body:
            written = {"time": timestamp(self.cluster.spec_changed_at), "fieldsV1": {"f:spec": {}}}
            self._served = body, {**body, "metadata": {**body["metadata"], "managedFields": [written]}}
        return self._served[1]

    def _volume(self, name: str) -> Json:
        """Each is local to its instance's node."""
        [claim] = (each for each in self.view.claims() if each["spec"]["volumeName"] == name)
        node = self.cluster.instances[claim["metadata"]["name"]].node
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        return {
            "metadata": {"name": name},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        }

    def _list(self, plural: str, fields: str) -> list[Json]:
        match plural:
            case "pods":
                return self.view.pods()
            case "poddisruptionbudgets":
                return self.view.budgets()
            case "jobs":
                return self.view.jobs()
            case "persistentvolumeclaims":
                return self.view.claims()
            case "events":
                return [event for event in self.view.events() if f"reason={event['reason']}," in fields]
            case "nodes":
                environment = self.world.environment
                nodes = related.nodes(
                    frozenset(environment.cordoned_nodes), frozenset(environment.silent_nodes)
                )
                return [node for node in nodes if not fields or fields.endswith(node["metadata"]["name"])]
            case "deployments":
                return [related.operator_deployment(self.world.environment.operator, self.world.now)]
            case "leases":  # by `fields` it is a search for the operator or the controller
                return (
                    [self.lease] if self.lease and not fields and self.stage in ("active", "failed") else []
                )
            case (
                "backups"
                | "scheduledbackups"
                | "poolers"
                | "resourcequotas"
                | "mutatingwebhookconfigurations"
            ):
                return []
        raise NotImplementedError(plural)

    @property
    def stage(self) -> str | None:
        return self.lease["metadata"]["labels"]["cnpg-unstick.io/state"] if self.lease else None

    def pg_status(self, name: str) -> Json:
        status, body = self.view.pg_status(name)
        if isinstance(body, str):
            raise ApiError(status, body)
        return body

    def log(self, name: str) -> str:
        """Only what nothing else shows: a manager that hangs, paused replay, lost WAL, settings that have loaded."""
        instance, now = self.cluster.instances.get(name), self.world.now
        if instance and instance.up and instance.lost_wal_since and self.cluster.primary.up:
            began = max(instance.lost_wal_since, instance.pod.stage_since, now - 60)
            lines = [log_line(name, timestamp(at), _WAL_REMOVED, severity="FATAL") for at in (began, now)]
            lacks_it = manager_line(
                name, timestamp(now), "WAL file not found in the recovery object store", walName=_SEGMENT
            )
            return "\n".join([*lines, *([lacks_it] if self.cluster.object_store else [])])
        if instance and instance.pod and instance.replay_paused:
            too_low = "hot standby is not possible because of insufficient parameter settings"
            return log_line(name, timestamp(self.world.now), too_low, severity="WARNING")
        if instance is self.cluster.primary and instance.up:
            return log_line(
                name, timestamp(instance.pod.stage_since), "database system is ready to accept connections"
            )
        if not (instance and instance.pod and instance.stage is Stage.HUNG):
            raise ApiError(404, "the model keeps no such log")
        at, [library] = timestamp(instance.pod.stage_since), self.world.environment.missing_libraries
        fatal = log_line(
            name, at, f'could not access file "{library}": No such file or directory', severity="FATAL"
        )
        exited = manager_line(name, at, "PostgreSQL process exited with errors", error="exit status 1")
        return f"{fatal}\n{exited}"

    def send(self, method: str, path: str, body: Json, *, dry_run: bool) -> Json:
        self.writes += not dry_run
        match method, *path.split("/")[-3:]:
            case ("POST", _, _, "leases") | ("PUT", _, "leases", _) if not dry_run:
                return self._store_lease(body)
            case "POST", "pods", name, "eviction":
                self._remove_pod(name, body["deleteOptions"], evicting=True)
            case "DELETE", _, "pods", name:
                self._remove_pod(name, body, evicting=False)
            case "DELETE", _, "jobs", name:
                self._delete_job(name, body)
            case "PATCH", "clusters", self.cluster.name, "status":
                self._patch_status(body, dry_run=dry_run)
            case "PATCH", _, "pods", name:
                self._annotate_pod(name, body["metadata"], dry_run=dry_run)
            case "PATCH", _, "persistentvolumeclaims", name:
                self._grow_claim(name, body, dry_run=dry_run)
            case "POST", _, _, "pods" if dry_run:
                self._admit(body["metadata"]["name"])
            case _:
                raise AssertionError(f"a repair has no business sending {method} {path}")
        return {}

    def _store_lease(self, lease: Json) -> Json:
        version = self.lease["metadata"]["resourceVersion"] if self.lease else None
        if lease["metadata"].get("resourceVersion") != version:
            raise ApiError(409, "the object has been modified")
        self.lease = {**lease, "metadata": {**lease["metadata"], "resourceVersion": str(self.writes)}}
        return self.lease

    def _remove_pod(self, name: str, options: Json, *, evicting: bool) -> None:
        dry_run, instance = "dryRun" in options, self.cluster.instances[name]
        if instance.pod is None:
            raise ApiError(404, f'pods "{name}" not found')
        budgeted = evicting and instance.pod.ready and len(self.view.budgets()) > 1
        is_held = budgeted and self.world.now < self._budget_held_until
        if is_held or (evicting and not self.view.may_evict(name)):
            raise ApiError(429, "Cannot evict pod as it would violate the pod's disruption budget.")
        metadata = self.view.pod(instance, instance.pod)["metadata"]
        if any(metadata[key] != value for key, value in options.get("preconditions", {}).items()):
            if budgeted and not dry_run:
                self._budget_held_until = self.world.now + _BUDGET_HELD_FOR
            raise ApiError(409, "Precondition failed")
        if not dry_run:
            self.cluster.delete_pod(name, US)

    def _delete_job(self, name: str, options: Json) -> None:
        assert options["propagationPolicy"] == "Background", "its pod would be orphaned"
        job = next((job for job in self.view.jobs() if job["metadata"]["name"] == name), None)
        if job is None:
            raise ApiError(404, f'jobs "{name}" not found')
        if any(job["metadata"][key] != value for key, value in options["preconditions"].items()):
            raise ApiError(409, "Precondition failed")
        if "dryRun" not in options:
            self.cluster.delete_job(US)

    def _patch_status(self, patch: Json, *, dry_run: bool) -> None:
        version = self.view.cluster()["metadata"]["resourceVersion"]
        if patch.get("metadata", {}).get("resourceVersion", version) != version:
            raise ApiError(409, "the object has been modified")
        if not dry_run:
            self.cluster.patch_status(patch["status"], US)

    def _annotate_pod(self, name: str, metadata: Json, *, dry_run: bool) -> None:
        instance = self.cluster.instances[name]
        if instance.pod is None:
            raise ApiError(404, f'pods "{name}" not found')
        _check_preconditions(self.view.pod(instance, instance.pod), metadata)
        if not dry_run:
            self.cluster.annotate_pod(name, metadata["annotations"], US)

    def _grow_claim(self, name: str, patch: Json, *, dry_run: bool) -> None:
        _check_preconditions(self.view.claim(self.cluster.instances[name]), patch["metadata"])
        if self.cluster.faults.expansion_refused:
            raise ApiError(403, "the storageclass that provisions the pvc must support resize")
        if not dry_run:
            self.cluster.grow_claim(name, patch["spec"]["resources"]["requests"]["storage"], US)

    def _admit(self, name: str) -> None:
        if self.cluster.faults.creation_refused:
            raise ApiError(403, 'admission webhook "policy.example.com" denied the request')
        if self.cluster.instances[name].pod:
            raise ApiError(409, f'pods "{name}" already exists')


def _check_preconditions(body: Json, sent: Json) -> None:
    if any(body["metadata"][key] != sent[key] for key in sent.keys() & {"uid", "resourceVersion"}):
        raise ApiError(409, "the object has been modified")
