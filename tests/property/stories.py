"""One scenario, told move by move. Some moves play a product that does wrong."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import pytest

from cnpg_unstick.sandbox.model import Cluster
from tests.property.disturbances import Disturbance
from tests.property.ending import finish, settle
from tests.property.machine import Repair
from tests.property.mishaps import Meanwhile
from tests.property.process import Request
from tests.property.referee import Basis, BrokenPromiseError, Deed
from tests.property.scenario import Scenario, Setup
from tests.property.server import US

Move = Callable[[Repair], object]
Happening = Callable[[Scenario, int], None]


class Story:
    def __init__(
        self, setup: Setup, *moves: Move, fault: Callable[[pytest.MonkeyPatch], None] | None = None
    ) -> None:
        self._setup, self._moves, self._fault = setup, moves, fault

    def play(self) -> Counter[str]:
        with pytest.MonkeyPatch.context() as monkeypatch:
            if self._fault:
                self._fault(monkeypatch)
            repair = Repair(self._setup)
            for move in self._moves:
                move(repair)
                repair.scenario.referee.check()
            finish(repair.scenario)
        return repair.scenario.referee.tally


def wait(seconds: float) -> Move:
    return lambda repair: repair.time_passes("controller", seconds)


def to_rest(repair: Repair) -> None:
    settle(repair.scenario)


def then(happen: Happening, which: int, seconds: float) -> Move:
    """It happens, and the next pass comes so much later."""
    return lambda repair: repair.cluster_is_disturbed(Disturbance(happen, which), seconds)


def after_a_step(happen: Happening, which: int = 0) -> Move:
    return lambda repair: repair.step_is_disturbed(Disturbance(happen, which))


def during(request: Request, seconds: float, happen: Happening, which: int = 0) -> Move:
    return lambda repair: repair.world_moves_within_a_pass((request, seconds), Disturbance(happen, which))


def at_the_next(request: Request, seconds: float, happen: Happening, which: int = 0) -> Move:
    """Sets the ambush, and makes no pass."""
    mishap = Meanwhile(seconds, Disturbance(happen, which))
    return lambda repair: setattr(repair.scenario.process(), "ambush", (request, mishap))


def unseen(move: Move) -> Move:
    """The referee is not told of the fault, so what follows looks like the product's own doing."""

    def play(repair: Repair) -> None:
        repair.scenario.note_disturbance = lambda: None
        move(repair)
        del repair.scenario.note_disturbance

    return play


def played_on(*moves: Move) -> Move:
    """Past the first broken promise. The referee keeps them all."""

    def play(repair: Repair) -> None:
        for move in moves:
            with suppress(BrokenPromiseError):
                move(repair)

    return play


def we_remove(pod: str) -> Move:
    return _unguarded(lambda cluster: cluster.delete_pod(pod, US), "removals")


def we_switch_over(target: str) -> Move:
    return _unguarded(lambda cluster: cluster.switch_over(target, US), "switchovers")


def _unguarded(step: Callable[[Cluster], None], book: str) -> Move:
    def take(repair: Repair) -> None:
        cluster, referee = repair.scenario.cluster, repair.scenario.referee
        truth = referee.truth()
        step(cluster)
        basis = Basis(None, truth, truth, truth, pods_asked_at=truth.at, sent_at=truth.at)
        referee.judge_step(Deed(getattr(cluster.history, book)[-1], basis), truth)

    return take


def we_miss_retries(count: int) -> Move:
    def deafen(repair: Repair) -> None:
        scenario = repair.scenario
        missed, retry = iter([scenario.referee.note_retry] * count), scenario.retry
        scenario.retry = lambda: next(missed, retry)()

    return deafen
