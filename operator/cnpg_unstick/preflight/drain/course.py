"""Plays a drain through. Evictions race with the operator, so it tries every order and keeps every ending."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.preflight.drain.budgets import DEMOTED, PRIMARY, REPLICA, Budgets
from cnpg_unstick.preflight.drain.facts import Drain, Facts
from cnpg_unstick.preflight.drain.placement import Placer

_MOST_MOMENTS = 20_000


class TooManyOrdersError(Exception):
    pass


class Stage(Enum):
    READY = auto()
    GONE = auto()  # evicted, and the operator has yet to make its next pod
    PENDING = auto()  # its next pod fits no node
    DISCARDED = auto()  # the operator has deleted its PVCs
    JOINING = auto()  # the Job that would clone it fits no node


class Pod(NamedTuple):
    name: str
    stage: Stage
    node: str = ""
    cloned: bool = False


class Moment(NamedTuple):
    pods: tuple[Pod, ...]
    primary: str
    target: str = ""  # of a switchover that is under way
    is_only_copy: bool = False  # the primary went while no standby was there to receive its last writes
    lost_writes: bool = False

    def pod(self, name: str) -> Pod:
        return next(pod for pod in self.pods if pod.name == name)

    def at(self, *stages: Stage) -> list[Pod]:
        return [pod for pod in self.pods if pod.stage in stages]

    @property
    def has_primary(self) -> bool:
        return self.pod(self.primary).stage is Stage.READY

    @property
    def standbys(self) -> list[Pod]:
        """Those that are ready."""
        return [pod for pod in self.at(Stage.READY) if pod.name != self.primary]

    @property
    def roles(self) -> dict[str, str]:
        primary = {self.primary: DEMOTED if self.target else PRIMARY} if self.has_primary else {}
        return {pod.name: REPLICA for pod in self.standbys} | primary

    def positions_without(self, name: str) -> dict[str, str]:
        return {pod.name: pod.node for pod in self.at(Stage.READY) if pod.name != name}

    def with_pod(self, changed: Pod) -> "Moment":
        after = self._replace(pods=tuple(changed if pod.name == changed.name else pod for pod in self.pods))
        is_only_copy = not after.has_primary and (self.is_only_copy or not (after.standbys or after.target))
        return after._replace(is_only_copy=is_only_copy)


@dataclass(frozen=True, slots=True, kw_only=True)
class Assumptions:
    """What is in doubt is played through both ways."""

    changes_primary: bool = True  # the operator gets as far as that
    makes_pods: bool = True
    pods_fit: bool = True  # where no known rule says otherwise


@dataclass(slots=True)
class Course:
    """The endings, and what can happen on the way to any of them."""

    endings: list[Moment] = field(default_factory=list)
    switches_over: bool = False
    evicts_primary: bool = False
    fewest_standbys: int = 0


class Play:
    """It starts from a Cluster in which the primary is ready, and each standby is ready or has no node."""

    def __init__(self, snapshot: Snapshot, facts: Facts, drain: Drain, budgets: Budgets) -> None:
        self.snapshot, self.facts, self.drain, self.budgets = snapshot, facts, drain, budgets
        pods = (Pod(p.name, Stage.READY if p.up else Stage.PENDING, p.node or "") for p in snapshot.instances)
        self.start = Moment(tuple(pods), snapshot.cluster.current_primary)
        self._movers = [pod for pod in self.start.pods if pod.node in drain.names or not pod.node]
        self._placers = {
            (pod.name, cloned): Placer(snapshot, facts, drain, pod.name, cloned=cloned)
            for pod in self._movers
            for cloned in {False, snapshot.cluster.discards_volumes}
        }
        self._alike = self._alike_nodes()

    def placer(self, pod: Pod) -> Placer:
        return self._placers[pod.name, pod.cloned]

    def left_on_drained_nodes(self, moment: Moment) -> list[Pod]:
        return [pod for pod in moment.at(Stage.READY) if pod.node in self.drain.names]

    def one_of_each_kind(self, endings: Iterable[Moment]) -> list[Moment]:
        """Endings that differ only in where a pod went have the same problems."""
        kinds = {
            (each.primary, each.lost_writes, *((p.stage, p in self.start.pods) for p in each.pods)): each
            for each in endings
        }
        return list(kinds.values())

    def course(self, assumed: Assumptions) -> Course:
        course = Course(fewest_standbys=len(self.start.standbys))
        seen, queue = {self.start}, [self.start]
        for moment in queue:
            following = [*self._evictions(moment), *self._operator(moment, assumed)]
            if not following:
                course.endings.append(moment)
            course.switches_over |= bool(moment.target)
            course.evicts_primary |= not (moment.has_primary or moment.target)
            course.fewest_standbys = min(course.fewest_standbys, len(moment.standbys))
            queue += (each for each in dict.fromkeys(following) if each not in seen)
            seen.update(following)
            if len(seen) > _MOST_MOMENTS:
                raise TooManyOrdersError
        return course

    def _evictions(self, moment: Moment) -> Iterator[Moment]:
        for pod in self.left_on_drained_nodes(moment):
            if not self.budgets.refusing(pod.name, moment.roles):
                yield moment.with_pod(Pod(pod.name, Stage.GONE))

    def _operator(self, moment: Moment, assumed: Assumptions) -> list[Moment]:
        """One pass of its loop, which ends at the first thing that it does."""
        if moment.target:
            return [moment._replace(primary=moment.target, target="")]
        changes = [*self._changes_of_primary(moment)] if assumed.changes_primary else []
        if not assumed.makes_pods:
            return changes
        scheduled = [
            each
            for pod in moment.at(Stage.PENDING, Stage.JOINING)
            for each in self._run(moment, pod, assumed)
        ]
        return scheduled + (changes or [*self._changes_of_pods(moment, assumed)])

    def _changes_of_primary(self, moment: Moment) -> Iterator[Moment]:
        if not moment.has_primary:
            lost = moment.lost_writes or moment.is_only_copy
            for standby in moment.standbys:
                yield moment._replace(primary=standby.name, is_only_copy=False, lost_writes=lost)
            return
        home = moment.pod(moment.primary).node
        elsewhere = [pod for pod in moment.standbys if pod.node != home]
        # It waits for every standby to be ready on another node, unless one of them is Pending.
        if self._is_draining(home) and (len(elsewhere) == len(moment.pods) - 1 or moment.at(Stage.PENDING)):
            yield from (moment._replace(target=p.name) for p in elsewhere if not self._is_draining(p.node))

    def _changes_of_pods(self, moment: Moment, assumed: Assumptions) -> Iterator[Moment]:
        if moment.at(Stage.JOINING):
            return
        if pending := moment.at(Stage.PENDING):
            for pod in pending if self.snapshot.cluster.discards_volumes else ():
                if not self._run(moment, pod, assumed):
                    after = moment.with_pod(Pod(pod.name, Stage.DISCARDED, cloned=True))
                    yield after._replace(lost_writes=moment.lost_writes or pod.name == moment.primary)
        elif gone := moment.at(Stage.GONE):
            for pod in gone:
                yield from self._run(moment, pod, assumed) or [
                    moment.with_pod(pod._replace(stage=Stage.PENDING))
                ]
        elif moment.has_primary:
            for pod in moment.at(Stage.DISCARDED)[:1]:
                yield from self._run(moment, pod, assumed) or [
                    moment.with_pod(pod._replace(stage=Stage.JOINING))
                ]

    def _run(self, moment: Moment, pod: Pod, assumed: Assumptions) -> list[Moment]:
        """On one node of each kind that fits."""
        placer, others = self.placer(pod), moment.positions_without(pod.name)
        fitting = (next((n for n in nodes if placer.fits(n, others)), None) for nodes in self._alike)
        chosen = filter(None, fitting if assumed.pods_fit else ())
        return [moment.with_pod(pod._replace(stage=Stage.READY, node=node)) for node in chosen]

    def _is_draining(self, name: str) -> bool:
        node = self.drain.nodes.get(name)
        return name in self.drain.names or bool(node and node.draining)

    def _alike_nodes(self) -> list[list[str]]:
        """Groups of nodes between which it does not matter how the scheduler chooses."""
        suited = defaultdict(list)
        for key, placer in self._placers.items():
            for name in placer.suitable:
                suited[name].append(key)
        keys = sorted({key for placer in self._placers.values() for key in placer.topology_keys})
        primarys_home = self.start.pod(self.start.primary).node
        groups = defaultdict(list)
        for name, pods in suited.items():
            domains = (self.drain.nodes[name].labels.get(key) for key in keys)
            groups[*pods, *domains, self._is_draining(name), name == primarys_home].append(name)
        return list(groups.values())
