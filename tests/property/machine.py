"""Any Cluster, under any order of faults. referee.py has the invariants, and ending.py the last promise.

Every choice is one of a list, and is drawn by `random`. Hypothesis would spend four runs in five on near copies of
the last, and would draw numbers that it finds in the source, so that any edit changed what a seed means.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from cnpg_unstick.sandbox.model import Shape
from tests.property.disturbances import DISTURBANCES, Disturbance
from tests.property.ending import finish
from tests.property.mishaps import LONGEST_IN_FLIGHT, Crash, LostAnswer, Meanwhile, Overtaken, StaleRead
from tests.property.process import Mishap, Request
from tests.property.scenario import TODAY, WITH_BARMAN, Scenario, Setup
from tests.property.shortcuts import shortcuts
from tests.property.troubles import SPLIT, TROUBLES

# What makes two managers hash differently, besides synchronous replication.
_USER_PARAMETER = {"postgresql": {"parameters": {"cnpg.note": "x"}}}
_LOGICAL_DECODING = {
    "postgresql": {"parameters": {"hot_standby_feedback": "on", "sync_replication_slots": "on"}},
    "replicationSlots": {"highAvailability": {"synchronizeLogicalDecoding": True}},
}
_PLUGIN = "a plugin edits settings"

_UPGRADES = [
    ("1.26.1", "1.27.0", None),
    ("1.27.0", "1.27.1", None),
    ("1.25.4", "1.27.0", None),
    ("1.27.0", "1.28.1", None),
    ("1.24.4", "1.27.0", None),
    ("1.27.0", "1.26.1", None),
    ("1.27.1", "1.27.0", None),
    ("1.26.1", "1.27.0", _LOGICAL_DECODING),
    ("1.26.3", "1.28.1", _LOGICAL_DECODING),
    ("1.27.0", "1.27.4", _USER_PARAMETER),
    ("1.26.1", "1.28.0", _USER_PARAMETER),
    ("1.28.2", "1.27.0", _USER_PARAMETER),
    ("1.26.1", "1.27.0", _PLUGIN),
    ("1.26.1", "1.27.1", _PLUGIN),
    # These roll through, and must be left to.
    ("1.26.1", "1.27.1", None),
    ("1.25.1", "1.27.0", None),
    ("1.27.0", "1.28.2", None),
]


def _weighted(*choices: tuple[object, int]) -> list:
    return [choice for choice, weight in choices for _ in range(weight)]


def _setup(
    trouble: tuple, upgrade: tuple, repair: str, method: str, waive: str, barman: bool, **shape: object
) -> Setup:
    name, demands = trouble
    old, new, trigger = upgrade if name == SPLIT else (TODAY, TODAY, None)
    shape |= demands
    extra = (trigger if isinstance(trigger, dict) else {}) | (WITH_BARMAN if barman else {})
    return Setup(
        Shape(**shape, spec_patch=extra), (old, new), trigger == _PLUGIN, repair, method, waive, name
    )


_ALONE = {"instances": 1, "supervised": False, "update_method": "restart"}
_OF_STANDBYS = ("standby's disk full", "every disk full", "WAL gone")
# Each with what it takes of the Cluster's shape.
_TROUBLES = [
    *[(SPLIT, {})] * 12,
    *((name, {}) for name in TROUBLES),
    *((name, _ALONE) for name in TROUBLES if "awaited" not in name and name not in _OF_STANDBYS),
    *((name, {"instances": 3}) for name in TROUBLES if "awaited" in name or name in _OF_STANDBYS),
]

# The first of each is the plainest.
_SETUPS = {
    "trouble": _TROUBLES,
    "upgrade": _UPGRADES,
    "repair": _weighted(
        ("switchover,outage,supervised,resize,rebuild", 11),
        ("switchover", 2),
        ("replicas,outage", 2),
        ("none", 1),
    ),
    "method": ["evict", "restart"],
    "waive": ["", "commits-continue,handback-safe,no-logical-slots"],
    "instances": _weighted((3, 9), (2, 5), (4, 3), (5, 2), (1, 1)),
    "synchronous": _weighted(("legacy", 3), ("required", 3), ("preferred", 3), ("none", 1)),
    "number": _weighted((1, 3), (2, 1)),
    "update_method": ["switchover", "restart"],
    "supervised": _weighted((False, 9), (True, 1)),
    "budgets": (False, True),
    "barman": (False, True),
    "replica_cluster": _weighted((False, 19), (True, 1)),
    "logical_slots": _weighted(((), 7), (("orders",), 1)),
}

_ROLES = ("controller", "terminal", "other controller")
_WHO = _weighted(("controller", 4), ("terminal", 1), ("other controller", 1))
# Within a step, either side of the rest and of a claim's life, past `stall-after`, and past a step's time.
_WAITS = [11, 1, 3, 6, 15, 21, 40, 310, 800]

_WRITES = (Request.STEP, Request.WRITE_RECORD)
_READS = [request for request in Request if request not in _WRITES]
_OBJECT_READS = [r for r in _READS if r not in (Request.PROBE, Request.READ_OTHER, Request.DRY_RUN)]
_FATES = (None, 0, 2, LONGEST_IN_FLIGHT)
_BREAKDOWNS = [
    *((write, kind(fate)) for write in _WRITES for kind in (Crash, LostAnswer) for fate in _FATES),
    *((read, LostAnswer(None)) for read in _READS),
    *((read, StaleRead()) for read in _OBJECT_READS),
]
_DELAYS = [
    *((request, s) for request in Request for s in (0, 1, 3, LONGEST_IN_FLIGHT)),
    *((request, s) for request in Request if request is not Request.STEP for s in (25, 900)),
]
_OVERTAKINGS = [
    *((request, waits) for request in Request for waits in ((0,), (1, 8))),
    *(
        (request, waits)
        for request in Request
        if request is not Request.STEP
        for waits in ((21, 11), (11, 40))
    ),
]


_MOVES = 5
_RULES: dict[Callable, dict[str, Sequence]] = {}


def rule(**choices: Sequence) -> Callable:
    def register(method: Callable) -> Callable:
        _RULES[method] = choices
        return method

    return register


class Repair:
    """Every rule ends in a pass, so that no choice of rules leaves the product idle."""

    def __init__(self, setup: Setup) -> None:
        self.scenario = Scenario(setup)
        self.scenario.look(after=310 if setup.plugin_edits else 0)

    @rule(who=_WHO, seconds=_WAITS)
    def time_passes(self, who: str, seconds: float) -> None:
        self._advance_after(seconds, who)

    @rule(disturbance=DISTURBANCES, seconds=_WAITS)
    def cluster_is_disturbed(self, disturbance: Disturbance, seconds: float) -> None:
        disturbance(self.scenario)
        self._advance_after(seconds)

    @rule(disturbance=DISTURBANCES)
    def step_is_disturbed(self, disturbance: Disturbance) -> None:
        self.scenario.look(after=11)
        self.cluster_is_disturbed(disturbance, 800)

    def _advance_after(self, seconds: float, who: str = "controller") -> None:
        """A step runs out of time only while somebody watches it. A wait of 310 s stands for an outage."""
        until = self.scenario.world.now + seconds
        while seconds > 310 and self.scenario.server.stage == "active" and self.scenario.world.now < until:
            self.scenario.watch_for(20, who)
        self.scenario.look(who, after=max(until - self.scenario.world.now, 0))

    @rule(who=_WHO, breakdown=_BREAKDOWNS)
    def request_goes_wrong(self, who: str, breakdown: tuple[Request, Mishap]) -> None:
        self._ambush(who, *breakdown)

    @rule(delay=_DELAYS, disturbance=DISTURBANCES)
    def world_moves_within_a_pass(self, delay: tuple[Request, float], disturbance: Disturbance) -> None:
        self._ambush("controller", delay[0], Meanwhile(delay[1], disturbance))

    @rule(rival=_ROLES[1:], overtaking=_OVERTAKINGS)
    def rival_acts_within_a_pass(self, rival: str, overtaking: tuple[Request, tuple[float, ...]]) -> None:
        self.scenario.look(rival)  # its first reading, without which it would never be ready to act
        self._ambush("controller", overtaking[0], Overtaken(rival, overtaking[1]))

    def _ambush(self, who: str, request: Request, mishap: Mishap) -> None:
        """If the request does not come within two passes, the mishap waits for it."""
        process = self.scenario.process(who)
        process.ambush = request, mishap
        for seconds in (11, 21):
            if process.ambush:
                self.scenario.look(who, after=seconds)


@dataclass(frozen=True)
class Script:
    setup: dict[str, object]
    moves: tuple[tuple[Callable, dict[str, object]], ...]

    def __str__(self) -> str:
        moves = (f"{method.__name__}: {arguments}" for method, arguments in self.moves)
        return "\n".join((f"setup: {self.setup}", *moves))


def _draw(random: Random) -> Script:
    def one_of_each(choices: dict[str, Sequence]) -> dict[str, object]:
        return {name: random.choice(among) for name, among in choices.items()}

    # Swarm testing: with only some of the rules, one kind of fault comes several times in a row.
    rules = random.sample(list(_RULES), random.randint(1, len(_RULES)))
    moves = tuple((method, one_of_each(_RULES[method])) for method in random.choices(rules, k=_MOVES))
    return Script(one_of_each(_SETUPS), moves)


def _play(script: Script) -> Counter[str]:
    repair = Repair(_setup(**script.setup))
    referee = repair.scenario.referee
    for method, arguments in script.moves:
        method(repair, **arguments)
        referee.check()
    ending = finish(repair.scenario)
    return referee.tally + Counter(["scenarios", f"ending: {ending}"])


def _plainer(script: Script) -> Iterator[Script]:
    for at in range(len(script.moves)):
        yield replace(script, moves=script.moves[:at] + script.moves[at + 1 :])
    for name, (plainest, *_) in _SETUPS.items():
        if script.setup[name] != plainest:
            yield replace(script, setup=script.setup | {name: plainest})


def _shrunk(script: Script, error: Exception) -> tuple[Script, Exception]:
    """The plainest script that still fails in that way."""
    for candidate in _plainer(script):
        try:
            _play(candidate)
        except type(error) as again:
            return _shrunk(candidate, again)
        except Exception:
            continue
    return script, error


def explore(scenarios: int, from_seed: int, *, shrink: bool = True) -> Counter[str]:
    """Runs that many, the same ones for the same seed, and counts what they reached."""
    tally: Counter[str] = Counter()
    random = Random(from_seed)
    with shortcuts():
        for number in range(1, scenarios + 1):
            script = _draw(random)
            try:
                tally += _play(script)
            except Exception as first:
                script, error = _shrunk(script, first) if shrink else (script, first)
                error.add_note(f"Scenario {number} of seed {from_seed}:\n{script}")
                raise error from None
    return tally
