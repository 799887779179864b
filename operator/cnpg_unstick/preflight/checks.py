"""The repair's guards, asked about the operator's own plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cnpg_unstick.model.needs import Need, TryReplacement
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import GuardName, Reason
from cnpg_unstick.preflight.rollout import Rollout, with_assumptions
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse
from cnpg_unstick.repair.guards.table import GUARDS

_GUARDS = {guard.name: guard for guard in GUARDS}


@dataclass(frozen=True, slots=True)
class Check:
    """A refusal stalls the rollout if it is proven or `stalls` says so. Any other leaves it in doubt."""

    guard: GuardName
    of_each_step: bool = False  # otherwise asked once, of the Cluster as it is
    stalls: bool = False
    reason: Reason | None = None


CHECKS = (
    Check(GuardName.OPERATOR_RUNNING),
    Check(GuardName.OPERATOR_WOULD_RECREATE, stalls=True),
    Check(GuardName.OTHERS_READY, stalls=True),
    Check(GuardName.PRIMARY_STABLE),
    Check(GuardName.ARCHIVING_WORKS, of_each_step=True, reason=Reason.ARCHIVING_FAILING),
    Check(GuardName.PRIMARY_CAN_REJOIN, of_each_step=True),
    Check(GuardName.REPLACEMENT_ADMITTED, of_each_step=True, reason=Reason.POD_CREATION_REFUSED),
    Check(GuardName.REPLACEMENT_CAN_START, of_each_step=True, reason=Reason.POD_NEVER_READY),
    Check(GuardName.VOLUMES_SAFE, of_each_step=True),
)


def answer_to(check: Check, snapshot: Snapshot, rollout: Rollout) -> Answer:
    """The gravest of its answers. A waiver stands in for a missing right, and cannot unsay a refusal."""
    guard = _GUARDS[check.guard]
    answers = [answer for context in _contexts(check, snapshot, rollout) if (answer := guard.allows(context))]
    if guard.waivable and guard.name in snapshot.policy.waive:
        answers = [answer for answer in answers if isinstance(answer, Refuse) and answer.proven]
    return min(answers, key=_gravity, default=None)


def first_refused(name: GuardName, rollout: Rollout) -> GuardContext | None:
    guard = _GUARDS[name]
    steps = (context for context in rollout.each_step() if guard.applies_to(context.step))
    return next((context for context in steps if isinstance(guard.allows(context), Refuse)), None)


def needs_of_checks(snapshot: Snapshot, rollout: Rollout, checks: Sequence[Check]) -> set[Need]:
    """One dry run speaks for every pod, as all are made from one spec."""
    needs: set[Need] = set()
    for check in checks:
        guard = _GUARDS[check.guard]
        for context in _contexts(check, snapshot, rollout):
            needs.update(guard.needs, guard.also_needs(context))
    tried = {TryReplacement(pod.name) for pod in (snapshot.standbys or snapshot.instances)[:1]}
    return {need for need in needs if not isinstance(need, TryReplacement)} | (tried if needs else set())


def _gravity(answer: Refuse | CannotTell) -> int:
    return 2 if isinstance(answer, CannotTell) else int(not answer.proven)


def _contexts(check: Check, snapshot: Snapshot, rollout: Rollout) -> Iterator[GuardContext]:
    if not rollout.plan.steps:
        return
    if not check.of_each_step:
        # A step that removes no pod, so that none is excused: the operator replaces only pods that are ready.
        state = with_assumptions(snapshot)
        yield rollout.before(Step(Action.SWITCHOVER, state.cluster.current_primary), state)
        return
    for context in rollout.each_step():
        if _GUARDS[check.guard].applies_to(context.step):
            tried = snapshot.admission
            answer = tried.get(context.step.pod) or next(iter(tried.values()), None)
            admission = {context.step.pod: answer} if answer else {}
            yield replace(context, snapshot=replace(context.snapshot, admission=admission))
