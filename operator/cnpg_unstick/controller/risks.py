"""Which risks stand, and what the AtRisk condition and its Events say of them. Pure."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from cnpg_unstick.diagnosis.causes import CAUSES, shown_only_in
from cnpg_unstick.diagnosis.reported import Risk, heading, risks_in
from cnpg_unstick.execution.advance import Outcome
from cnpg_unstick.execution.events import PendingEvent
from cnpg_unstick.model.cluster import Condition
from cnpg_unstick.model.finding import pod_ref
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Ref, State, Verdict

_OR_ACCEPTED = f"or {PREFIX}ignore accepts it"


def sources_of(risks: Iterable[Risk]) -> set[Subject]:
    """What has to be read to see them end."""
    return {subject for risk in risks for subject in shown_only_in(risk.reason)}


def standing(outcome: Outcome, known: Sequence[Risk], asked_for: Collection[Subject]) -> tuple[Risk, ...]:
    """Those that this reading shows, and those known before that it does not show to be over."""
    shown = [Risk(str(each.reason), each.subject) for each in outcome.decision.verdict.risks]
    ignored = outcome.snapshot.policy.ignore
    held = [
        risk
        for risk in known
        if risk not in shown
        and risk.reason.lower() not in ignored
        and not _is_over(outcome, risk, asked_for)
        and (risk.subject or all(risk.reason != other.reason for other in shown))
    ]
    # A read that fails changes nothing, not even their order.
    return tuple(dict.fromkeys((*known,) if held and {*shown, *held} == set(known) else (*shown, *held)))


def _is_over(outcome: Outcome, risk: Risk, asked_for: Collection[Subject]) -> bool:
    snapshot, record = outcome.snapshot, outcome.record
    stopped_early = outcome.decision.is_final or (record is not None and record.stage is Stage.ACTIVE)
    if stopped_early or outcome.decision.verdict.state in (State.UNKNOWN, State.PROGRESSING):
        return False
    if snapshot.failed_reads.keys() - {pod.name for pod in snapshot.instances if not pod.up}:
        return False
    if any(subject in snapshot.gaps or subject not in asked_for for subject in shown_only_in(risk.reason)):
        return False
    return _has_heard_its_instances(snapshot, risk) and not _is_still_found(snapshot, risk)


def _has_heard_its_instances(snapshot: Snapshot, risk: Risk) -> bool:
    cluster = snapshot.cluster
    names = {cluster.current_primary}
    for name in cluster.instance_names:
        pvcs = (Ref("PersistentVolumeClaim", name + storage.suffix) for storage in cluster.storage)
        if risk.subject in (pod_ref(name), *pvcs):
            names.add(name)
    return cluster.is_hibernating or all(
        pod and pod.up and pod.status for pod in map(snapshot.instance, names)
    )


def _is_still_found(snapshot: Snapshot, risk: Risk) -> bool:
    """Progress in the Cluster starts a finding's clock again, and the verdict leaves it out until that runs down."""
    detectors = (each for cause in CAUSES.values() if cause.reason == risk.reason for each in cause.found_by)
    return any(
        finding.reason == risk.reason and risk.subject in (None, finding.subject)
        for each in detectors
        for finding in each.detect(snapshot)
    )


def wanted(verdict: Verdict, risks: Sequence[Risk], before: Condition | None) -> Condition | None:
    """Nothing until the first risk."""
    if not risks:
        return before and Condition("False", "NoRisk", f"Each risk is over, {_OR_ACCEPTED}.")
    messages = {Risk(each.reason, each.subject): each.message for each in verdict.risks}
    if tuple(risks) == risks_in(before) and not messages.keys() >= set(risks):
        return before
    sentences = (messages.get(risk, f"Cannot confirm yet that {risk} is over.") for risk in risks)
    return Condition("True", risks[0].reason, " ".join((heading(risks), *sentences, _next_step(verdict))))


def _next_step(verdict: Verdict) -> str:
    return f"Next: cnpg-unstick explain -n {verdict.namespace} {verdict.name}"


def events(verdict: Verdict, before: Condition | None, after: Condition) -> Iterator[PendingEvent]:
    """One for each reason that comes or goes. Each is named after what the objects say, as a successor would."""
    were, are = (dict.fromkeys(risk.reason for risk in risks_in(each)) for each in (before, after))
    occasion = f"{before and before.changed_at} {list(were)}"
    for reason in are:
        found = [each for each in verdict.risks if each.reason == reason]
        if found and reason not in were:
            message = " ".join((*(each.message for each in found), _next_step(verdict)))
            yield PendingEvent(f"{occasion} {found[0].since}", reason, message, warning=True)
    for reason in were:
        if reason not in are:
            message = f"The risk {reason} is over, {_OR_ACCEPTED}."
            yield PendingEvent(f"{occasion} {reason}", "RiskEnded", message, warning=False)
