"""The primary runs, or the standby that should take over, but its manager is shut out of the API."""

from collections.abc import Iterator
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.checks import archiving
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.reported import log_while_reported
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import RESUMES_OPERATOR, annotate, look
from cnpg_unstick.model.finding import Finding, Since, pod_ref
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Confidence, Reason

_STILL_SAID = timedelta(minutes=1)  # it says so at every readiness probe
_TWO_PROBES = timedelta(seconds=25)
_ONLY_A_NEW_POD = (
    "A token ends with its ServiceAccount, even if that is created again. Only a new pod gets another."
)


@detector(also_reads=log_while_reported(Reason.TOKEN_REFUSED, Reason.LONE_TOKEN_REFUSED), when_quiet=True)
def refused(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    pod = snapshot.instance(cluster.target_primary)
    if pod is None or not pod.up:
        return
    log = log_of(snapshot, pod.name)
    line = log.last(Sign.TOKEN_REFUSED)
    if line is None or snapshot.now - line.at > _STILL_SAID:
        return
    if pod.name == cluster.current_primary:
        effect, advice = "it takes up no new setting or certificate", renew_every_pod(snapshot)
    else:
        effect = "it cannot take over as primary"
        advice = advise(
            f"If you delete {pod.name}, the operator chooses again, and may take a standby that is further behind. "
            "Compare the standbys first.",
            look("cnpg", "status", cluster.name),
        )
    # Alone it holds nothing up, and its next rollout cures it.
    is_alone = cluster.instances == 1 and not snapshot.standbys and cluster.phase == phases.HEALTHY
    if is_alone and archiving(snapshot).fails:  # the archiver reads its credentials with that token
        is_alone, effect = False, "it cannot archive its WAL"
    yield Finding(
        reason=Reason.LONE_TOKEN_REFUSED if is_alone else Reason.TOKEN_REFUSED,
        subject=pod_ref(pod.name),
        confidence=Confidence.PROVEN,
        onset=Since(line.first_at),
        message=f"The API server refuses the token of {pod.name}, so {effect}.",
        interim=f"The API server has begun to refuse the token of {pod.name}.",
        evidence=(*log.quote(line), _ONLY_A_NEW_POD),
        advice=advice,
    )


@detector(also_reads=log_while_reported(Reason.PRIMARY_CUT_OFF_FROM_API), when_quiet=True)
def unanswered(snapshot: Snapshot) -> Iterator[Finding]:
    """Only a risk: its probe waits half a second, so a slow API server looks alike."""
    name = snapshot.cluster.current_primary
    log = log_of(snapshot, name)
    line = log.last(Sign.API_SILENT)
    if line and snapshot.primary_is_up and snapshot.now - line.at < _TWO_PROBES:
        yield Finding(
            reason=Reason.PRIMARY_CUT_OFF_FROM_API,
            subject=pod_ref(name),
            confidence=Confidence.LIKELY,
            onset=Since(line.first_at),
            message=f"The manager of {name} gets no answer from the API server in time. If it is cut off, it takes up "
            "no new setting, and stops PostgreSQL once a standby goes away, as in any rollout.",
            evidence=log.quote(line),
            advice=advise(
                f"Start no rollout. Let {name} reach the API server. Most often a network policy blocks it.",
                look("get", "networkpolicies"),
            ),
        )


def renew_every_pod(snapshot: Snapshot) -> Advice:
    """A primary that reaches neither the API server nor one of its standbys fails its liveness probe."""
    cluster = snapshot.cluster
    caution = advise(
        "Remove no pod, and start no rollout: the primary could decide that it is isolated, and stop while no "
        "standby can take over."
    )
    return (
        (caution if snapshot.standbys else ())
        + offer(
            "Hibernation replaces every pod with no failover, but it is a short outage. When that suits you.",
            annotate(cluster, Step(Action.HIBERNATE), "cnpg.io/hibernation=on"),
        )
        + offer("When the pods are gone.", annotate(cluster, RESUMES_OPERATOR, "cnpg.io/hibernation=off"))
    )
