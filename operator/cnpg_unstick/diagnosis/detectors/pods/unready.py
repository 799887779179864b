"""A pod that does not become ready. For each, the first cause that fits is the one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.waits import is_out_of_space, log_for_hooks
from cnpg_unstick.diagnosis.detector import THE_LOOP, detector
from cnpg_unstick.diagnosis.detectors.jobs import init_container
from cnpg_unstick.diagnosis.detectors.nodes.attachment import multi_attach
from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import (
    closed_node_of,
    is_unschedulable,
    lost_node_of,
    volumes_if_unschedulable,
)
from cnpg_unstick.diagnosis.detectors.pods import rejoin, stranded
from cnpg_unstick.diagnosis.detectors.pods.never_ready import (
    never_ready,
    onset_of,
    replace_pod,
    since_unready,
    symptoms,
)
from cnpg_unstick.diagnosis.detectors.replication.streaming import cannot_follow
from cnpg_unstick.diagnosis.evidence import last_event, log_of, proven_by, quote_event
from cnpg_unstick.diagnosis.primary_first import primary_first
from cnpg_unstick.diagnosis.progress import may_be_rewinding, says_it_recovers
from cnpg_unstick.model.advice import advise, offer
from cnpg_unstick.model.commands import change, delete_unready, look
from cnpg_unstick.model.finding import Finding, FirstSeen, pod_ref
from cnpg_unstick.model.instance import Instance, Part
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.units import format_duration
from cnpg_unstick.model.verdict import Confidence, Reason

_WHEN_KILLED = (0, 137, 143)
_LONGER_THAN_A_CRASH = timedelta(minutes=2)


def _confirms_with(snapshot: Snapshot) -> Iterator[Subject]:
    yield Subject.INSTANCE_LOGS
    yield from volumes_if_unschedulable(snapshot)
    if any(stranded.manager_hangs(snapshot, pod) for pod in snapshot.instances):
        yield Subject.SETTINGS


@detector(
    reads=(Subject.EVENTS, Subject.NODES, *THE_LOOP), also_reads=log_for_hooks, confirms_with=_confirms_with
)
def not_ready(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    unready = [
        pod
        for pod in snapshot.instances
        if not (pod.ready or pod.terminating or cluster.is_fenced(pod.name) or is_out_of_space(snapshot, pod))
    ]
    if cluster.is_changing_primary:  # it has been told to stop
        unready = [pod for pod in unready if pod.name != cluster.current_primary]
    for pod in unready:
        causes = (_blocks_primary,) if _waits_for_a_node(snapshot, pod) else _CAUSES
        finding = next(filter(None, (cause(snapshot, pod) for cause in causes)), None)
        if finding is None:
            continue
        if _may_only_be_rewinding(snapshot, pod, finding.reason):
            finding = replace(finding, is_inconclusive=True)
        if pod is snapshot.primary:  # a standby that shows no fault of its own waits for it
            followers = (pod_ref(i.name) for i in unready if i is not pod and i.active and not i.trouble)
            finding = replace(finding, explains=tuple(followers))
        yield finding


def _waits_for_a_node(snapshot: Snapshot, pod: Instance) -> bool:
    """That has a finding of its own, and nothing else about the pod matters until it is over."""
    return any(awaited(snapshot, pod) for awaited in (lost_node_of, closed_node_of, multi_attach))


def _may_only_be_rewinding(snapshot: Snapshot, pod: Instance, reason: Reason) -> bool:
    """It has run for a while and is silent, and no log tells."""
    has_run_on = pod.running_since is not None and snapshot.now - pod.running_since > _LONGER_THAN_A_CRASH
    is_unseen = has_run_on and not (pod.status or log_of(snapshot, pod.name))
    is_suspect = reason is Reason.OUTDATED_POD_BROKEN or rejoin.was_demoted(snapshot, pod)
    return is_unseen and is_suspect and may_be_rewinding(snapshot, pod)


def _outlasts_its_probe(snapshot: Snapshot, pod: Instance) -> bool:
    """Its last run began while it was unready already, and lasted until the kubelet ended it."""
    if not (pod.last_run and pod.ready_changed_at and pod.trouble and pod.trouble.exit_code in _WHEN_KILLED):
        return False
    started, ended = pod.last_run
    return pod.ready_changed_at <= started and ended - started >= snapshot.cluster.start_delay


def _blocks_primary(snapshot: Snapshot, pod: Instance) -> Finding | None:
    cluster = snapshot.cluster
    primary = cluster.current_primary
    can_fail_over = any(i.ready for i in snapshot.instances) and cluster.phase != phases.RECREATING_PRIMARY
    if primary not in snapshot.missing or cluster.is_changing_primary or can_fail_over or pod.active:
        return None
    if finding := init_container.blocks_primary(snapshot, pod):
        return finding
    cures, delete = stranded.by_the_spec(snapshot, pod), delete_unready(pod.name)
    why = f"Delete {pod.name}, in which nothing runs. Its data stays, and the operator creates the primary's pod."
    if cures:
        advice = advise(why, delete)
    else:
        advice = offer(
            f"If the fault is in the spec, correct that first, or the primary will have it too. {why}", delete
        )
    return Finding(
        reason=Reason.POD_BLOCKS_PRIMARY,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=FirstSeen(),
        message=f"The primary, {primary}, has no pod, and the operator creates none while {pod.name} is pending.",
        evidence=(*symptoms(snapshot, pod), *(f"{cure.how}." for cure in cures)),
        advice=primary_first(snapshot, advice),
    )


def _volume_missing(snapshot: Snapshot, pod: Instance) -> Finding | None:
    """As when `kubectl cnpg destroy` deletes the pod first, and the operator replaces it before the PVCs go."""
    says_so = is_unschedulable(pod) and pod.trouble and "persistentvolumeclaim" in pod.trouble.detail
    if not says_so or snapshot.pvcs is None or snapshot.pvcs_of(pod.name) or pod.name in snapshot.kept_pvcs:
        return None
    if pod is snapshot.primary:
        advice = advise("Look for a retained volume before anything else.", look("get", "pv"))
    else:
        advice = advise(
            f"Delete {pod.name}, which holds no data, and the operator goes on.",
            change(Step(Action.CLEAR_POD, pod.name), "delete", "pod", pod.name),
        )
    return Finding(
        reason=Reason.VOLUME_MISSING,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=since_unready(snapshot, pod),
        message=f"{pod.name} waits for PVC {listed(pod.pvcs)}, which is gone. The operator creates no PVC while a "
        "pod is pending.",
        advice=advice,
    )


def _start_delay_too_short(snapshot: Snapshot, pod: Instance) -> Finding | None:
    log = log_of(snapshot, pod.name)
    kill, replays = last_event(snapshot, pod.name, "Killing", saying="startup probe"), log.all(Sign.REPLAYING)
    if (
        not (kill or _outlasts_its_probe(snapshot, pod))
        or not (replays or says_it_recovers(pod))
        or log.faults
    ):
        return None
    if Part.PROBES in (pod.template.stale_parts or ()):
        cure = offer(
            "Only a new pod gets the new startDelay. Delete this one just after the kubelet's next kill.",
            delete_unready(pod.name),
        )
    else:
        cure = advise(
            f"Raise spec.startDelay, now {format_duration(snapshot.cluster.start_delay)}, to well over the time that "
            "recovery takes. Then run explain again: only a new pod gets it."
        )
    beginnings = [line for line in replays if line.text.startswith("redo starts")]
    return Finding(
        reason=Reason.START_DELAY_TOO_SHORT,
        subject=pod_ref(pod.name),
        confidence=proven_by(kill and replays),
        onset=since_unready(snapshot, pod),
        message=f"Crash recovery on {pod.name} takes longer than its startup probe allows, so the kubelet kills it, "
        "and it starts over.",
        evidence=(*quote_event(kill), *log.quote(next(reversed(beginnings or replays), None))),
        advice=advise("See how far it gets.", look("logs", pod.name, "-c", "postgres", "--previous")) + cure,
    )


def _outdated(snapshot: Snapshot, pod: Instance) -> Finding | None:
    cures = stranded.by_the_spec(snapshot, pod)
    archiver = snapshot.cluster.archiver_plugin
    if archiver and not pod.template.has_sidecar and rejoin.was_demoted(snapshot, pod):
        how = f"{pod.name} lacks the sidecar of {archiver}, so it cannot archive its WAL"
        cures.append(stranded.Cure(how, proven=True))
    if not cures:
        return None
    return Finding(
        reason=Reason.OUTDATED_POD_BROKEN,
        subject=pod_ref(pod.name),
        confidence=proven_by(any(cure.proven for cure in cures)),
        onset=onset_of(snapshot, pod),
        message=f"{pod.name} cannot start on a spec that has since changed, and the operator replaces "
        "only pods that are ready.",
        evidence=(*symptoms(snapshot, pod), *(f"{cure.how}." for cure in cures)),
        advice=advise(f"Replace {pod.name}. Its data stays.", replace_pod(snapshot, pod)),
    )


def _stranded(snapshot: Snapshot, pod: Instance) -> Finding | None:
    cure = stranded.by_its_state(snapshot, pod)
    if cure is None:
        return None
    return Finding(
        reason=Reason.POD_STRANDED,
        subject=pod_ref(pod.name),
        confidence=proven_by(cure.proven),
        onset=since_unready(snapshot, pod),
        message=f"{pod.name} will never be ready: {cure.how}. The operator replaces only pods that are ready.",
        evidence=() if pod.exited_at and not cure.line else log_of(snapshot, pod.name).quote(cure.line),
        advice=advise(f"Replace {pod.name}. Its data stays.", replace_pod(snapshot, pod)),
    )


def _cannot_follow(snapshot: Snapshot, pod: Instance) -> Finding | None:
    is_standby = pod.name not in (snapshot.cluster.current_primary, snapshot.cluster.target_primary)
    return cannot_follow(snapshot, pod, since_unready(snapshot, pod)) if is_standby else None


_CAUSES = (
    _blocks_primary,
    _volume_missing,
    init_container.unfinished,
    _start_delay_too_short,
    _stranded,
    _outdated,
    _cannot_follow,
    rejoin.cannot_rewind,
    rejoin.cannot_archive,
    never_ready,
)
