"""PodNeverReady: what an unready pod shows, where nothing says that a new one would do better."""

from cnpg_unstick.cnpg.outdated import spec_changes
from cnpg_unstick.diagnosis.detectors.nodes.fit import make_room, why_nowhere
from cnpg_unstick.diagnosis.detectors.pods import stranded
from cnpg_unstick.diagnosis.detectors.primary.rejected import FIELDS
from cnpg_unstick.diagnosis.evidence import log_of, proven_by, unbound_pvcs
from cnpg_unstick.diagnosis.progress import is_recovering, says_it_recovers
from cnpg_unstick.model.advice import Advice, Command, advise, offer
from cnpg_unstick.model.commands import change, logs, look
from cnpg_unstick.model.finding import Finding, Onset, Since, SinceLastProgress, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.log import InstanceLine, Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason

_OF_THE_CONFIGURATION = {**FIELDS, Sign.MISSING_LIBRARY: "spec.postgresql.shared_preload_libraries"}


def since_unready(snapshot: Snapshot, pod: Instance) -> Since:
    return Since(pod.ready_changed_at or pod.created_at or snapshot.now)


def onset_of(snapshot: Snapshot, pod: Instance) -> Onset:
    """A pod that visibly fails is not waiting for anything else in the Cluster."""
    began = pod.ready_changed_at or pod.created_at
    fails = pod.trouble and not is_recovering(snapshot, pod)
    return Since(began) if began and fails else SinceLastProgress(began)


def replace_pod(snapshot: Snapshot, pod: Instance) -> Command:
    action = Action.DELETE_PRIMARY if pod.name == snapshot.cluster.current_primary else Action.RESTART
    return change(Step(action, pod.name), "delete", "pod", pod.name)


def never_ready(snapshot: Snapshot, pod: Instance) -> Finding:
    log, trouble, hangs = log_of(snapshot, pod.name), pod.trouble, stranded.manager_hangs(snapshot, pod)
    has_run = trouble.kind == "crash" if trouble else pod.active
    line = log.after(Sign.ACCEPTING).cause if has_run else None
    is_named = bool(trouble and (not has_run or "OOM" in trouble.detail)) or bool(
        stranded.setup_failure(snapshot, pod)
    )
    outdated = spec_changes(snapshot, pod)[:1]
    new_pod = replace_pod(snapshot, pod)
    advice = _where_to_look(pod, line, has_run=has_run, is_named=is_named)
    if trouble and trouble.kind == "scheduling":
        advice = make_room(snapshot, pod.name, trouble)
    elif line and _awaits_a_try_with_a_new_spec(snapshot, pod, line):
        advice = advise(
            "The spec seems to have been corrected since. If so, PostgreSQL starts at the kubelet's next attempt, "
            "within five minutes."
        ) + offer(f"To try at once, replace {pod.name}. Its data stays.", new_pod)
    elif not line and (hangs or (outdated and stranded.was_never_ready(pod) and not is_named)):
        advice += offer(
            "If the spec has been corrected since, only a new pod gets that. Its data stays.", new_pod
        )
    elif hangs or is_named:
        advice += advise("If you correct the spec, run explain again: this pod will not pick that up.")
    elif trouble and line and line.sign in _OF_THE_CONFIGURATION:
        advice += advise(
            "Once it is corrected, the kubelet's next attempt takes that up, within five minutes."
        )
    # Its log alone tells recovery that advances from recovery that does not.
    may_advance = says_it_recovers(pod) and not log and not trouble
    message = f"{pod.name} is not ready, and the operator waits for it."
    if hangs:
        message = f"PostgreSQL has failed to start on {pod.name}, and its manager does not try again."
    elif may_advance:
        message = f"PostgreSQL is still recovering on {pod.name}, and nothing shows whether it advances."
    return Finding(
        reason=Reason.POD_NEVER_READY,
        subject=pod_ref(pod.name),
        confidence=proven_by(line or is_named),
        onset=onset_of(snapshot, pod),
        message=message,
        evidence=(*symptoms(snapshot, pod), *(f"{how}. Nothing ties that to its fault." for how in outdated)),
        advice=advice,
        is_inconclusive=may_advance,
    )


def _awaits_a_try_with_a_new_spec(snapshot: Snapshot, pod: Instance, cause: InstanceLine) -> bool:
    """Each run of the container writes PostgreSQL's configuration afresh."""
    if cause.sign not in _OF_THE_CONFIGURATION or pod.running_since or pod.last_run is None:
        return False
    cluster = snapshot.cluster
    corrected = stranded.is_corrected(cluster.postgres, cause) if cause.subject else None
    edited = cluster.spec_changed_at is not None and cluster.spec_changed_at > pod.last_run[0]
    return edited if corrected is None else corrected


def _where_to_look(pod: Instance, line: InstanceLine | None, *, has_run: bool, is_named: bool) -> Advice:
    container = pod.trouble.container if pod.trouble else "postgres"
    where = logs(pod.name, container) if has_run else look("describe", "pod", pod.name)
    if line and line.sign is Sign.MISSING_LIBRARY:
        what = f"library {line.subject} out of {_OF_THE_CONFIGURATION[line.sign]}"
        return advise(f"Take {what}, or use an image that has it. The whole error is in the log.", where)
    if line and line.sign in FIELDS:
        return advise(
            f"Correct {line.subject or 'the line'} in {FIELDS[line.sign]}. The whole error is in the log.",
            where,
        )
    if line or is_named:
        return advise(f"Fix the error that keeps {pod.name} from starting. See all of it.", where)
    return advise(f"Find out why {pod.name} is not ready.", where)


def symptoms(snapshot: Snapshot, pod: Instance) -> tuple[str, ...]:
    node, trouble = snapshot.node_of(pod), pod.trouble
    if node and not node.ready:
        return (f"Its node, {node.name}, is not ready.",)
    if mount := stranded.setup_failure(snapshot, pod):
        return (f"{pod.name}: {mount}",)
    if trouble and (trouble.kind != "crash" or trouble.container != "postgres"):
        return (
            f"{pod.name}: {trouble.detail}.",
            *why_nowhere(snapshot, pod.name, trouble),
            *unbound_pvcs(snapshot, pod.name),
        )
    if not trouble and not pod.active:
        return (f"{pod.name} is Pending{'' if pod.node else ', and no scheduler has taken it'}.",)
    log = log_of(snapshot, pod.name)
    cause = log.after(Sign.ACCEPTING).cause
    if trouble:
        exits = f"{pod.name}: {trouble.detail if trouble.exit_code else 'PostgreSQL keeps stopping'}."
        return (*log.quote(cause), exits) if cause else (exits, *log.quote(None))
    if pod.status_error and not cause:
        return (f"{pod.name} runs, but /pg/status fails: {pod.status_error}", *log.quote(None))
    return log.quote(cause)
