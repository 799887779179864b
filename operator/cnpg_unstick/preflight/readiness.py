"""Whether a rollout would finish, whatever the operator's version."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.causes import CAUSES, Trait, has_trait
from cnpg_unstick.diagnosis.detectors.primary.token import renew_every_pod
from cnpg_unstick.diagnosis.diagnose import diagnose
from cnpg_unstick.diagnosis.evidence import log_of
from cnpg_unstick.diagnosis.refusals import lacks_own_account
from cnpg_unstick.model.advice import Vetted, advise
from cnpg_unstick.model.commands import ask_us
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.log import Sign
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import GuardName, Kind, Reason, State, Verdict
from cnpg_unstick.preflight.checks import CHECKS, Check, answer_to, needs_of_checks
from cnpg_unstick.preflight.references import referenced, reported_missing
from cnpg_unstick.preflight.rollout import Rollout, unasked
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.repair.guards.context import CannotTell, Refuse
from cnpg_unstick.repair.vetting import vet

# Each completes "whether …".
QUESTIONS: dict[str, str] = {
    GuardName.OPERATOR_RUNNING: "the operator runs",
    GuardName.OPERATOR_WOULD_RECREATE: "the operator gets as far as creating a pod",
    GuardName.OTHERS_READY: "every instance is ready and streams",
    GuardName.PRIMARY_STABLE: "there is one primary",
    GuardName.ARCHIVING_WORKS: "WAL is archived",
    GuardName.PRIMARY_CAN_REJOIN: "the primary has the archiver's sidecar",
    GuardName.REPLACEMENT_ADMITTED: "a new pod is admitted",
    GuardName.REPLACEMENT_CAN_START: "a node suits a new pod",
    GuardName.VOLUMES_SAFE: "the PVCs are sound",
    GuardName.NO_LOGICAL_SLOTS: "a logical slot would be lost",
    GuardName.CONFIGURATION_LOADS: "PostgreSQL accepts its configuration",
}
_ASKED_OF_INSTANCES = (
    GuardName.OTHERS_READY,
    GuardName.PRIMARY_STABLE,
    GuardName.ARCHIVING_WORKS,
    GuardName.NO_LOGICAL_SLOTS,
)

_ASK_POSTGRES = (
    "A rejected setting would keep new pods from starting, and the primary's log was not seen as far back as its "
    "last reload. To rule that out, look for an error in its views pg_file_settings and pg_hba_file_rules."
)


@dataclass(frozen=True, slots=True)
class Obstacle:
    reason: Reason | None
    message: str
    remedy: Vetted = field(default_factory=Vetted)


@dataclass(slots=True)
class Readiness:
    obstacles: list[Obstacle] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)
    advice: Vetted = field(default_factory=Vetted)  # for a doubt


def needs_of_readiness(snapshot: Snapshot, rollout: Rollout, checks: Sequence[Check] = CHECKS) -> set[Need]:
    needs = needs_of_checks(snapshot, rollout, checks)
    return needs | {Subject.EVENTS} if needs and referenced(snapshot) else needs


def readiness_of(
    snapshot: Snapshot,
    verdict: Verdict,
    rollout: Rollout,
    *,
    live: bool,
    curable: Collection[Reason],
    checks: Sequence[Check] = CHECKS,
) -> Readiness:
    """What cannot be told of a `live` Cluster is a doubt. Files are judged on what they show.

    `curable`: the stalls that the change to come may well end.
    """
    ready, rolls = Readiness(), bool(rollout.plan.steps)
    _judge_today(ready, snapshot, verdict, curable, rolls)
    if not rolls:
        return ready
    is_explained = bool(ready.obstacles or ready.doubts) or verdict.reason in curable
    if unasked(snapshot):
        ready.unchecked.update(_ASKED_OF_INSTANCES)
    if Subject.PODS in snapshot.gaps and snapshot.cluster.archiver_plugin:
        ready.unchecked.add(GuardName.PRIMARY_CAN_REJOIN)
    for check in checks:
        if check.guard is GuardName.OPERATOR_RUNNING and Reason.OPERATOR_UNAVAILABLE in curable:
            continue
        if check.guard is GuardName.OPERATOR_WOULD_RECREATE and not snapshot.cluster.phase and not live:
            ready.unchecked.add(check.guard)  # its waits set the spec against the status
            continue
        answer = answer_to(check, snapshot, rollout)
        is_told = check.reason is not None and any(each.reason is check.reason for each in ready.obstacles)
        if isinstance(answer, CannotTell):
            _leave_open(ready, check.guard, answer.message, live)
        elif answer and not is_told and (answer.proven or not is_explained):
            _heed(ready, check, answer, snapshot, verdict)
    _follow_references(ready, snapshot)
    if not _last_load_is_seen(snapshot):
        ready.unchecked.add(GuardName.CONFIGURATION_LOADS)
        ready.notes += [_ASK_POSTGRES] if live and not is_explained else []
    return ready


def _judge_today(
    ready: Readiness, snapshot: Snapshot, verdict: Verdict, curable: Collection[Reason], rolls: bool
) -> None:
    if (
        verdict.state is State.STALLED
        and verdict.reason not in curable
        and _bears_on_it(snapshot, verdict.reason)
    ):
        cause = f"It is stalled already: {_with_its_cause(verdict)}"
        ready.obstacles.append(Obstacle(verdict.reason, cause, verdict.advice))
    elif has_trait(verdict.reason, Trait.HOLDS_ROLLOUTS) and rolls:
        cause = f"A rollout would wait. {verdict.message}"
        ready.obstacles.append(Obstacle(verdict.reason, cause, verdict.advice))
    elif verdict.state in (State.WAITING, State.STALLED):
        ready.notes.append(f"It is {verdict.state} now ({verdict.reason}).")
    if rolls:
        ready.doubts += (
            risk.message for risk in verdict.risks if has_trait(risk.reason, Trait.UPSETS_ROLLOUTS)
        )
    if verdict.state is not State.HEALTHY:
        _judge_what_has_yet_to_last(ready, snapshot, verdict, curable)
    if verdict.state is State.UNKNOWN and not (ready.doubts or _only_lacks_answers(snapshot)):
        ready.doubts.append(f"It may be stalled already. {verdict.message}")


def _bears_on_it(snapshot: Snapshot, reason: Reason | None) -> bool:
    """The operator deletes an only instance's pod itself, which no budget refuses."""
    return reason is not Reason.DRAIN_BLOCKED or snapshot.cluster.instances > 1


