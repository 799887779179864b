"""Whether the operator would replace a pod, once its gates are open."""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.operator import RESTARTED_AT, runs_operator_executable
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.snapshot import Snapshot

# The operator reads these off the pod itself, whatever cnpg.io/reconcilePodSpec says.
_NEVER_FROZEN = (Part.STORAGE,)


def fresh_bootstrap_image(snapshot: Snapshot) -> str | None:
    """The Deployment names it, unless the operator's ConfigMap overrides that. Only a pod can show the latter."""
    cluster, operator = snapshot.cluster, snapshot.operator
    named = operator.bootstrap_image if operator else None
    current = [i for i in snapshot.instances if runs_operator_executable(snapshot, i)]
    if cluster.updates_in_place or not current or any(i.template.bootstrap_image == named for i in current):
        return named
    youngest = max(current, key=lambda instance: instance.created_at or snapshot.now)
    leads_since = operator.lease_acquired_at if operator else None
    may_predate_it = leads_since and youngest.created_at and youngest.created_at < leads_since
    # An operator that wanted another image would not have let the Cluster rest.
    if may_predate_it and not (cluster.phase == phases.HEALTHY and snapshot.all_up):
        return named
    return youngest.template.bootstrap_image


def has_old_manager(snapshot: Snapshot, instance: Instance) -> bool:
    """The operator goes by the image's name, whatever version is in it."""
    if fresh := fresh_bootstrap_image(snapshot):
        return instance.template.bootstrap_image != fresh
    is_known = instance.status and instance.status.executable and snapshot.cluster.operator_executables
    return bool(is_known) and not runs_operator_executable(snapshot, instance)


def changes(snapshot: Snapshot, instance: Instance) -> dict[Part, str]:
    """How a replacement would differ, the manager aside."""
    image, made_with = snapshot.cluster.image, instance.template.image
    found = (
        {Part.IMAGE: f"{instance.name} has image {made_with}. The spec now says {image}"}
        if image and made_with not in (None, image)
        else {}
    )
    for part in instance.template.stale_parts or ():
        if part in _NEVER_FROZEN or not snapshot.cluster.pod_spec_frozen:
            found[part] = f"{instance.name} differs from the spec in its {part}"
    return found


def spec_changes(snapshot: Snapshot, instance: Instance) -> list[str]:
    return list(changes(snapshot, instance).values())


def why_outdated(snapshot: Snapshot, instance: Instance) -> list[str]:
    """The operator's reasons for replacing this pod. Settings that await a restart are not among them."""
    cluster, template, status = snapshot.cluster, instance.template, instance.status
    reasons = spec_changes(snapshot, instance)
    minds_the_manager = not cluster.updates_in_place and not cluster.pod_spec_frozen
    if minds_the_manager and has_old_manager(snapshot, instance):
        reasons.append(f"{instance.name} was made by another version of the operator")
    # It compares the images that the pod got, and not those that it asked for.
    if instance.image not in (None, template.image, cluster.image) or (
        minds_the_manager and instance.bootstrap_image not in (None, template.bootstrap_image)
    ):
        reasons.append(f"Admission gave {instance.name} other images than the operator asked for")
    if cluster.restart_requested_at not in (None, instance.annotations.get(RESTARTED_AT)):
        reasons.append(f"A restart of {instance.name} was requested")
    if instance.ready and status and not (status.executable or status.restarting or status.rewinding):
        reasons.append(f"The manager of {instance.name} reports no executable")
    return reasons
