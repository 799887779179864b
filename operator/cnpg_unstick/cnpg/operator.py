"""Which operator is in charge of a Cluster, and whether its plugins are up."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.releases import Version, is_unknown, parse_version, version_of_commit
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

_CLOCK_SLACK = timedelta(seconds=15)


def runs_operator_executable(snapshot: Snapshot, instance: Instance) -> bool:
    return instance.status is not None and instance.status.executable in snapshot.cluster.operator_executables


def manager_version(instance: Instance) -> Version | None:
    """The manager's own word. The bootstrap image is a fallback: an in-place update leaves it stale."""
    if instance.status:
        return parse_version(instance.status.manager_version)
    return parse_version(instance.template.bootstrap_image)


def operator_version(snapshot: Snapshot) -> Version | None:
    """Of the operator that last reconciled this Cluster, from the best evidence there is."""
    for instance in snapshot.instances:
        if runs_operator_executable(snapshot, instance):
            return manager_version(instance)
    if version := version_of_commit(snapshot.cluster.operator_commit):
        return version
    # The operator stamps its version on every pod, old ones too. It says nothing about the pod.
    stamps = {instance.annotations.get("cnpg.io/operatorVersion") for instance in snapshot.instances}
    if len(stamps) == 1 and (version := parse_version(stamps.pop())):
        return version
    return parse_version(snapshot.operator.image) if snapshot.operator else None


def unknown_release(snapshot: Snapshot) -> Version | None:
    """The operator's version, if the table of releases lacks it."""
    version = operator_version(snapshot)
    return version if is_unknown(version) else None


def unknown_release_of(operator: Operator | None) -> Version | None:
    """Where no Cluster is at hand, only the image tells."""
    version = parse_version(operator.image) if operator else None
    return version if is_unknown(version) else None


def is_of_unknown_make(instance: Instance) -> bool:
    """Whether the operator that wrote this pod may have put things in it that we have never seen."""
    stamp = instance.annotations.get("cnpg.io/operatorVersion")
    return is_unknown(parse_version(instance.template.bootstrap_image) or parse_version(stamp))


def has_unknown_phase(snapshot: Snapshot) -> bool:
    """It may name a passing moment, a chosen wait or a stop."""
    return snapshot.cluster.phase not in phases.KNOWN and unknown_release(snapshot) is not None


def plugin_outage(snapshot: Snapshot) -> str | None:
    """Before 1.27 a failing plugin sets no phase, so its Deployment is looked at too."""
    if snapshot.operator and (
        down := plugin_without_pods(snapshot.operator, snapshot.cluster.needed_plugins)
    ):
        return down
    if snapshot.cluster.phase in phases.PLUGIN_FAILURE:
        return "the phase reports a plugin failure"
    return None


def plugin_without_pods(operator: Operator, plugins: Iterable[str]) -> str | None:
    """The operator calls a plugin's Service, so a retired Deployment beside one that runs is no outage."""
    for plugin in plugins:
        stem = plugin.partition(".")[0]
        down = [name for name in operator.neighbours_down if name.endswith(stem)]
        if down and not any(stem in name for name in operator.neighbours_up):
            return f"Deployment {down[0]}, of plugin {plugin}, has no available pod"
    return None


def operator_outage(operator: Operator, now: datetime) -> tuple[str, datetime | None] | None:
    """What is wrong with the operator, and since when."""
    if (loop := operator.crash_loop) and loop.holds_at(now):
        why = f" for want of the right to {listed(loop.missing_rights)}" if loop.missing_rights else ""
        return f"its pod {operator.namespace}/{loop.pod} keeps exiting{why}", loop.began
    if not operator.available:
        # Scaled to zero it stays `Available`, and only its Lease tells when it left.
        since = operator.lease_expires_at or operator.available_changed_at
        return f"Deployment {operator.namespace}/{operator.name} has no available pod", since
    if operator.lease_expires_at and now > operator.lease_expires_at + _CLOCK_SLACK:
        return f"nobody renews the operator's Lease in {operator.namespace}", operator.lease_expires_at
    return None
