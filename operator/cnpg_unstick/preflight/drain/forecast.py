"""Whether a drain would finish, what clients would see, and whether each pod would run again."""

from dataclasses import dataclass, replace

from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason, State, Verdict
from cnpg_unstick.preflight.drain.account import QUESTIONS, Account, Fate, account_of
from cnpg_unstick.preflight.drain.endings import Gravity
from cnpg_unstick.preflight.drain.facts import Drain, Facts
from cnpg_unstick.preflight.drain.placement import Placer
from cnpg_unstick.preflight.drain.today import readiness_for, to_be_evicted, without_a_node
from cnpg_unstick.preflight.prediction import Disruption, Outlook, Prediction, safe, unforeseeable
from cnpg_unstick.preflight.readiness import Obstacle, Readiness


@dataclass(frozen=True, slots=True)
class Affected:
    name: str
    node: str | None
    fate: Fate | None = None  # None: it is unknown, or depends on the order of the evictions


@dataclass(frozen=True, slots=True)
class Forecast:
    prediction: Prediction
    finishes: bool | None = None  # likewise
    instances: tuple[Affected, ...] = ()

    @property
    def is_untouched(self) -> bool:
        return self.prediction.outlook is Outlook.SAFE and not self.instances


def forecast(snapshot: Snapshot, verdict: Verdict, facts: Facts, drain: Drain, *, live: bool) -> Forecast:
    """`verdict` is the Cluster's state today. What cannot be told of a `live` Cluster makes it Unknown."""
    if Subject.PODS in snapshot.gaps or (not snapshot.cluster.phase and not snapshot.instances and not live):
        why = f"Which nodes it runs on is unknown. {snapshot.why_unknown(Subject.PODS)}"
        return Forecast(unforeseeable(verdict, why))
    affected = _affected(snapshot, facts, drain)
    if not affected:
        untouched = safe(verdict, "It has no instance on these nodes.", disruption=Disruption.NONE)
        return Forecast(untouched, finishes=True)
    if snapshot.cluster.is_hibernating and not snapshot.instances:
        note = (
            f"To wake up, {listed(each.name for each in affected)} may need one of these nodes and its disks."
        )
        asleep = safe(verdict, "It is hibernated, and has no pod to evict.", disruption=Disruption.NONE)
        return Forecast(replace(asleep, notes=(note,)), finishes=True, instances=tuple(affected))
    ready = readiness_for(snapshot, verdict, drain, live=live)
    account = account_of(snapshot, facts, drain, ready, live=live)
    if verdict.reason is Reason.DRAIN_BLOCKED and verdict.state is State.STALLED and account.finishes:
        ready.doubts.append(f"A drain is blocked already. {verdict.message}")
        account.finishes = None
    return Forecast(
        _prediction(verdict, ready, account),
        account.finishes,
        tuple(replace(each, fate=account.fates.get(each.name)) for each in affected),
    )


def needs_room(snapshot: Snapshot, facts: Facts, drain: Drain) -> bool:
    """Whether any pod could go to another node. Every pod of every node has to be read for that."""
    cloned = snapshot.cluster.discards_volumes
    return any(
        Placer(snapshot, facts, drain, each.name, cloned=cloned).suitable
        for each in _affected(snapshot, facts, drain)
    )


def _affected(snapshot: Snapshot, facts: Facts, drain: Drain) -> list[Affected]:
    """Also an instance that has no node now, if the drain may take away the last that it could use."""
    affected = [Affected(pod.name, pod.node) for pod in to_be_evicted(snapshot, drain)]
    others = {pod.name: pod.node for pod in snapshot.instances if pod.node}
    for name in without_a_node(snapshot):
        placer = Placer(snapshot, facts, drain, name, cloned=False)
        has_another = not placer.has_unseen_volumes and any(placer.fits(n, others) for n in placer.suitable)
        if not has_another and placer.could_use_a_drained_node(others):
            affected.append(Affected(name, None))
    return affected


def _prediction(verdict: Verdict, ready: Readiness, account: Account) -> Prediction:
    """The gravest finding leads, and the others become notes."""
    problems, obstacles, doubts = account.problems, ready.obstacles, ready.doubts
    # A Cluster that is in trouble already may never get as far as a lesser problem.
    if obstacles and not (
        problems and (problems[0].gravity is Gravity.WRITES_LOST or account.finishes is False)
    ):
        problems = []
    told = [problem.message for problem in problems]
    if told and not account.is_only_outcome:
        told[0] = f"The outcome is not certain. At worst: {told[0]}"
    ways = [*problems[0].ways_round] if problems else []
    reason: Reason | None
    if obstacles:
        ways.append(_cure_first(obstacles[0]))
    causes = [obstacle.message for obstacle in obstacles]
    if problems and account.is_certain:
        outlook, reason, findings = Outlook.WILL_STALL, problems[0].reason, [*told, *causes, *doubts]
    elif obstacles:
        outlook, reason, findings = Outlook.WILL_STALL, obstacles[0].reason, [*causes, *told, *doubts]
    elif problems or doubts:
        outlook, reason, findings = Outlook.UNKNOWN, None, [*told, *doubts]
    else:
        outlook, reason, findings = Outlook.SAFE, None, [account.summary]
    return Prediction(
        namespace=verdict.namespace,
        name=verdict.name,
        outlook=outlook,
        reason=reason,
        message=findings[0],
        ways_round=tuple(dict.fromkeys(ways)),
        notes=(*findings[1:], *ready.notes),
        disruption=account.disruption,
        unchecked=tuple(name for name in QUESTIONS if name in ready.unchecked),
    )


def _cure_first(obstacle: Obstacle) -> str:
    return "Fix that before the drain." + (" The explain command says how." if obstacle.reason else "")
