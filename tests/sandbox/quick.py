"""Short timings for a simulation that is ten times quicker than life. As a script, the product with them."""

import sys
from dataclasses import replace
from datetime import timedelta

from cnpg_unstick.cli.main import main
from cnpg_unstick.model.timings import TIMINGS

# Only what is waited out is short. A deadline keeps its length, or a busy machine would miss it.
QUICK = replace(
    TIMINGS,
    rest=timedelta(seconds=2),
    operator_reading_seconds=1,
    lease_retry_seconds=1,
    step_error_seconds=1,
    blocked_seconds=2,
    longest_backoff_seconds=2,
    longest_held_backoff_seconds=1,
    second_opinion=timedelta(seconds=1),
    round_seconds=3,
    least_round_seconds=0.1,
    health_poll_seconds=3,
    watch_restart_seconds=1,
    watch_recheck_seconds=2,
    watch_handling_seconds=5,
    status_refresh_seconds=1,
)

# For tests that wait for a hold and a Lease to run out.
SHORT_LEASES = replace(
    QUICK,
    claim_lifetime=timedelta(seconds=9),
    renew_after=timedelta(seconds=2),
    oldest_survey=timedelta(seconds=5),
    write_seconds=3,
    lease_seconds=8,
    renew_deadline_seconds=5,
    lease_retry_seconds=0.5,
)

# For many Clusters. Retries that come five times as often would swamp an API server that is already slow.
FLEET = replace(
    QUICK,
    step_error_seconds=TIMINGS.step_error_seconds,
    blocked_seconds=TIMINGS.blocked_seconds,
    longest_backoff_seconds=TIMINGS.longest_backoff_seconds,
    round_seconds=TIMINGS.round_seconds,
)

# For tests that ask only whether something runs to its end.
HASTY = replace(
    QUICK,
    rest=timedelta(seconds=0.2),
    second_opinion=timedelta(seconds=0.1),
    settling_poll_seconds=0.2,
    stalled_seconds=0.5,
    round_seconds=0.3,
    health_poll_seconds=0.3,
    watch_handling_seconds=0.5,
    second_reading_seconds=0,
)

_BY_NAME = {"hasty": HASTY, "quick": QUICK, "fleet": FLEET, "short-leases": SHORT_LEASES}


def command(timings=QUICK):
    """With the real timings, it is the entry point that users run."""
    if timings is TIMINGS:
        return [sys.executable, "-m", "cnpg_unstick"]
    return [sys.executable, __file__, next(name for name, each in _BY_NAME.items() if each is timings)]


if __name__ == "__main__":
    main(_BY_NAME[sys.argv.pop(1)])
