"""A seed, and nothing else, decides a trial."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from random import Random
from typing import Literal, NamedTuple

from e2e.campaign.blind import STRIKES, Strike
from e2e.campaign.changes import ACCIDENTS, BAD_VALUES, GOOD_VALUES, STALLS
from e2e.campaign.production import OF_A_NODE, OF_DISKS_AND_THE_ARCHIVE, SMALL, has_archive
from e2e.harness import faults
from e2e.harness.archive import ARCHIVER
from e2e.harness.faults import Fault
from e2e.harness.kube import Object
from e2e.harness.shapes import Shape, brisk

PINNED, ROAMING = "pinned", "roaming"  # each stands for the StorageClass that the settings name
AMBUSHES = [faults.PRIMARY_DELETED, faults.STANDBY_DELETED]

_KINDS = (GOOD_VALUES, BAD_VALUES, ACCIDENTS, STALLS, OF_A_NODE, OF_DISKS_AND_THE_ARCHIVE, STRIKES)
_WEIGHTS = (1, 2, 1, 2, 2, 3, 9)


class Move(NamedTuple):
    fault: Fault | Strike
    taken_back: bool

    def __str__(self) -> str:
        name = self.fault.name if isinstance(self.fault, Fault) else self.fault.__name__.replace("_", "-")
        return name + (", taken back" if self.taken_back else "")


@dataclass(frozen=True)
class Plan:
    seed: int
    shape: Shape
    moves: tuple[Move, ...]
    companion: Literal["pooler", "replica cluster"] | None
    ambush: Fault | None  # it strikes during a repair, or between two printed commands
    on_the_spare_node: int | None  # which instance, from 0, if a fault will hit that node
    restores: bool = True

    @property
    def blind(self) -> bool:
        return any(move.fault in STRIKES for move in self.moves)

    @property
    def fleet_wide(self) -> bool:
        return any(isinstance(move.fault, Fault) and move.fault.fleet_wide for move in self.moves)

    def __str__(self) -> str:
        spec = self.shape.spec
        traits = [
            f"{spec['instances']} instance(s)",
            "synchronous" in spec["postgresql"] and "synchronous",
            spec["primaryUpdateStrategy"],
            spec["primaryUpdateMethod"],
            f"{spec['storage']['size']} {spec['storage']['storageClass']}",
            has_archive(self.shape) and "archive",
            self.companion,
        ]
        ambush = [f"in mid-cure {self.ambush.name}"] if self.ambush else []
        return f"{', '.join(filter(None, traits))}: {'; '.join([*map(str, self.moves), *ambush])}"


def draw(seed: int) -> Plan:
    random = Random(seed)
    (kind,) = random.choices(_KINDS, _WEIGHTS)
    chosen = [random.choice(kind)]
    if random.random() < 0.25:
        chosen.append(random.choice([f for f in (*GOOD_VALUES, *BAD_VALUES, *ACCIDENTS) if f != chosen[0]]))
    while not _fits(chosen[0], shape := _shape(f"trial-{seed}", random)):
        pass
    moves = tuple(Move(fault, random.random() < 0.25) for fault in chosen if _fits(fault, shape))
    ambush = random.choice([None] * 4 + [each for each in AMBUSHES if each.fits(shape)])
    companion = random.choice([None] * 6 + ["pooler", "replica cluster" if has_archive(shape) else None])
    spare = random.randrange(min(shape.spec["instances"], 2)) if kind is OF_A_NODE else None
    return Plan(seed, shape, moves, companion, ambush, spare)


def without_restores(plan: Plan) -> Plan:
    """A replica cluster begins with one too."""
    return replace(plan, restores=False, companion=plan.companion if plan.companion == "pooler" else None)


def next_to_run(waiting: Collection[Plan], running: Collection[Plan]) -> Plan | None:
    """One at a time has the spare node. One that stops the operator runs alone, and last, so that none waits for it."""
    if any(plan.fleet_wide for plan in running):
        return None
    is_node_taken = any(plan.on_the_spare_node is not None for plan in running)
    for plan in sorted(waiting, key=lambda plan: plan.fleet_wide):
        if not ((plan.fleet_wide and running) or (is_node_taken and plan.on_the_spare_node is not None)):
            return plan
    return None


def _fits(fault: Fault | Strike, shape: Shape) -> bool:
    return not isinstance(fault, Fault) or fault.fits(shape)


def _shape(name: str, random: Random) -> Shape:
    instances = random.choice([1, 2, 2, 3])
    postgresql: Object = {"parameters": {}}
    spec: Object = {
        "primaryUpdateStrategy": "supervised" if instances > 1 and random.random() < 0.2 else "unsupervised",
        "primaryUpdateMethod": random.choice(["restart", "switchover"]),
        "storage": {"size": "1Gi", "storageClass": random.choice([PINNED, ROAMING])},
        "postgresql": postgresql,
    }
    if instances > 1 and random.random() < 0.4:
        postgresql["synchronous"] = {"method": "any", "number": 1}
    if random.random() < 0.1:
        spec["storage"]["size"] = f"{SMALL}Mi"
        postgresql["parameters"] |= {"wal_keep_size": "64MB", "min_wal_size": "32MB", "max_wal_size": "96MB"}
    if random.random() < 0.35:
        spec["plugins"] = [ARCHIVER]
        postgresql["parameters"]["archive_timeout"] = "1min"
    return brisk(name, instances, **spec)
