"""VolumeAttachedElsewhere: a pod has moved, and its volume is still attached to the node that it left."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.detectors.nodes.cures import declare_off
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import since_first_down, volumes_of
from cnpg_unstick.diagnosis.evidence import failure_to_set_up, quote_event
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.model.advice import Advice, advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.related import Event
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


def multi_attach(snapshot: Snapshot, pod: Instance) -> Event | None:
    """Kubernetes says it once, and keeps the Event for an hour after the volume has come."""
    event = failure_to_set_up(snapshot, pod.name)
    is_waiting = pod.inactive and not (pod.trouble or pod.terminating)
    if not (event and is_waiting):
        return None
    events = (e for e in snapshot.events or () if e.about == pod.name and "Multi-Attach" in e.message)
    refusal = next(events, None)
    return refusal if refusal is event or _holder(snapshot, pod) else None


def _holder(snapshot: Snapshot, pod: Instance) -> Node | None:
    handles = {snapshot.volume_handles.get(volume) for volume in volumes_of(snapshot, pod.name)}
    others = (node for node in snapshot.nodes or () if node.name != pod.node)
    return next((node for node in others if not handles.isdisjoint(node.attached)), None)


def _volumes_if_refused(snapshot: Snapshot) -> list[Subject]:
    return [Subject.VOLUMES] if any("Multi-Attach" in e.message for e in snapshot.events or ()) else []


@detector(reads=(Subject.EVENTS, Subject.NODES, Subject.PVCS), also_reads=_volumes_if_refused)
def attached_elsewhere(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in snapshot.instances:
        if event := multi_attach(snapshot, pod):
            holder = _holder(snapshot, pod)
            yield Finding(
                reason=Reason.VOLUME_ATTACHED_ELSEWHERE,
                subject=Ref("Node", holder.name) if holder else pod_ref(pod.name),
                confidence=Confidence.PROVEN if holder else Confidence.LIKELY,
                onset=since_first_down(snapshot, [pod], Reason.VOLUME_ATTACHED_ELSEWHERE),
                message=f"{pod.name} cannot start on {pod.node}, because its volume is still attached to "
                f"{f'node {holder.name}' if holder else 'another node'}. PostgreSQL may still run there.",
                evidence=quote_event(event),
                advice=_cure(snapshot, pod, holder),
                explains=(pod_ref(pod.name),),
            )


def _cure(snapshot: Snapshot, pod: Instance, holder: Node | None) -> Advice:
    never = "Do not force the detach or delete the VolumeAttachment: two servers could write to one volume."
    if holder is None:
        return advise(f"{never} See which node has it.", look("get", "volumeattachments"))
    describe = look("describe", "node", holder.name)
    if holder.ready:
        return advise(
            f"{never} Have {holder.name} let go of it: look at its kubelet and its CSI driver, or restart it.",
            describe,
        )
    return advise(f"{never} Bring {holder.name} back.", describe) + primary_first(
        snapshot, declare_off(holder.name, [pod], "the volume is detached")
    )
