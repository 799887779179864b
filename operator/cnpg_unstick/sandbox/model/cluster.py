"""The state of one simulated Cluster, and what can be done to it from outside."""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from cnpg_unstick.sandbox.model import configuration, phases
from cnpg_unstick.sandbox.model.configuration import Configuration
from cnpg_unstick.sandbox.model.documents import Json, merged, micro_timestamp, stable_uid, timestamp
from cnpg_unstick.sandbox.model.environment import Environment
from cnpg_unstick.sandbox.model.history import (
    CLIENT,
    History,
    JobDeletion,
    Mark,
    Removal,
    Resize,
    Switchover,
    WritePause,
)
from cnpg_unstick.sandbox.model.instance import NO_SPACE, PENDING, Instance, Pod, Stage, Template
from cnpg_unstick.sandbox.model.releases import Release, Uniformity

RESTART_ANNOTATION = "kubectl.kubernetes.io/restartedAt"
FENCING_ANNOTATION = "cnpg.io/fencedInstances"
BARMAN_PLUGIN = "barman-cloud.cloudnative-pg.io"

_FIRST_LSN = 0x10_0700_0110
_STATUS_IN_CONFIGURATION = frozenset({"currentPrimary", "instanceNames", "instancesStatus", "topology"})


@dataclass(slots=True)
class ClusterFaults:
    """Each lasts until it is cleared."""

    archiving_fails: bool = False
    creation_refused: bool = False  # admission turns new pods down
    plugin_down: bool = False
    job_running: bool = False
    object_store_missing: bool = False
    expansion_refused: bool = False  # the storage class cannot grow a claim


class Event(NamedTuple):
    first: float
    last: float
    times: int


