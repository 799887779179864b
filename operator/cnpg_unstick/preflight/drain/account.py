"""Weighs every way in which a drain can end, and what is in doubt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.preflight import readiness
from cnpg_unstick.preflight.drain.budgets import PRIMARY, Budgets
from cnpg_unstick.preflight.drain.clients import disruption_of, what_clients_see
from cnpg_unstick.preflight.drain.course import Assumptions, Course, Moment, Play, Stage, TooManyOrdersError
from cnpg_unstick.preflight.drain.endings import Gravity, Problem, problems_of, why_away
from cnpg_unstick.preflight.drain.facts import Drain, Facts
from cnpg_unstick.preflight.drain.today import to_be_evicted
from cnpg_unstick.preflight.prediction import Disruption
from cnpg_unstick.preflight.readiness import Readiness

T = TypeVar("T")

NODE_HAS_ROOM, BUDGETS_ALLOW = "node-has-room", "budgets-allow"
QUESTIONS = {
    **readiness.QUESTIONS,
    NODE_HAS_ROOM: "another node has room",
    BUDGETS_ALLOW: "the disruption budgets are those that the spec calls for",
}

_IF_THE_OPERATOR_STOPS = (Assumptions(makes_pods=False), Assumptions(makes_pods=False, changes_primary=False))
_DISCARDS = "With reusePVC: false, the operator deletes the PVCs of any pod that fits no node."


class Fate(StrEnum):
    """Of an instance whose node is drained. The values are public."""

    MOVES = "moves"
    CLONED = "cloned"
    WAITS = "waits"
    STAYS = "stays"
    DISCARDED = "discarded"


@dataclass(slots=True)
class Account:
    """What playing the drain through showed."""

    problems: list[Problem] = field(default_factory=list)  # of the worst ending
    is_certain: bool = False  # every ending has a problem
    is_only_outcome: bool = False  # and the worst of each is of the same kind
    summary: str = ""
    finishes: bool | None = None
    disruption: Disruption | None = None
    fates: dict[str, Fate | None] = field(default_factory=dict)


def account_of(snapshot: Snapshot, facts: Facts, drain: Drain, ready: Readiness, *, live: bool) -> Account:
    """It adds its own doubts and notes to `ready`."""
    evicted = to_be_evicted(snapshot, drain)
    if silent := [pod for pod in evicted if pod.node and not drain.nodes[pod.node].ready]:
        message = f"The drain would hang: {silent[0].node} does not answer, so nothing ends {silent[0].name}."
        problem = Problem(
            Gravity.HANGS, Reason.DRAIN_BLOCKED, message, (f"Bring {silent[0].node} back first.",)
        )
        return Account([problem], is_certain=True, is_only_outcome=True, finishes=False)
    if _is_at_rest(snapshot):
        try:
            return _played(Play(snapshot, facts, drain, Budgets(snapshot, facts, live=live)), ready, live)
        except TooManyOrdersError:
            ready.doubts.append(
                "Too many of its instances would be evicted to try every order. Name fewer nodes."
            )
    elif not (ready.obstacles or ready.doubts):
        ready.doubts.append("Its instances are changing. Ask again when every one is ready.")
    if snapshot.cluster.discards_volumes:
        ready.notes.append(_DISCARDS)
    return Account(finishes=None if evicted else True)


def _is_at_rest(snapshot: Snapshot) -> bool:
    cluster, primary = snapshot.cluster, snapshot.primary
    return (
        bool(primary and primary.up and not cluster.is_changing_primary)
        and len(snapshot.instances) == cluster.instances
        and all(pod.up or not (pod.node or pod.terminating) for pod in snapshot.instances)
        and all(snapshot.is_connected(pod) is not False for pod in snapshot.standbys if pod.up)
    )


def _played(play: Play, ready: Readiness, live: bool) -> Account:
    expected = play.course(Assumptions())
    courses = [expected, *map(play.course, _IF_THE_OPERATOR_STOPS if ready.obstacles or ready.doubts else ())]
    may_not_fit = [*dict.fromkeys(_doubts_of_placement(play, expected, ready, live))]
    if may_not_fit:
        courses.append(play.course(Assumptions(pods_fit=False)))
    endings = [ending for course in courses for ending in course.endings]
    outcomes = {_worst(problems_of(play, ending)) for ending in play.one_of_each_kind(endings)}
    (ready.notes if outcomes == {None} else ready.doubts).extend(may_not_fit)
    unsure = [*_doubts_of_evictions(play, expected, ready, live)]
    ready.doubts += unsure
    ready.notes += (*what_clients_see(play.snapshot, expected), *_notes_on_standbys(play, expected))
    if may_not_fit and play.snapshot.cluster.discards_volumes:
        ready.notes.append(_DISCARDS)
    problems = filter(None, (problems_of(play, ending) for ending in play.one_of_each_kind(expected.endings)))
    fates = {pod.name: _agreed(_fate(play, e, pod.name) for e in endings) for pod in play.start.pods}
    account = Account(
        problems=min(problems, key=lambda each: each[0].gravity, default=[]),
        is_certain=None not in outcomes,
        is_only_outcome=len(outcomes) == 1,
        summary=_summary(fates),
        finishes=_agreed(not play.left_on_drained_nodes(ending) for ending in endings),
        disruption=disruption_of(*courses),
        fates=fates,
    )
    return Account(account.problems, disruption=account.disruption) if unsure else account


def _worst(problems: list[Problem]) -> Gravity | None:
    return problems[0].gravity if problems else None


def _doubts_of_placement(play: Play, course: Course, ready: Readiness, live: bool) -> Iterator[str]:
    moved = {
        pod: ending
        for ending in course.endings
        for pod in ending.at(Stage.READY)
        if pod not in play.start.pods
    }
    for pod, ending in moved.items():
        yield from play.placer(pod).doubts(ending.positions_without(pod.name))
    if moved and isinstance(play.drain.room, str):
        ready.unchecked.add(NODE_HAS_ROOM)
        if live:
            yield f"Whether {QUESTIONS[NODE_HAS_ROOM]} is unknown. {play.drain.room}"


def _doubts_of_evictions(play: Play, course: Course, ready: Readiness, live: bool) -> Iterator[str]:
    """With any of these, the drain may take a course that was not tried."""
    facts, start = play.facts, play.start
    if play.budgets.assumed or (live and facts.budgets is None):
        ready.unchecked.add(BUDGETS_ALLOW)
        if live:
            yield f"Whether {QUESTIONS[BUDGETS_ALLOW]} is unknown. {play.snapshot.why_unknown(Subject.BUDGETS)}"
        elif facts.enable_pdb is None:
            yield "The files show neither the selectors of its disruption budgets nor enablePDB."
    if names := play.budgets.not_worked_out():
        yield f"The status of PodDisruptionBudget {listed(names)} does not say how many pods it requires."
    evicted = [pod for pod in start.pods if any(pod not in ending.pods for ending in course.endings)]
    for pod in evicted:
        if pod.name == start.primary and len(budgets := play.budgets.covering(pod.name, PRIMARY)) > 1:
            yield (
                f"PodDisruptionBudgets {listed(each.name for each in budgets)} cover {pod.name} while it is the "
                "primary. An eviction before the switchover fails, and the drain may give up."
            )
    if back := [pod.name for pod in evicted if play.placer(pod).tolerates_a_cordon]:
        yield f"The tolerations of {listed(back)} cover a cordon, so it may be put back on a drained node."
    stranded = (pod for ending in course.endings for pod in ending.pods if pod.stage is not Stage.READY)
    if not live and any(play.placer(pod._replace(cloned=False)).has_unseen_volumes for pod in stranded):
        yield "The files lack its PersistentVolumes, and may lack Nodes too."  # as a bundle often does
    if course.evicts_primary and facts.failover_needs_quorum:
        yield "The primary can be evicted, and failoverQuorum may then keep the operator from failing over."


def _notes_on_standbys(play: Play, course: Course) -> Iterator[str]:
    if cloned := sorted({pod.name for e in course.endings for pod in e.at(Stage.READY) if pod.cloned}):
        yield (
            f"With reusePVC: false, the operator deletes the PVCs of {listed(cloned)} and clones a new instance. "
            "Whether the storage class can supply its volumes is not checked."
        )
    ending = course.endings[0]
    if not problems_of(play, ending):
        for pod in ending.at(Stage.PENDING, Stage.GONE):
            yield f"{why_away(play, ending, pod)} The maintenance window accepts that."


def _fate(play: Play, ending: Moment, name: str) -> Fate:
    pod = ending.pod(name)
    if pod.stage is not Stage.READY:
        return Fate.DISCARDED if pod.cloned else Fate.WAITS
    return Fate.STAYS if pod in play.start.pods else Fate.CLONED if pod.cloned else Fate.MOVES


def _summary(fates: dict[str, Fate | None]) -> str:
    moving = [name for name, fate in fates.items() if fate in (Fate.MOVES, Fate.CLONED)]
    return "The drain would finish" + (
        f", and {listed(moving)} would run on another node." if moving else "."
    )


def _agreed(answers: Iterable[T]) -> T | None:
    first, *others = set(answers)
    return None if others else first
