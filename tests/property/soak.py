"""Runs the state machine for long, and then shows that it catches every seeded fault.

Each batch of 500 has its own seed, counted up from the first. `--scenarios 500 --first-seed N` repeats batch N.
"""

import argparse
import gc
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import NamedTuple

from tests.property.excuses import Excuse
from tests.property.machine import explore
from tests.property.seeded_faults import FAULTS, expect_caught

_BATCH = 500


class Batch(NamedTuple):
    seed: int
    tally: Counter[str]
    cpu_seconds: float
    failure: str | None = None


def run_batch(scenarios: int, seed: int) -> Batch:
    began = time.process_time()
    try:
        return Batch(seed, explore(scenarios, seed, shrink=False), time.process_time() - began)
    except Exception:
        return Batch(seed, Counter(), time.process_time() - began, traceback.format_exc())


def soak(workers: Executor, scenarios: int, first_seed: int) -> tuple[Counter[str], list[int]]:
    """A batch that fails is not counted and does not end the run, which may have hours behind it."""
    sizes = [min(_BATCH, scenarios - done) for done in range(0, scenarios, _BATCH)]
    tally: Counter[str] = Counter()
    failed, cpu_seconds = [], 0.0
    for batch in workers.map(run_batch, sizes, range(first_seed, first_seed + len(sizes))):
        tally += batch.tally
        cpu_seconds += batch.cpu_seconds
        if batch.failure:
            failed.append(batch.seed)
            print(f"seed {batch.seed} FAILED\n{batch.failure}")
        print(
            f"seed {batch.seed}: {tally['scenarios']} of {scenarios} scenarios, {len(failed)} failures, "
            f"{sum(n for what, n in tally.items() if what.startswith('step: '))} steps, {cpu_seconds:.0f} s of CPU",
            flush=True,
        )
    return tally, failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--scenarios", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: one for each core")
    parser.add_argument("--seeded-faults", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    # Freezing spares the collector everything that was imported.
    with ProcessPoolExecutor(options.jobs, initializer=gc.freeze) as workers:
        tally, failed = soak(workers, options.scenarios, options.first_seed)
        for what in sorted({*tally, *(excuse.key for excuse in Excuse)}):
            print(f"{tally[what]:9} {what}", flush=True)
        if failed:
            sys.exit(f"failed: seeds {failed}")
        faults = list(FAULTS) if options.seeded_faults else []
        for fault, _ in zip(faults, workers.map(expect_caught, faults), strict=True):
            print(f"caught the seeded fault: {fault}", flush=True)
    print(f"passed: {tally['scenarios']} scenarios from seed {options.first_seed}")


if __name__ == "__main__":
    main()
