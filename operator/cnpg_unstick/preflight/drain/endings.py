"""What is wrong with the way a drain ends, and what to do about it, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.preflight.drain.course import Moment, Play, Pod, Stage

_REUSE = "Set nodeMaintenanceWindow.reusePVC: true before the drain."
_WINDOW = "nodeMaintenanceWindow.inProgress: true with reusePVC: true"


class Gravity(IntEnum):
    """The worst comes first."""

    WRITES_LOST = auto()
    HANGS = auto()
    DOWN = auto()
    COMMITS_BLOCK = auto()
    STANDBY_WAITS = auto()


@dataclass(frozen=True, slots=True)
class Problem:
    gravity: Gravity
    reason: Reason
    message: str
    ways_round: tuple[str, ...] = ()


def problems_of(play: Play, ending: Moment) -> list[Problem]:
    """The worst first. A standby that waits is none if its owner has declared the maintenance."""
    cluster = play.snapshot.cluster
    problems = [*_lost_writes(play, ending), *_hangs(play, ending)]
    away = [pod for pod in ending.pods if pod.stage is not Stage.READY]
    if not away or not (ending.has_primary or ending.at(Stage.GONE, Stage.PENDING)):
        return problems
    why, ways = " ".join(why_away(play, ending, pod) for pod in away), _ways_to_a_node(play, ending)
    needed = cluster.standbys_for_a_commit
    if not ending.has_primary:
        problems.append(
            Problem(Gravity.DOWN, Reason.POD_NEVER_READY, f"The database would stay down. {why}", ways)
        )
    elif len(ending.standbys) < needed:
        blocked = (
            f"Commits would stay blocked: synchronous replication requires {needed}, and fewer would stream."
        )
        relax = "Set postgresql.synchronous.dataDurability: preferred, which lets commits through without a standby."
        problems.append(
            Problem(Gravity.COMMITS_BLOCK, Reason.POD_NEVER_READY, f"{blocked} {why}", (*ways, relax))
        )
    elif cluster.discards_volumes or not play.facts.in_maintenance:
        accept = (
            f"If the node comes back with its disks, set {_WINDOW}. That accepts a standby that waits for it."
        )
        problems.append(Problem(Gravity.STANDBY_WAITS, Reason.POD_NEVER_READY, why, (*ways, accept)))
    return problems


def why_away(play: Play, ending: Moment, pod: Pod) -> str:
    cause = play.placer(pod).why_nowhere(ending.positions_without(pod.name))
    first = listed(each.name for each in ending.at(Stage.PENDING, Stage.JOINING))
    if pod.stage is Stage.PENDING:
        return f"{pod.name} would stay Pending: {cause}."
    if pod.stage is Stage.JOINING:
        return f"The operator would delete the PVCs of {pod.name}, and its clone would stay Pending: {cause}."
    if pod.stage is Stage.DISCARDED:
        return f"The operator would delete the PVCs of {pod.name}, and could not clone it yet."
    return f"The operator would make no pod for {pod.name} while {first} is Pending."


def _ways_to_a_node(play: Play, ending: Moment) -> tuple[str, ...]:
    waiting = ending.at(Stage.PENDING, Stage.JOINING)
    pinned = [pod.name for pod in waiting if play.placer(pod).pinned_to() is not None]
    ways = []
    if pinned:
        ways.append(
            f"Plan to bring the node of {listed(pinned)} back with its disks, and uncordon it. If it goes for "
            "good, first add an instance on another node, and wait until that streams."
        )
    if unplaced := [pod.name for pod in waiting if pod.name not in pinned]:
        ways.append(
            f"First add or uncordon a node that suits {listed(unplaced)}, or relax the rule that is named."
        )
    return tuple(ways)


def _lost_writes(play: Play, ending: Moment) -> Iterator[Problem]:
    if not ending.lost_writes:
        return
    keep_budgets = "Set enablePDB: true, so that the primary is not evicted before a switchover."
    if ending.pod(ending.primary).stage is Stage.DISCARDED:
        what = "the only copy of the data" if len(ending.pods) == 1 else "the only copy of the last writes"
        message = (
            f"Data would be lost. The primary, {ending.primary}, would be evicted and fit no node. With "
            f"reusePVC: false the operator then deletes its PVCs, which hold {what}."
        )
        yield Problem(Gravity.WRITES_LOST, Reason.UNRECOVERABLE, message, (_REUSE, keep_budgets))
    else:
        message = (
            "Acknowledged writes could be lost: the primary would be evicted while no standby is ready, and the "
            "operator promotes whichever instance is ready first."
        )
        yield Problem(Gravity.WRITES_LOST, Reason.UNRECOVERABLE, message, (keep_budgets, _one_by_one(play)))


def _hangs(play: Play, ending: Moment) -> Iterator[Problem]:
    for pod in play.left_on_drained_nodes(ending):
        budget, *more = play.budgets.refusing(pod.name, ending.roles)
        away = [each.name for each in ending.pods if each.stage is not Stage.READY]
        refuses = f"PodDisruptionBudget {budget.name} allows no eviction of"
        ways: tuple[str, ...]
        if more:
            names = listed(each.name for each in (budget, *more))
            cause = (
                f"PodDisruptionBudgets {names} cover {pod.name}, and a pod with several cannot be evicted."
            )
            ways = (f"Narrow the selector of your own budget, so that only one covers {pod.name}.",)
        elif not budget.is_operators or not (away or pod.name == ending.primary):
            cause = f"{refuses} {pod.name}."
            ways = (f"Lower what PodDisruptionBudget {budget.name} asks for.",)
        elif pod.name == ending.primary:
            obstacle, ways = _why_no_switchover(play, ending)
            cause = f"{refuses} the primary, {pod.name}, and {obstacle}."
        else:
            cause = f"{refuses} {pod.name} while {listed(away)} is not ready."
            ways = (_one_by_one(play),)
        yield Problem(
            Gravity.HANGS, Reason.DRAIN_BLOCKED, f"The drain of {pod.node} would hang. {cause}", ways
        )


def _why_no_switchover(play: Play, ending: Moment) -> tuple[str, tuple[str, ...]]:
    if len(ending.pods) == 1:
        downtime = f"Or accept that the database is down until its pod runs again: set {_WINDOW}."
        return "there is no standby to switch over to", (
            "Set instances: 2, and wait until the new standby streams from another node. The operator then "
            "switches over, which pauses writes briefly.",
            downtime,
        )
    nodes = play.drain.nodes
    cordoned = sorted(
        {p.node for p in ending.standbys if p.node in nodes and nodes[p.node].draining} - play.drain.names
    )
    return "the operator would have no ready standby on a node that stays in service", (
        f"Uncordon {listed(cordoned)} first, so that the operator can switch over to it."
        if cordoned
        else "Leave one standby's node out of the drain, or first add an instance on a node that stays.",
    )


def _one_by_one(play: Play) -> str:
    if pending := [pod.name for pod in play.start.at(Stage.PENDING)]:
        return f"First get {listed(pending)} running again. If its node is still cordoned, uncordon that."
    if len(play.drain.names) > 1:
        return "Drain one node at a time, and wait until every instance is ready before the next."
    return "First spread the instances over more nodes, and wait until every one is ready."
