"""The operator's own rollout, once every gate ahead of it is open."""

from typing import NamedTuple

from cnpg_unstick.sandbox.model import phases
from cnpg_unstick.sandbox.model.cluster import RESTART_ANNOTATION, Cluster
from cnpg_unstick.sandbox.model.history import OPERATOR
from cnpg_unstick.sandbox.model.instance import Instance, Stage


class _Need(NamedTuple):
    why: str
    restart_is_enough: bool = False


def ranked(cluster: Cluster) -> list[Instance]:
    """The active instances, the best primary first."""

    def rank(each: Instance) -> tuple[bool, bool, float, float, str]:
        known = each.stage is Stage.RUNNING
        return not each.answers_operator, not each.leads, -each.received * known, -each.replayed, each.name

    return sorted((each for each in cluster.instances.values() if each.pod and each.pod.active), key=rank)


def roll_one_pod(cluster: Cluster) -> bool:
    """Whether there is a pod to roll. Standbys go first, starting with the one furthest behind."""
    primary = cluster.primary
    standbys = [each for each in ranked(cluster) if each is not primary]
    for standby in reversed(standbys):
        if need := _need(cluster, standby):
            cluster.set_phase(phases.UPGRADING, f"Restarting instance {standby.name}, because: {need.why}")
            _replace(cluster, standby)
            return True
    need = _need(cluster, primary)
    if need is None or primary.awaits_decrease:  # its manager sees to a decrease
        return False
    _roll_primary(cluster, need, standbys)
    return True


def successor_off_a_cordoned_node(cluster: Cluster) -> Instance | None:
    """Whatever primaryUpdateStrategy says, once every standby is ready on a node that is not."""
    cordoned, primary = cluster.environment.cordoned_nodes, cluster.primary
    if primary.node not in cordoned or cluster.down or cluster.phase == phases.RECREATING_PRIMARY:
        return None
    standbys = [each for each in ranked(cluster) if each is not primary]
    if any(each.node in cordoned for each in standbys):
        return None
    return next((each for each in standbys if each.streaming), None)


def would_disturb(cluster: Cluster) -> bool:
    """Whether, with every gate open, it would take an instance down unasked."""
    standbys = [each for each in cluster.instances.values() if each is not cluster.primary]
    lacks_successor = standbys and not any(each.streaming for each in standbys)
    spares_primary = cluster.spec.get("primaryUpdateStrategy") == "supervised" or (
        cluster.spec.get("primaryUpdateMethod") == "switchover" and lacks_successor
    )
    rolled = standbys if spares_primary else cluster.instances.values()
    return any(_need(cluster, each) for each in rolled) or bool(successor_off_a_cordoned_node(cluster))


def upgrade_managers_in_place(cluster: Cluster) -> bool:
    operator = cluster.environment.operator
    if not operator.updates_in_place:
        return False
    upgraded = False
    for name, instance in cluster.instances.items():
        if (pod := instance.pod) and pod.manager is not operator.release:
            pod.manager, pod.configuration_revision, upgraded = operator.release, 0, True
            cluster.record_event("InstanceManagerUpgraded", f"Instance manager has been upgraded on {name}")
    return upgraded


def _roll_primary(cluster: Cluster, need: _Need, standbys: list[Instance]) -> None:
    primary = cluster.primary
    if cluster.spec.get("primaryUpdateStrategy") == "supervised":
        cluster.set_phase(phases.WAITING_FOR_USER, "User must issue a supervised switchover")
    elif cluster.spec.get("primaryUpdateMethod", "restart") == "restart":
        if need.restart_is_enough and primary.pod:
            primary.pod.restart_stamp = cluster.annotations.get(RESTART_ANNOTATION)
            cluster.set_phase(phases.RESTARTING_IN_PLACE, need.why)
        else:
            cluster.set_phase(phases.RECREATING_PRIMARY, need.why)
            _replace(cluster, primary)
    elif not standbys:
        reason = f"The primary instance needs to be restarted: {primary.name}, reason: {need.why}"
        cluster.set_phase(phases.UPGRADING, reason)
        _replace(cluster, primary)
    elif (successor := standbys[0]).streaming:
        cluster.record_event(
            "Switchover", f"Initiating switchover to {successor.name} to upgrade {primary.name}"
        )
        cluster.set_target(successor.name, OPERATOR)


def _replace(cluster: Cluster, instance: Instance) -> None:
    cluster.record_event("UpgradingInstance", f"Upgrading instance {instance.name}")
    cluster.delete_pod(instance.name, OPERATOR)


def _need(cluster: Cluster, instance: Instance) -> _Need | None:
    pod = instance.pod
    if pod is None or not instance.up:
        return None
    has, wanted = pod.template, cluster.template()
    if has.image != wanted.image:
        return _Need(f"the instance is using a different image: {has.image} -> {wanted.image}")
    if cluster.annotations.get(RESTART_ANNOTATION, pod.restart_stamp) != pod.restart_stamp:
        return _Need("cluster has been explicitly restarted via annotation", restart_is_enough=True)
    if cluster.annotations.get("cnpg.io/reconcilePodSpec") != "disabled":
        if has.bootstrap is not wanted.bootstrap and not cluster.environment.operator.updates_in_place:
            images = f"{has.bootstrap.image} -> {wanted.bootstrap.image}"
            return _Need(f"the instance is using an old bootstrap container image: {images}")
        if has.settings != wanted.settings:
            return _Need("original and target PodSpec differ in containers")
    if instance.awaits_restart:
        return _Need("Postgres needs a restart to apply some configuration changes", restart_is_enough=True)
    return None
