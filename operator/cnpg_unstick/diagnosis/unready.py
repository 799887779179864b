"""A pod that does not become ready: OutdatedPodBroken, ArchivingFailing or PodNeverReady."""

from cnpg_unstick.cnpg.outdated import changes, has_old_manager
from cnpg_unstick.model.finding import Finding, SinceLastProgress
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Action, Confidence, Reason, Step

_ARCHIVING = "ContinuousArchiving"
_CAN_BREAK_A_POD = (Part.IMAGE, Part.RESOURCES, Part.NODE_SELECTOR)


def find(snapshot: Snapshot) -> Finding | None:
    unready = [
        i
        for i in snapshot.instances
        if not i.ready and not i.terminating and not snapshot.cluster.is_fenced(i.name)
    ]
    # With the primary down, the standbys' troubles follow from that.
    unready.sort(key=lambda instance: instance.name != snapshot.cluster.current_primary)
    if not unready:
        return None
    instance = unready[0]
    return (
        _broken(snapshot, instance) or _cannot_archive(snapshot, instance) or _never_ready(snapshot, instance)
    )


def _was_demoted(snapshot: Snapshot, instance: Instance) -> bool:
    """It is no longer the primary, and was there when the primary changed."""
    changed_at = snapshot.cluster.primary_changed_at
    is_standby = instance.name != snapshot.cluster.current_primary
    return is_standby and bool(changed_at and instance.created_at and instance.created_at < changed_at)


def _cures(snapshot: Snapshot, instance: Instance) -> list[str]:
    """The ways in which a replacement would differ that bear on this pod's trouble."""
    cures = []
    if trouble := instance.trouble:
        cures += [how for part, how in changes(snapshot, instance).items() if part in _CAN_BREAK_A_POD]
        if trouble.container == "bootstrap-controller" and has_old_manager(snapshot, instance):
            cures.append("its bootstrap image is no longer the operator's")
    archiver = snapshot.cluster.archiver_plugin
    if archiver and not instance.template.has_sidecar and _was_demoted(snapshot, instance):
        cures.append(f"it lacks the sidecar of {archiver}, without which it cannot archive its WAL")
    return cures


def _broken(snapshot: Snapshot, instance: Instance) -> Finding | None:
    cluster, cures = snapshot.cluster, _cures(snapshot, instance)
    if not cures or instance.name in (cluster.current_primary, cluster.target_primary):
        return None
    return Finding(
        reason=Reason.OUTDATED_POD_BROKEN,
        confidence=Confidence.PROVEN,
        message=f"{instance.name} cannot start on a spec that has since changed, and the operator replaces "
        "only pods that are ready.",
        evidence=(*_symptoms(instance), *(f"A replacement would differ: {cure}." for cure in cures)),
        next_step="Replace that pod: "
        + snapshot.command(
            "kubectl", "delete", "pod", instance.name, performs=Step(Action.RESTART, instance.name)
        ),
        pods=(instance.name,),
        onset=SinceLastProgress(instance.ready_changed_at),
    )


def _cannot_archive(snapshot: Snapshot, instance: Instance) -> Finding | None:
    cluster = snapshot.cluster
    if not (cluster.condition_is(_ARCHIVING, "False") and _was_demoted(snapshot, instance)):
        return None
    if instance.trouble and instance.trouble.kind != "crash":
        return None
    return Finding(
        reason=Reason.ARCHIVING_FAILING,
        confidence=Confidence.LIKELY,
        message=f"{instance.name} has not rejoined since the primary changed. A former primary first archives "
        "its remaining WAL, and archiving is failing.",
        evidence=(f"{_ARCHIVING} is False: {cluster.conditions[_ARCHIVING].message}",),
        next_step="Fix archiving, and it rejoins by itself. Deleting the pod does not help, and deleting its "
        "volume loses that WAL: " + snapshot.command("kubectl", "logs", instance.name, "--all-containers"),
        onset=SinceLastProgress(instance.ready_changed_at),
    )


def _never_ready(snapshot: Snapshot, instance: Instance) -> Finding:
    trouble = instance.trouble
    if trouble is None or trouble.kind == "crash":
        container = trouble.container if trouble else "postgres"
        look = snapshot.command("kubectl", "logs", instance.name, "-c", container)
    else:
        look = snapshot.command("kubectl", "describe", "pod", instance.name)
    return Finding(
        reason=Reason.POD_NEVER_READY,
        confidence=Confidence.PROVEN if trouble else Confidence.LIKELY,
        message=f"{instance.name} is not ready, and the operator waits for it.",
        evidence=_symptoms(instance),
        next_step="Deleting the pod is unlikely to help. Fix the cause: " + look,
        onset=SinceLastProgress(instance.ready_changed_at or instance.created_at),
    )


def _symptoms(instance: Instance) -> tuple[str, ...]:
    if instance.trouble:
        return (f"{instance.name}: {instance.trouble.detail}.",)
    if instance.running_since and instance.status_error:
        return (f"{instance.name} runs, but /pg/status fails: {instance.status_error}",)
    return ()