class Cluster:
    """`spec`, `annotations` and `status` are replaced and never edited: use the methods."""

    def __init__(self, environment: Environment, namespace: str, name: str, spec: Json, now: float) -> None:
        self.environment, self.durations = environment, environment.durations
        self.namespace, self.name = namespace, name
        self.uid = stable_uid(f"{namespace}/{name}")
        self.created_at = self.now = now
        self.spec: Json = {}
        self.annotations: Json = {}
        self.status: Json = {}
        self.generation = 0
        self.instances = {
            f"{name}-{serial}": Instance(
                f"{name}-{serial}", serial, _FIRST_LSN, _FIRST_LSN, spec["storage"]["size"]
            )
            for serial in range(1, spec["instances"] + 1)
        }
        self.faults = ClusterFaults()
        self.history = History()
        self.events: dict[tuple[str, str], Event] = {}
        self.client_connected = True  # which makes a deleted primary wait out its smart shutdown
        self.held_at: str | None = None  # the gate at which the operator last stopped

        self.wake_at = math.inf
        self.at_rest = True
        self.promoted_at = -math.inf
        self.primary_failing_since: float | None = None
        self.archiving_failing_since: float | None = None
        self.acknowledged: float = _FIRST_LSN
        self.write_pause: WritePause | None = None
        self.fenced: frozenset[str] = frozenset()
        self.configuration_revision = 0
        self._configurations: dict[Release, Configuration] = {}
        self._plugin_settings: dict[str, str] = {}
        self.edit_spec(spec)

    # What is true now

    @property
    def primary(self) -> Instance:
        return self.instances[self.status["currentPrimary"]]

    @property
    def target(self) -> str:
        return str(self.status["targetPrimary"])

    @property
    def phase(self) -> str:
        return str(self.status.get("phase", ""))

    @property
    def down(self) -> tuple[str, ...]:
        return tuple(name for name, instance in self.instances.items() if not instance.up)

    @property
    def object_store(self) -> str | None:
        """The one that the Barman Cloud plugin looks for."""
        plugins = (each for each in self.spec.get("plugins", ()) if each["name"] == BARMAN_PLUGIN)
        return next((each.get("parameters", {}).get("barmanObjectName") for each in plugins), None)

    @property
    def lacks_object_store(self) -> bool:
        return self.faults.object_store_missing and self.object_store is not None

    @property
    def has_short_claims(self) -> bool:
        return any(each.claim_size != self.spec["storage"]["size"] for each in self.instances.values())

    @property
    def cannot_grow_claims(self) -> bool:
        is_due = self.spec["storage"].get("resizeInUseVolumes", True) and self.has_short_claims
        return bool(is_due) and self.faults.expansion_refused

    @property
    def managers(self) -> dict[str, str]:
        return {name: each.pod.manager.version for name, each in self.instances.items() if each.pod}

    @property
    def split(self) -> bool:
        """Whether the hashes of the active pods are such that this operator would wait."""
        uniformity = self.environment.operator.release.uniformity
        reports = {
            ((each.pod.template.bootstrap, each.pod.manager), each.reported_hash)
            for each in self.instances.values()
            if each.pod and each.pod.active
        }
        hashes = {sha256 for _, sha256 in reports}
        if uniformity is Uniformity.NONE or "" in hashes or len(hashes) < 2:
            return False
        groups = {group for group, _ in reports}
        return uniformity is Uniformity.STRICT or len(groups) < len(reports)

    @property
    def gate_open(self) -> bool:
        """Whether the pods leave the operator free to remove one of them."""
        ready = all(each.counts_as_ready and each.answers_operator for each in self.instances.values())
        return ready and self.target == self.primary.name and not self.split

    @property
    def stalled(self) -> bool:
        """Every instance is up, and the hashes have settled on differing."""
        return self.at_rest and not self.down and self.split

    @property
    def healthy(self) -> bool:
        """Every instance is up, and the operator now installed has nothing left to do."""
        current = self.environment.operator.release.version
        finished = self.held_at is None and self.phase == phases.HEALTHY
        stamped = all(each.pod and each.pod.stamped_version == current for each in self.instances.values())
        follow = all(each.lost_wal_since is None for each in self.instances.values())
        return self.at_rest and finished and stamped and follow and not self.down

    # What a client of the API can do

    def edit_spec(self, patch: Json) -> None:
        if (spec := merged(self.spec, patch)) is self.spec:
            return
        self.spec = spec
        self.generation += 1
        self.spec_changed_at = self.now
        self.is_replica = configuration.is_replica_cluster(self.name, spec)
        self._pod_settings = _pod_settings(spec)
        self._reconfigure()

    def set_parameter(self, name: str, value: str | None) -> None:
        self.edit_spec({"postgresql": {"parameters": {name: value}}})

    def annotate(self, patch: Json) -> None:
        self.annotations = merged(self.annotations, patch)
        self.fenced = _fenced(self.annotations, frozenset(self.instances))
        self._reconfigure()

    def fence(self, *names: str) -> None:
        """Fence exactly these instances, so none lifts the fence."""
        self.annotate({FENCING_ANNOTATION: json.dumps(names) if names else None})

    def patch_status(self, patch: Json, by: str = CLIENT) -> None:
        """A merge patch. As in the API, `conditions` replaces the whole list."""
        target = patch.get("targetPrimary", self.target)
        if target != self.target and target != self.primary.name and target in self.instances:
            request = Switchover(self.now, by, self.primary.name, target, self.gate_open, self.down)
            self.history.switchovers.append(request)
        patched = merged(self.status, patch)
        self.write_status(**{key: patched.get(key) for key in patch})

    def set_target(self, target: str, by: str) -> None:
        self.patch_status({"targetPrimary": target, "targetPrimaryTimestamp": micro_timestamp(self.now)}, by)

    def switch_over(self, target: str, by: str = CLIENT) -> None:
        """What `kubectl cnpg promote` does."""
        self.set_target(target, by)
        self.set_phase(phases.SWITCHOVER, f"Switching over to {target}")

    def delete_pod(self, name: str, by: str = CLIENT, *, force: bool = False) -> None:
        """Begin the pod's shutdown, or with `force` lose it at once. No budget is asked."""
        instance = self.instances[name]
        if (pod := instance.pod) is None:
            return
        if pod.deleted_at is None:
            was_primary = name in (self.primary.name, self.target)
            others_down = tuple(other for other in self.down if other != name)
            removal = Removal(self.now, by, name, pod.uid, was_primary, self.gate_open, others_down)
            self.history.removals.append(removal)
            pod.deleted_at = self.now
            if pod.stage is Stage.RUNNING:
                pod.enter(Stage.DRAINING, self.now)
        if force:
            instance.pod = None
        self._stir()

    def delete_job(self, by: str = CLIENT) -> None:
        if self.faults.job_running:
            self.faults.job_running = False
            self.history.job_deletions.append(JobDeletion(self.now, by))
            self._stir()

    def grow_claim(self, name: str, size: str, by: str = CLIENT) -> None:
        self.instances[name].claim_size = size
        self.history.resizes.append(Resize(self.now, by, name, size))
        self._stir()

    def annotate_pod(self, name: str, patch: Json, by: str = CLIENT) -> None:
        instance = self.instances[name]
        if pod := instance.pod:
            was_marked, pod.annotations = instance.is_marked, merged(pod.annotations, patch)
            if instance.is_marked and not was_marked:
                self.history.marks.append(Mark(self.now, by, name))
            self._stir()

    def admit(self, name: str, uid: str | None = None) -> None:
        """Let the pod that the operator has proposed exist."""
        instance = self.instances[name]
        if pod := instance.proposed_pod:
            pod.uid = uid or pod.uid
            pod.created_at = pod.stage_since = pod.ready_since = self.now
            instance.pod, instance.proposed_pod = pod, None
            self._stir()

    # Faults that happen once. Those that last are in `faults`, here and on each instance.

    def crash(self, name: str, down_for: float | None = None) -> None:
        """Kill the container. By default it is down long enough for a primary to be failed over."""
        pod = self.instances[name].pod
        if pod and pod.stage not in PENDING:
            pod.exit_container(self.now, down_for=down_for or self.durations.turning_unready)
            self._stir()

    def abandon(self, name: str) -> None:
        """The container exits, and the kubelet never starts it again."""
        pod = self.instances[name].pod
        if pod and pod.stage not in PENDING:
            pod.exit_container(self.now, down_for=math.inf, how=(0, "Completed"))
            self._stir()

    def fill_disk(self, name: str) -> None:
        """PostgreSQL stops there, and does not start until the claim has grown."""
        instance = self.instances[name]
        instance.full_at = instance.claim_size
        if instance.pod and instance.pod.stage not in PENDING:
            instance.pod.exit_container(self.now, down_for=self.durations.back_off, how=NO_SPACE)
            self._stir()

    def lose_wal(self, name: str) -> None:
        """The primary removes WAL that this standby has yet to receive."""
        self.instances[name].lost_wal_since = self.now
        self._stir()

    def fail_over(self) -> None:
        self.crash(self.primary.name)

    def set_plugin_settings(self, settings: dict[str, str]) -> None:
        """Have a plugin edit settings, which the spec does not show. Managers before 1.27 do not ask it."""
        self._plugin_settings = settings
        self._reconfigure()

    # For the simulated actors

    def reached(self, moment: float) -> bool:
        """Whether that time has come. If not, the Cluster is woken when it does."""
        if self.now < moment:
            self.wake_at = min(self.wake_at, moment)
        return self.now >= moment

    def waited(self, pod: Pod, seconds: float) -> bool:
        """Whether so long has passed since this was first asked in the pod's present stage."""
        if pod.stage_ends is None:
            pod.stage_ends = self.now + seconds
        return self.reached(pod.stage_ends)

    def write_status(self, **fields: Any) -> None:
        """Replace whole fields. None removes one."""
        if changed := {key: value for key, value in fields.items() if self.status.get(key) != value}:
            self.status = {key: value for key, value in (self.status | changed).items() if value is not None}
            self._stir()
            if not _STATUS_IN_CONFIGURATION.isdisjoint(changed):
                self._reconfigure()

    def condition(self, kind: str) -> Json | None:
        return next((each for each in self.status.get("conditions", ()) if each["type"] == kind), None)

    def set_condition(self, kind: str, holds: bool, reason: str, message: str) -> None:
        old = self.condition(kind)
        if old and old["reason"] == reason:
            return
        since = old["lastTransitionTime"] if old and old["status"] == str(holds) else timestamp(self.now)
        new = {"type": kind, "status": str(holds), "reason": reason, "message": message}
        new["lastTransitionTime"] = since
        conditions = [new if each is old else each for each in self.status.get("conditions", ())]
        self.write_status(conditions=conditions if old else [*conditions, new])

    def set_phase(self, phase: str, reason: str | None = None) -> None:
        self.write_status(phase=phase, phaseReason=reason)
        if phase == phases.HEALTHY:
            self.set_condition("Ready", True, "ClusterIsReady", "Cluster is Ready")
        else:
            self.set_condition("Ready", False, "ClusterIsNotReady", "Cluster Is Not Ready")

    def record_event(self, reason: str, message: str) -> None:
        first, _, times = self.events.get((reason, message), (self.now, self.now, 0))
        self.events[reason, message] = Event(first, self.now, times + 1)

    def template(self) -> Template:
        return Template(self.environment.operator.release, self.status["image"], self._pod_settings)

    def make_pod(self, instance: Instance, template: Template) -> Pod:
        instance.pods_made += 1
        return Pod(
            uid=stable_uid(f"{self.namespace}/{instance.name}/{instance.pods_made}"),
            address=self.environment.next_pod_address(),
            template=template,
            manager=template.bootstrap,
            stamped_version=self.environment.operator.release.version,
            restart_stamp=self.annotations.get(RESTART_ANNOTATION),
            created_at=self.now,
            stage_since=self.now,
            ready_since=self.now,
        )

    def configuration_for(self, manager: Release) -> Configuration:
        if manager not in self._configurations:
            metadata = {"name": self.name, "annotations": self.annotations}
            document = {"metadata": metadata, "spec": self.spec, "status": self.status}
            self._configurations[manager] = configuration.build(document, manager, self._plugin_settings)
        return self._configurations[manager]

    def _reconfigure(self) -> None:
        self._configurations.clear()
        self.configuration_revision += 1
        self._stir()

    def _stir(self) -> None:
        self.at_rest = False
        self.reached(self.now + self.durations.reaction)


def _pod_settings(spec: Json) -> str:
    affinity = spec.get("affinity", {})
    settings = {
        "antiAffinity": affinity.get("podAntiAffinityType"),
        "topologyKey": affinity.get("topologyKey", "kubernetes.io/hostname"),
        "barmanSidecar": any(
            each["name"] == BARMAN_PLUGIN and each.get("parameters") for each in spec.get("plugins", ())
        ),
        "env": spec.get("env", []),
        "nodeSelector": affinity.get("nodeSelector"),
        "resources": spec.get("resources", {}),
        "stopDelay": spec.get("stopDelay", 1800),
        "tolerations": affinity.get("tolerations"),
    }
    return json.dumps(settings, sort_keys=True)


def _fenced(annotations: Json, everyone: frozenset[str]) -> frozenset[str]:
    try:
        names = frozenset(json.loads(annotations.get(FENCING_ANNOTATION, "[]")))
    except (TypeError, ValueError):
        return frozenset()
    return everyone if "*" in names else names
