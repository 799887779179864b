"""Which findings stand, and in what order. Nothing else chooses the lead."""

from collections.abc import Iterable
from functools import partial

from cnpg_unstick.diagnosis.causes import CAUSES, Stage, Trait, has_trait
from cnpg_unstick.model.finding import Finding, pod_ref
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Kind, Reason

_ROW = {reason: number for number, reason in enumerate(CAUSES)}


def ranked(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Finding]:
    """A last resort stands only where nothing else accounts for it."""
    standing: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: (_is_last_resort(finding), _ROW[finding.reason])):
        if not (_is_last_resort(finding) and any(_accounts_for(other, finding) for other in standing)):
            standing.append(finding)
    return sorted(standing, key=partial(_rank, snapshot))


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Without those that an earlier one explains. A risk is about another day, so nothing explains it."""
    standing: list[Finding] = []
    for finding in findings:
        is_risk = CAUSES[finding.reason].kind is Kind.RISK
        if is_risk or not any(finding.subject in earlier.explains for earlier in standing):
            standing.append(finding)
    return standing


def holds_back(ahead: Finding, repaired: Finding) -> bool:
    """Whether it has to be dealt with before a cause that ranks lower is repaired."""
    return ahead.reason is not repaired.reason and not has_trait(ahead.reason, Trait.NO_OBSTACLE)


def _is_last_resort(finding: Finding) -> bool:
    return CAUSES[finding.reason].stage is Stage.LAST_RESORT


def _accounts_for(other: Finding, last_resort: Finding) -> bool:
    """Any cause accounts for a loop that does not end. An instance that does not work takes one that bears on it."""
    cause = CAUSES[other.reason]
    if cause.kind is Kind.RISK:
        return False
    if last_resort.subject.kind != "Pod" or last_resort.subject in (other.subject, *other.explains):
        return True
    return other.reason is Reason.UNEXPLAINED or (cause.kind is Kind.STALL and cause.stage <= Stage.PODS)


def _rank(snapshot: Snapshot, finding: Finding) -> tuple[int, ...]:
    cause = CAUSES[finding.reason]
    pod = snapshot.instance(finding.subject.name) if finding.subject.kind == "Pod" else None
    is_node = finding.subject.kind == "Node"
    is_primary = pod_ref(snapshot.cluster.current_primary) in (
        finding.explains if is_node else [finding.subject]
    )
    is_pending = is_node or bool(pod and pod.inactive)
    # A wait is good news, so it hides no stall, unless the owner has stopped the operator or the database.
    yields = cause.kind is Kind.WAIT and cause.stage is not Stage.OWNER and not is_primary
    # The standbys wait for the primary, and no pod is created while another is pending.
    among_pods = (not is_primary, not is_pending) if cause.stage is Stage.PODS else (False, False)
    return cause.kind is Kind.RISK, yields, cause.stage, *among_pods, _ROW[finding.reason]
