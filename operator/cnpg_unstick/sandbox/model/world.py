"""One operator and its Clusters, on a clock that moves only when told to."""

import re
from collections.abc import Callable
from dataclasses import replace

from cnpg_unstick.sandbox.model import engine, manager, phases, replication, reporting
from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.documents import Json, micro_timestamp
from cnpg_unstick.sandbox.model.durations import MEASURED, Durations
from cnpg_unstick.sandbox.model.environment import NODES, Environment, Operator
from cnpg_unstick.sandbox.model.instance import Instance
from cnpg_unstick.sandbox.model.releases import release
from cnpg_unstick.sandbox.model.shape import Shape

_DAY = 86400


class World:
    """Times are seconds since the epoch. The default start is 2026-01-01T00:00:00Z."""

    def __init__(
        self, operator: str = "1.26.1", durations: Durations = MEASURED, now: float = 1_767_225_600
    ) -> None:
        self.now = now
        self.environment = Environment(durations, Operator(release(operator), leads_from=now - _DAY))
        self.clusters: dict[tuple[str, str], Cluster] = {}

    def create_cluster(
        self,
        namespace: str = "shop",
        name: str = "pg",
        shape: Shape | None = None,
        *,
        annotations: Json | None = None,
        upgraded_from: str | None = None,
        age: float = 600,
    ) -> Cluster:
        """A Cluster that has been as it is for `age` seconds: healthy, on the operator's version.

        With `upgraded_from` it is on that version instead, but for the one standby that the operator
        has replaced. That is the stall, if the two versions hash this shape differently.
        """
        shape = shape or Shape()
        if (namespace, name) in self.clusters:
            raise ValueError(f"there is a Cluster {namespace}/{name} already")
        if not 1 <= shape.instances <= len(NODES):
            raise ValueError(f"a simulated Cluster has 1 to {len(NODES)} instances, not {shape.instances}")
        cluster = Cluster(self.environment, namespace, name, shape.spec(), self.now - age)
        cluster.annotate(annotations or {})
        _write_first_status(cluster)
        cluster.primary.leads, cluster.primary.logical_slots = True, shape.logical_slots
        _start_pods(cluster, upgraded_from)
        if upgraded_from and shape.instances > 1:
            cluster.record_event("UpgradingInstance", f"Upgrading instance {name}-{shape.instances}")
            cluster.set_phase(phases.WAITING_FOR_INSTANCES, "Some instances are not yet active. Please wait.")
        else:
            cluster.set_phase(phases.HEALTHY)
        cluster.now = self.now
        cluster.wake_at = self.now + cluster.durations.reaction
        cluster.at_rest = cluster.split or not upgraded_from
        self.clusters[namespace, name] = cluster
        return cluster

    def advance(self, until: float) -> None:
        for cluster in self.clusters.values():
            engine.advance(cluster, until)
        self.now = max(self.now, until)

    def run(self, seconds: float) -> None:
        self.advance(self.now + seconds)

    def run_until(self, holds: Callable[[], object], within: float = 3600) -> float:
        """Return how many seconds it took."""
        start = self.now
        while not holds():
            if self.now - start > within:
                raise TimeoutError(f"not within {within} simulated seconds")
            self.run(self.environment.durations.reaction)
        return self.now - start

    def upgrade_operator(self, version: str, *, in_place: bool = False) -> None:
        """Roll out that version, which also brings back an operator that was stopped."""
        environment = self.environment
        environment.operator = Operator(
            release(version),
            leads_from=self.now + environment.durations.operator_rollout,
            updates_in_place=in_place,
            generation=environment.operator.generation + 1,
        )
        for cluster in self.clusters.values():
            cluster.at_rest = False

    def stop_operator(self) -> None:
        operator = self.environment.operator
        self.environment.operator = replace(operator, stopped_at=min(self.now, operator.stopped_at))

    def start_operator(self) -> None:
        operator = self.environment.operator
        self.upgrade_operator(operator.release.version, in_place=operator.updates_in_place)

    def break_release(self, version: str) -> None:
        """From now on, new pods of that release crash as they start. Those that have run go on."""
        self.environment.crashing_releases.add(version)

    def break_image(self, image: str) -> None:
        """From now on, that PostgreSQL image cannot be pulled."""
        self.environment.missing_images.add(image)

    def cut_off_node(self, node: str) -> None:
        """As once Kubernetes has called it not ready, and before it evicts the pods. For a node of standbys only."""
        if any(cluster.primary.node == node for cluster in self.clusters.values()):
            raise ValueError(f"{node} has a primary, and the loss of one is not simulated")
        self.environment.silent_nodes.add(node)
        for instance in self._instances_on(node):
            instance.faults.disconnected = instance.faults.hidden_from_operator = True
            if instance.pod:
                instance.pod.set_ready(False, self.now)

    def reconnect_node(self, node: str) -> None:
        self.environment.silent_nodes.discard(node)
        for instance in self._instances_on(node):
            instance.faults.disconnected = instance.faults.hidden_from_operator = False

    def _instances_on(self, node: str) -> list[Instance]:
        instances = (each for cluster in self.clusters.values() for each in cluster.instances.values())
        return [each for each in instances if each.node == node]


def _write_first_status(cluster: Cluster) -> None:
    names, image = list(cluster.instances), cluster.spec["imageName"]
    tag = re.search(r":(\d+)[^/]*$", image.partition("@")[0])
    if tag is None:
        raise ValueError(f"the tag of {image} does not begin with a PostgreSQL version")
    cluster.write_status(
        currentPrimary=names[0],
        currentPrimaryTimestamp=micro_timestamp(cluster.now),
        image=image,
        instanceNames=names,
        instances=len(names),
        latestGeneratedNode=len(names),
        pgDataImageInfo={"image": image, "majorVersion": int(tag[1])},
        pvcCount=len(names),
        readService=f"{cluster.name}-r",
        systemID=str(7_500_000_000_000_000_000 + int(cluster.uid[:8], 16)),
        targetPrimary=names[0],
        targetPrimaryTimestamp=micro_timestamp(cluster.now),
        writeService=f"{cluster.name}-rw",
    )
    message = "A single, unique system ID was found across reporting instances."
    cluster.set_condition("ConsistentSystemID", True, "Unique", message)
    manager.report_archiving(cluster)


def _start_pods(cluster: Cluster, upgraded_from: str | None) -> None:
    current = cluster.template()
    old = current._replace(bootstrap=release(upgraded_from)) if upgraded_from else current
    pods = {}
    for instance in cluster.instances.values():
        replaced = 1 < instance.serial == len(cluster.instances)
        pod = pods[instance] = instance.pod = cluster.make_pod(instance, current if replaced else old)
        pod.ready, pod.started_at = True, cluster.now
    reporting.refresh_status(cluster)
    for instance, pod in pods.items():
        manager.start_postgres(cluster, instance, pod)
    reporting.note_instance_states(cluster)
    reporting.label_pods(cluster)
    replication.step(cluster)
