"""A seed, and nothing else, decides a trial."""

from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from e2e.campaign.changes import ACCIDENTS, BAD_VALUES, GOOD_VALUES, STALLS
from e2e.harness.faults import Fault
from e2e.harness.shapes import Shape, brisk


class Move(NamedTuple):
    fault: Fault
    taken_back: bool

    def __str__(self) -> str:
        return self.fault.name + (", taken back" if self.taken_back else "")


@dataclass(frozen=True)
class Plan:
    seed: int
    shape: Shape
    moves: tuple[Move, ...]

    @property
    def fleet_wide(self) -> bool:
        return any(move.fault.fleet_wide for move in self.moves)

    def __str__(self) -> str:
        spec = self.shape.spec
        traits = [
            f"{spec['instances']} instance(s)",
            *(["synchronous"] if "postgresql" in spec else []),
            spec["primaryUpdateStrategy"],
            spec["primaryUpdateMethod"],
            *(["plugin"] if self.shape.barman else []),
        ]
        return f"{', '.join(traits)}: {'; '.join(map(str, self.moves))}"


def draw(seed: int) -> Plan:
    random = Random(seed)
    shape = _shape(f"trial-{seed}", random)
    (kind,) = random.choices([GOOD_VALUES, BAD_VALUES, ACCIDENTS, STALLS], weights=[2, 4, 2, 2])
    moves = [_move(kind, shape, random)]
    if random.random() < 0.3:
        others = [each for each in GOOD_VALUES + BAD_VALUES + ACCIDENTS if each != moves[0].fault]
        moves.append(_move(others, shape, random))
    return Plan(seed, shape, tuple(moves))


def _shape(name: str, random: Random) -> Shape:
    instances = random.randint(1, 3)
    spec: dict[str, object] = {
        "primaryUpdateStrategy": "supervised" if instances > 1 and random.random() < 0.3 else "unsupervised",
        "primaryUpdateMethod": random.choice(["restart", "switchover"]),
    }
    if instances > 1 and random.random() < 0.4:
        spec["postgresql"] = {"synchronous": {"method": "any", "number": 1}}
    return replace(brisk(name, instances, **spec), barman=random.random() < 0.25)


def _move(faults: list[Fault], shape: Shape, random: Random) -> Move:
    return Move(random.choice([each for each in faults if each.fits(shape)]), random.random() < 0.4)
