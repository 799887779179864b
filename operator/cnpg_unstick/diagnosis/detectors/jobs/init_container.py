"""The init container that does a Job's work after 1.30 does not finish: BootstrapFailed and BootstrapStuck."""

from cnpg_unstick.cnpg.filling import JOIN, is_yet_to_be_filled, name_of
from cnpg_unstick.diagnosis.detectors.jobs.filling import CHOOSE_ANOTHER_ARCHIVE, hang_of
from cnpg_unstick.diagnosis.detectors.pods import stranded
from cnpg_unstick.diagnosis.evidence import log_of, proven_by
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import delete_unready, logs, look
from cnpg_unstick.model.finding import Finding, FirstSeen, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Filler, Instance, Trouble
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, Reason

_NO_POD_MEANWHILE = "The operator neither creates nor replaces a pod while one is pending."


def _is_on_a_silent_node(snapshot: Snapshot, pod: Instance) -> bool:
    """What the pod's status says is old then."""
    node = snapshot.node_of(pod)
    return node is not None and not node.ready


def blocks_primary(snapshot: Snapshot, pod: Instance) -> Finding | None:
    """Of a primary that awaits its pod."""
    primary, filler = snapshot.cluster.current_primary, pod.filling
    if not (filler and is_yet_to_be_filled(snapshot, pod)) or _is_on_a_silent_node(snapshot, pod):
        return None
    why = (
        f"Delete {pod.name}, which holds no data of its own. The operator creates the primary's pod first, and then "
        f"starts the {name_of(filler)} afresh."
    )
    return Finding(
        reason=Reason.POD_BLOCKS_PRIMARY,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=FirstSeen(),
        message=f"The primary, {primary}, has no pod. The operator creates none until the {name_of(filler)} of "
        f"{pod.name} has finished, and that needs the primary.",
        evidence=(_NO_POD_MEANWHILE,),
        advice=primary_first(snapshot, advise(why, delete_unready(pod.name))),
    )


def unfinished(snapshot: Snapshot, pod: Instance) -> Finding | None:
    """None until it is that container's turn, since the pod is like any other that does not start."""
    filler, trouble = pod.filling, pod.trouble
    if filler is None or _is_on_a_silent_node(snapshot, pod):
        return None
    if trouble and trouble.container == filler.container:
        return _fails(snapshot, pod, filler, trouble)
    return _stuck(snapshot, pod, filler) if filler.running_since else None


def _fails(snapshot: Snapshot, pod: Instance, filler: Filler, trouble: Trouble) -> Finding | None:
    cures = [cure for cure in stranded.by_the_spec(snapshot, pod) if cure.proven]
    if cures and snapshot.cluster.current_primary:
        return None  # it is stranded on an outdated spec, which has a repair
    log, crashes = log_of(snapshot, pod.name), trouble.kind == "crash"
    where = logs(pod.name, filler.container) if crashes else look("describe", "pod", pod.name)
    return Finding(
        reason=Reason.BOOTSTRAP_FAILED,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=SinceLastProgress(pod.created_at),
        message=f"The {name_of(filler)} of {pod.name} {'fails' if crashes else 'cannot run'}: {trouble.detail}.",
        evidence=(
            *(log.quote(log.cause) if crashes else ()),
            *(f"{c.how}." for c in cures),
            _NO_POD_MEANWHILE,
        ),
        advice=advise("Read its error.", where) + _after_a_failure(snapshot, pod, is_corrected=bool(cures)),
    )


def _after_a_failure(snapshot: Snapshot, pod: Instance, *, is_corrected: bool) -> Advice:
    cause = log_of(snapshot, pod.name).cause
    if cause and cause.sign is Sign.ARCHIVE_NOT_EMPTY:
        return CHOOSE_ANOTHER_ARCHIVE
    if not is_yet_to_be_filled(snapshot, pod):
        return _mind_the_data(snapshot, pod) or advise("Fix the cause, and the kubelet tries again.")
    if is_corrected:
        why = f"The spec is right now. Delete {pod.name}, which holds no data yet, and the operator starts afresh."
        return advise(why, delete_unready(pod.name))
    return advise("Fix the cause, and the kubelet tries again within five minutes.") + offer(
        "A pod keeps the image, the environment and the bootstrap options that it was made with. If you correct "
        f"those in the spec, delete {pod.name}.",
        delete_unready(pod.name),
    )


def _mind_the_data(snapshot: Snapshot, pod: Instance) -> Advice:
    if not any(pvc.usable for pvc in snapshot.pvcs_of(pod.name)):
        return ()
    return advise(
        f"Discard nothing: the volume of {pod.name} was filled before. That container runs again after a restart of "
        "its node, and renames a data directory that it finds."
    )


def _stuck(snapshot: Snapshot, pod: Instance, filler: Filler) -> Finding:
    log, primary, work = log_of(snapshot, pod.name), snapshot.primary, name_of(filler)
    is_idle_join = filler.task == JOIN and primary is not None and primary.status is not None
    hang = hang_of(work, log.cause, is_idle_join=is_idle_join)
    return Finding(
        reason=Reason.BOOTSTRAP_STUCK,
        subject=pod_ref(pod.name),
        confidence=proven_by(log.cause),
        # A join that has copied its data takes a while to flush it, and that moment shows nowhere.
        onset=FirstSeen() if is_idle_join and snapshot.history else SinceLastProgress(filler.running_since),
        message=f"The {work} of {pod.name} {hang.what}",
        interim=f"The {work} of {pod.name} is running.",
        evidence=(*log.quote(log.cause), _NO_POD_MEANWHILE),
        advice=advise(hang.cure, logs(pod.name, filler.container)) + _mind_the_data(snapshot, pod),
        is_inconclusive=hang.is_silent,
    )
