"""Every wait of the controller and the commands. No option sets them, since safety rests on their order."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True, slots=True, kw_only=True)
class Timings:
    """A `timedelta` is set against the API server's clock, and a number of seconds against the process's own."""

    # Judging
    rest: timedelta = timedelta(seconds=10)  # between two equal readings
    settling: timedelta = timedelta(seconds=60)  # labels and hashes take some seconds to follow a step
    note_progress_every: timedelta = timedelta(seconds=30)
    operator_reading_seconds: float = 5  # it is kept that long; a step never relies on it
    operator_search_seconds: float = 60
    shared_reading_seconds: float = 30  # of a list that many Clusters need; a step never relies on it

    # Taking a step
    claim_lifetime: timedelta = timedelta(seconds=20)
    renew_after: timedelta = timedelta(seconds=5)
    mark_lifetime: timedelta = timedelta(seconds=30)  # an operator that is free acts on one within seconds
    oldest_survey: timedelta = timedelta(seconds=10)  # that a step may be sent on
    final_read_seconds: float = 2
    read_seconds: float = 20  # 0: no limit
    write_seconds: float = 5

    # Leader election
    lease_seconds: int = 15  # a rival waits this long after the last change it saw
    renew_deadline_seconds: float = 10  # we stop writing this long after our last good renewal was sent
    lease_retry_seconds: float = 2

    # Requeueing a Cluster
    gather_seconds: float = 0.2  # one change brings several watch events
    step_poll_seconds: float = 0.4
    slow_step: timedelta = timedelta(minutes=1)
    slow_step_poll_seconds: float = 3
    step_error_seconds: float = 3
    settling_poll_seconds: float = 1
    reload: timedelta = timedelta(seconds=10)  # from a change of settings until the primary's log tells of it
    blocked_seconds: float = 10
    stalled_seconds: float = 60
    progressing_seconds: float = 150
    seldom_seconds: float = 600
    longest_backoff_seconds: float = 60
    longest_held_backoff_seconds: float = 5  # while a repair is held

    # Reporting
    second_opinion: timedelta = timedelta(seconds=5)
    # Every write to a Cluster sets the operator and each of its instance managers to work.
    reword_at_most_every: timedelta = timedelta(seconds=60)
    reword_risks_at_most_every: timedelta = timedelta(hours=1)

    # Polling and watching
    round_seconds: float = 15
    least_round_seconds: float = 0.5  # however often a repair slot is freed
    resync_seconds: float = 600
    least_resync_gap_seconds: float = 30
    health_poll_seconds: float = 60  # for one round of the primaries
    least_health_poll_gap_seconds: float = 0.29  # 2,000 of them in under ten minutes
    risk_reading_gap_seconds: float = 3  # between two Clusters that show the signs of one
    first_lists_seconds: float = 30  # the longest that reconciles wait for the watches to open
    watch_restart_seconds: float = 3
    watch_recheck_seconds: float = 15
    watch_exit_seconds: float = 10
    watch_handling_seconds: float = 15  # for Kopf to hand over what it has listed

    # At a terminal
    second_reading_seconds: float = 2
    status_asking_seconds: float = 15  # for the primaries of each 500 quiet Clusters
    status_asking_gap_seconds: float = 0.01  # between two of them
    status_refresh_seconds: float = 5
    patience_seconds: float = (
        60  # with a guard that may soon allow a step, or with an API server that is away
    )

    def __post_init__(self) -> None:
        in_flight = self.oldest_survey + timedelta(seconds=self.write_seconds)
        order = {
            "a claim must outlive its request": in_flight < self.claim_lifetime,
            "a hold must be renewed before it lapses": self.renew_after < self.claim_lifetime,
            "a repair must settle for longer than a Cluster rests": self.rest < self.settling,
            "the leader's last write must end no later than its Lease": (
                self.renew_deadline_seconds + self.write_seconds <= self.lease_seconds
            ),
            "the leader must renew before its deadline": self.lease_retry_seconds
            < self.renew_deadline_seconds,
        }
        if broken := [rule for rule, holds in order.items() if not holds]:
            raise ValueError(f"These timings are unsafe: {'; '.join(broken)}.")


TIMINGS = Timings()