def _judge_what_has_yet_to_last(
    ready: Readiness, snapshot: Snapshot, verdict: Verdict, curable: Collection[Reason]
) -> None:
    """A verdict gives trouble time to pass. A gate cannot."""
    impatient = replace(snapshot, policy=replace(snapshot.policy, stall_after=timedelta()))
    for finding in diagnose(impatient).findings:
        if (
            CAUSES[finding.reason].kind is not Kind.STALL
            or finding.is_inconclusive
            or finding.reason in (verdict.reason, *curable)
        ):
            continue
        # In a rollout, a new standby is ready a moment before it streams.
        is_idle = finding.reason is Reason.STANDBY_NOT_STREAMING and snapshot.cluster.phase == phases.HEALTHY
        if has_trait(finding.reason, Trait.NEVER_PASSES) or is_idle:
            later = decide(impatient).verdict  # only a verdict's advice has met the guards
            advice = later.advice if later.reason is finding.reason else _explain(snapshot)
            ready.obstacles.append(Obstacle(finding.reason, _with_its_cause(finding), advice))
        elif verdict.state is not State.STALLED:
            ready.doubts.append(
                f"It is not at rest. If that lasts, it is {finding.reason}: {finding.message}"
            )
            ready.advice = _explain(snapshot)


def _with_its_cause(found: Verdict | Finding) -> str:
    """The first line of evidence names the cause, as which parameter. `explain` has the rest."""
    return " ".join((found.message, *found.evidence[:1]))


def _last_load_is_seen(snapshot: Snapshot) -> bool:
    """On a busy primary a rejected reload soon leaves the log's tail. A start since the last edit settles it."""
    primary, edited_at = snapshot.primary, snapshot.cluster.spec_changed_at
    if primary is None:
        return False
    if primary.ready and primary.running_since and edited_at and primary.running_since > edited_at:
        return True
    return log_of(snapshot, primary.name).last(Sign.STARTING, Sign.RELOADING) is not None


def _explain(snapshot: Snapshot) -> Vetted:
    explain = ask_us("explain", snapshot.cluster.name, "--stall-after=1s")
    return vet(snapshot, advise("If it lasts, see what it is.", explain))


def _only_lacks_answers(snapshot: Snapshot) -> bool:
    looks_well = snapshot.cluster.phase in ("", phases.HEALTHY)
    return looks_well and unasked(snapshot) and all(i.up and not i.status_error for i in snapshot.instances)


def _leave_open(ready: Readiness, name: str, why: str, live: bool) -> None:
    ready.unchecked.add(name)
    if live:
        ready.doubts.append(f"Whether {QUESTIONS[name]} is unknown. {why}")


def _heed(ready: Readiness, check: Check, refusal: Refuse, snapshot: Snapshot, verdict: Verdict) -> None:
    if check.guard is GuardName.REPLACEMENT_ADMITTED and lacks_own_account(snapshot, refusal.message):
        _weigh_void_tokens(ready, snapshot)
    elif refusal.proven or (check.stalls and verdict.state is not State.PROGRESSING):
        ready.obstacles.append(Obstacle(check.reason, refusal.message, vet(snapshot, refusal.way_out)))
    else:
        ready.doubts.append(refusal.message)


def _weigh_void_tokens(ready: Readiness, snapshot: Snapshot) -> None:
    """A lone instance gets a new pod, and with that a new token."""
    gone = f"ServiceAccount {snapshot.cluster.name} was deleted. The operator makes it again at its next pass"
    if snapshot.standbys:
        cause = f"{gone}, but the tokens of the running pods stay void."
        ready.obstacles.append(
            Obstacle(Reason.TOKEN_REFUSED, cause, vet(snapshot, renew_every_pod(snapshot)))
        )
    else:
        ready.unchecked.add(GuardName.REPLACEMENT_ADMITTED)
        ready.doubts.append(f"{gone}. Until then, a dry run cannot show whether a new pod is admitted.")


def _follow_references(ready: Readiness, snapshot: Snapshot) -> None:
    missing = reported_missing(snapshot)
    if missing:
        cause = f"A new pod could not start: an Event says that {listed(missing)} was not found."
        remedy = vet(snapshot, advise("Restore it, or take it out of the spec."))
        ready.obstacles.append(Obstacle(Reason.POD_NEVER_READY, cause, remedy))
    if others := [name for name in referenced(snapshot) if name not in missing]:
        ready.notes.append(f"A new pod needs {listed(others)}. Make sure that each exists: none is read.")
