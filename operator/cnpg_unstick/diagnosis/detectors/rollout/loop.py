"""RolloutLoop: the operator finds each replacement outdated again."""

from collections.abc import Iterator
from datetime import timedelta

from cnpg_unstick.diagnosis.detector import detector, reading
from cnpg_unstick.diagnosis.evidence import proven_by
from cnpg_unstick.diagnosis.webhooks import matching_webhooks
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import operator_logs
from cnpg_unstick.model.finding import AtOnce, Finding, Since, pod_ref
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason

_LOOP = 3
_CURRENT = timedelta(minutes=10)  # past a burst, the operator's client posts one Event in five minutes
_SPARED = timedelta(minutes=2)  # the operator deletes an outdated pod as soon as it is ready
_PHASE_LEADS_EVENT = timedelta(seconds=5)


@detector(reads=(Subject.EVENTS,), confirms_with=reading(Subject.WEBHOOKS))
def replaces_for_ever(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = snapshot.cluster
    upgrades = [
        (e.last_at, e) for e in snapshot.events or () if e.reason == "UpgradingInstance" and e.last_at
    ]
    if not upgrades or not cluster.condition_is("Ready", "False"):
        return
    last_at, event = max(upgrades, key=lambda upgrade: upgrade[0])
    if event.count < _LOOP or snapshot.now - last_at > _CURRENT:
        return

    pod = event.message.rpartition(" ")[2]
    instance = snapshot.instance(pod)
    if instance and instance.up and snapshot.now - (instance.ready_changed_at or snapshot.now) > _SPARED:
        return
    rewrites = _rewrites(instance)
    unready_since = cluster.conditions["Ready"].changed_at
    # A count also grows over separate rollouts that each finished, and then the Cluster was Ready between.
    in_one_rollout = bool(
        event.first_at and unready_since and event.first_at >= unready_since - _PHASE_LEADS_EVENT
    )
    if not rewrites and not (in_one_rollout and _has_outrun_the_spec(snapshot, event.count)):
        return
    began = max(filter(None, (event.first_at, unready_since)), default=last_at)
    suspects = matching_webhooks(snapshot, pod)
    yield Finding(
        subject=pod_ref(pod),
        reason=Reason.ROLLOUT_LOOP,
        confidence=proven_by(rewrites),
        message=f"The operator keeps replacing {pod}, and finds each replacement outdated again.",
        evidence=(
            *rewrites,
            *([f"Mutating webhooks that match the pod: {listed(suspects)}."] if suspects else ()),
        ),
        advice=advise(
            "Exempt CloudNativePG's pods from whatever changes them, or give the rewritten images to the "
            "operator (OPERATOR_IMAGE_NAME) and the Cluster. The operator's log says what it finds outdated.",
            operator_logs(snapshot.operator),
        ),
        onset=AtOnce(began) if rewrites else Since(began),
    )


def may_loop_unseen(snapshot: Snapshot) -> str | None:
    """Only the Events count the replacements, and each round of a loop looks like progress."""
    rewritten = [pod.name for pod in snapshot.instances if _rewrites(pod)]
    if not rewritten or Subject.EVENTS not in snapshot.gaps:
        return None
    return (
        f"Admission gave {listed(rewritten)} other images than the operator asked for, so it may replace pods for "
        f"ever. {snapshot.why_unknown(Subject.EVENTS)}"
    )


def _has_outrun_the_spec(snapshot: Snapshot, replacements: int) -> bool:
    """Each edit of the spec is a good reason for one more replacement."""
    return replacements >= snapshot.cluster.generation or replacements >= 3 * _LOOP


def _rewrites(instance: Instance | None) -> list[str]:
    if instance is None:
        return []
    pairs = (
        (instance.template.bootstrap_image, instance.bootstrap_image),
        (instance.template.image, instance.image),
    )
    return [f"The operator asks for {asked}, and the pod gets {got}." for asked, got in pairs if asked != got]
