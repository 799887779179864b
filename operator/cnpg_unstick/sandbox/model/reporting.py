"""What the operator writes down about a Cluster on every pass."""

from cnpg_unstick.sandbox.model.cluster import Cluster
from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.model.environment import NODES
from cnpg_unstick.sandbox.model.instance import PENDING, Stage


def refresh_status(cluster: Cluster) -> None:
    operator = cluster.environment.operator
    groups: dict[str, list[str]] = {}
    for name, instance in cluster.instances.items():
        if (pod := instance.pod) and pod.deleted_at is None:
            group = "healthy" if pod.ready else "failed" if pod.stage in PENDING else "replicating"
            groups.setdefault(group, []).append(name)
    cluster.write_status(
        availableArchitectures=[{"goArch": "amd64", "hash": operator.release.executable_hash}],
        cloudNativePGCommitHash=operator.release.commit,
        cloudNativePGOperatorHash=operator.release.executable_hash,
        danglingPVC=[name for name, each in cluster.instances.items() if not each.pod] or None,
        healthyPVC=[name for name, each in cluster.instances.items() if each.pod] or None,
        image=cluster.spec["imageName"],
        instancesStatus=groups or None,
        jobCount=1 if cluster.faults.job_running else None,
        onlineUpdateEnabled=operator.updates_in_place or None,
        readyInstances=len(groups.get("healthy", ())) or None,
        topology=_topology(cluster),
    )


def note_instance_states(cluster: Cluster) -> None:
    states: Json = {}
    for name, instance in cluster.instances.items():
        if (pod := instance.pod) and pod.active:
            states[name] = {"ip": pod.address, "isPrimary": False}
            if pod.stage is Stage.RUNNING:
                is_primary = instance.leads and not cluster.is_replica
                states[name] |= {"isPrimary": is_primary, "timeLineID": instance.timeline}
    cluster.write_status(instancesReportedState=states or None, timelineID=cluster.primary.timeline)


def label_pods(cluster: Cluster) -> None:
    primary = cluster.primary
    for instance in cluster.instances.values():
        if pod := instance.pod:
            pod.stamped_version = cluster.environment.operator.release.version
            if pod.active:
                pod.role = "primary" if instance is primary else "replica"


def _topology(cluster: Cluster) -> Json:
    constraint = cluster.spec.get("postgresql", {}).get("syncReplicaElectionConstraint", {})
    labels = constraint.get("nodeLabelsAntiAffinity", ())
    places = {
        name: {label: NODES[instance.node].get(label, "") for label in labels}
        for name, instance in cluster.instances.items()
        if instance.pod
    }
    if not places:
        return {"successfullyExtracted": True}
    return {"instances": places, "nodesUsed": len(places), "successfullyExtracted": True}
