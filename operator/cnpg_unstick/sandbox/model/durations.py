"""How long things take, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Durations:
    """The defaults add up to what was measured on real operators."""

    reaction: float = 0.5  # from any change until the next actor has answered it
    reload: float = 0.5  # until a manager rewrites its file; some pods take up to three times that
    pod_initialization: float = 5
    postgres_start: float = 3
    turning_ready: float = 2
    turning_unready: float = 10  # the probe must fail several times, unless the container exits
    standby_shutdown: float = 3
    fast_shutdown: float = 1
    promotion: float = 1
    relabelling: float = 5.5  # from a promotion until the role labels follow
    reconnection: float = 3  # from a promotion until the other standbys stream again
    rejoining: float = 14  # from a promotion until the former primary runs as a standby
    operator_rollout: float = 8
    back_off: float = 30  # between two starts of a container that keeps exiting
    cloning: float = 20


MEASURED = Durations()

# About a second for each step of a repair, in the same order of events.
QUICK = Durations(
    reaction=0.05,
    reload=0.05,
    pod_initialization=0.3,
    postgres_start=0.25,
    turning_ready=0.15,
    turning_unready=0.8,
    standby_shutdown=0.3,
    fast_shutdown=0.1,
    promotion=0.15,
    relabelling=0.5,
    reconnection=0.25,
    rejoining=0.9,
    operator_rollout=0.5,
    back_off=1,
    cloning=1,
)
