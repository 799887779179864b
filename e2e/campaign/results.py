"""One line of JSON for each finished trial, which is all that resuming and the score need."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from e2e.campaign.scoring import MISNAMED, Finding, Miss


@dataclass
class Result:
    seed: int
    operator: str
    postgres: str
    plan: str
    stalled: bool = False
    cured: bool = False
    misses: list[Finding] = field(default_factory=list)
    void: str | None = None  # why the trial could not be carried out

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
    kinds = [{miss for miss, _ in result.misses} for result in results]
    stalls = [found for result, found in zip(results, kinds, strict=True) if result.stalled]
    trials_with = Counter(miss for found in kinds for miss in found)
    rows = {
        "trials": len(results),
        "void": sum(bool(result.void) for result in results),
        "stalls": len(stalls),
        "named rightly": sum(not found & MISNAMED for found in stalls),
        "cured": sum(result.stalled and result.cured for result in results),
        **{miss: trials_with[miss] for miss in Miss},
    }
    yield from (f"{name:16} {count:4}" for name, count in rows.items())
