"""One line of JSON for each finished trial, which is all that resuming and the score need."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from e2e.campaign.scoring import MISNAMED, WRONG_STATE, Finding, Miss


@dataclass
class Result:
    seed: int
    operator: str
    postgres: str
    plan: str
    blind: bool = False  # the judge does not know the cause
    stalled: bool = False
    cured: bool = False
    restored: bool = False
    excused: list[str] = field(default_factory=list)
    misses: list[Finding] = field(default_factory=list)
    void: str | None = None  # the harness's own accident, for which the trial could not be carried out

    def __str__(self) -> str:
        lines = [f"{self.seed}: {self.plan}", *(f"{miss}: {detail}" for miss, detail in self.misses)]
        return "\n    ".join(lines + ([f"void: {self.void}"] if self.void else []))


def read(file: Path) -> list[Result]:
    return [Result(**json.loads(line)) for line in file.read_text().splitlines()] if file.exists() else []


def append(file: Path, result: Result) -> None:
    with file.open("a") as lines:
        print(json.dumps(asdict(result)), file=lines)


def score(results: Sequence[Result]) -> Iterator[str]:
    """A trial counts once for each kind of miss. One that broke off still counts for those that it had found."""
    trials = [(result, {miss for miss, _ in result.misses}) for result in results if not result.void]
    stalls = [(result, found) for result, found in trials if result.stalled]
    of_known_cause = [found for result, found in stalls if not result.blind]
    trials_with = Counter(miss for result in results for miss in {miss for miss, _ in result.misses})
    rows = {
        "trials": len(trials),
        "void, besides": len(results) - len(trials),
        "state right": sum(not found & WRONG_STATE for _, found in trials),
        "stalls": len(stalls),
        "cured": sum(result.cured for result, _ in stalls),
        "stalls of known cause": len(of_known_cause),
        "named rightly": sum(not found & MISNAMED for found in of_known_cause),
        "restores": sum(result.restored for result, _ in trials),
        **{miss: trials_with[miss] for miss in Miss},
        **Counter(f"excused: {excuse}" for result, _ in trials for excuse in result.excused),
    }
    yield from (f"{name:28} {count:4}" for name, count in rows.items())
