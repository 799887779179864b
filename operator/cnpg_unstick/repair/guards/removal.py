"""Can the Cluster do without this pod, and would its replacement be admitted?"""

from cnpg_unstick.diagnosis.detectors.replication.replay import limit_that_paused
from cnpg_unstick.diagnosis.refusals import explain_refusal
from cnpg_unstick.model.needs import Need, TryReplacement
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse, no_status
from cnpg_unstick.repair.steps.table import pod_to_return


def not_primary(s: GuardContext) -> Answer:
    cluster, pod, primary = s.snapshot.cluster, s.pod, s.snapshot.primary
    if pod is None or primary is None:
        return CannotTell(f"{s.step.pod} or the primary has no pod.")
    named = pod.name in (cluster.current_primary, cluster.target_primary)
    if named or pod.role not in ("replica", None) or (pod.status and pod.status.is_primary):
        return Refuse(f"{pod.name} is, or may be, the primary, and only a standby's pod is replaced.")
    if primary.status is None:
        return no_status(primary)
    if not primary.status.is_primary:
        return Refuse(
            f"No other pod is proven to be the primary: {primary.name} says it is not. Find out why."
        )
    return None


def replacement_admitted(s: GuardContext) -> Answer:
    name = pod_to_return(s.step, s.snapshot)
    answer = s.snapshot.admission.get(name)
    if answer is None or answer.accepted is None:
        return CannotTell(f"No dry run of {name} was made{f': {answer.message}' if answer else '.'}")
    if answer.accepted:
        return None
    cause, remedy = explain_refusal(s.snapshot, name, answer.message)
    return Refuse(
        f'{name} would not come back. {cause} It says "{answer.message}".', proven=True, way_out=remedy
    )


def dry_run_and_suspects(s: GuardContext) -> list[Need]:
    name = pod_to_return(s.step, s.snapshot)
    answer = s.snapshot.admission.get(name)
    return [Subject.WEBHOOKS] if answer and answer.accepted is False else [TryReplacement(name)]


def commits_continue(s: GuardContext) -> Answer:
    """The other kinds of synchronous replication lower their demand while a standby is away."""
    snapshot, synchronous = s.snapshot, s.snapshot.cluster.postgres.synchronous
    if synchronous is None or not synchronous.required:
        return None
    if snapshot.primary is None or snapshot.primary.status is None:
        return CannotTell("The primary does not say which standbys stream.")
    # Standbys outside the Cluster are not reported, and so are not counted on.
    streaming = {name for name, link in snapshot.primary.status.standbys.items() if link.streaming}
    if s.step.pod not in streaming or len(streaming) - 1 >= synchronous.number:
        return None
    return Refuse(
        f"Commits would block while {s.step.pod} is away: synchronous replication requires {synchronous.number} "
        f"and {len(streaming) - 1} would remain. Use dataDurability: preferred meanwhile, or accept that pause."
    )


def pause_explained(s: GuardContext) -> Answer:
    """A restart ends a pause for good, and someone may have paused replay to save data from a mistake."""
    pod = s.pod
    if not (pod and pod.status and pod.status.replay_paused) or limit_that_paused(s.snapshot, pod):
        return None
    return CannotTell(
        f"Replay is paused on {pod.name}, and no line of its log shows that a limit did that. Confirm that nobody "
        "paused it on purpose."
    )


def log_if_paused(s: GuardContext) -> list[Subject]:
    return [Subject.INSTANCE_LOGS] if s.pod and s.pod.status and s.pod.status.replay_paused else []
