"""Every reason for which the referee lets a broken promise pass. pins.py has two scenarios for each."""

from enum import Enum


class Excuse(Enum):
    """The value says what is accepted, as docs/testing.md shows it."""

    # A step, or its record
    LATE_HAZARD = "a step meets a hazard that began after the last read that could have shown it"
    FAULT_IN_SWITCHOVER = "our switchover loses writes to a fault that began after its guards' reading"
    NOT_OUR_PROMOTION = "after a fault, a promotion that we did not ask for loses writes"
    SLOTS_WAIVED = "our switchover loses a logical slot, and the owner has waived `no-logical-slots`"
    NEW_ROLLOUT = "a second supervised switchover, since the spec or the operator has changed after the first"
    SWITCHOVER_UNDONE = (
        "a second supervised switchover, since a fault or the owner brought the old primary back"
    )
    DIED_ANEW = "a dead pod is replaced again: its replacement worked until a later fault"
    STRANDED_AFTER_FAILOVER = "a former primary's pod is replaced again, as a standby, after a later fault"
    FAILED_AFTER_FAULT = "a repair fails, in a scenario that has had a fault"
    STALLED_ANEW = "a repair records success while stalled, after a fault that came during that pass"

    # The repair finishes only with the owner's help
    OWNER_RESTARTS_TARGET = "the owner restarts a switchover's target that has crashed or paused its replay"
    OWNER_DELETES_PENDING_POD = "the owner deletes, as advised, a pending pod that keeps the primary's away"
    OWNER_RETRIES = "the owner retries a failed repair once"
    OWNER_CHANGES_METHOD = "the owner sets `method=restart`, as advised, since a budget holds a dead standby"
    OWNER_RETRIES_AGAIN = "the owner retries twice, since a replacement started under a higher limit"
    OWNER_SWITCHES_OVER = "the owner makes the switchover that the opt-in or `supervised` leaves to them"

    # The Cluster stays as it is
    AWAITS_OWNER = "a whole Cluster waits for a supervised step that is not ours to take"
    REPLICA_CLUSTER = "no repair of a replica cluster"
    NOT_OPTED_IN = "no repair without an opt-in"
    OUTAGE_NOT_OPTED_IN = "no repair while the primary is down, without `outage`"
    NOT_NAMED = "no `resize` of a full claim and no `rebuild`, where the opt-in does not name it"
    NO_PROOF_TO_REBUILD = "no `rebuild` of a standby on an older timeline, or under an operator before 1.28"
    FRESH_HASH_UNKNOWN = "no repair where a plugin edits the settings and no manager is of the new release"
    DELIBERATE_PAUSE = "no repair of `ReplayPaused`, where every paused standby started under this primary"
    NO_STANDBY_TO_SPARE = "`commits-continue` refuses, and commits need every standby"
    PRIMARY_AWAITS_DECREASE = "`gate-shut` refuses, and the primary must restart to lower a limit"
    PRIMARY_WOULD_BE_DELETED = "`handback-safe` refuses, and the operator would delete or restart the primary"
    FAILOVER_POSSIBLE = "`no-failover` refuses, and the primary is down and has a standby"
    SLOT_WOULD_BE_LOST = "`no-logical-slots` refuses, and a primary with such a slot would move"
    RESIZE_PENDING = "`operator-would-recreate` refuses, and the claims are not of the spec's size"
    PAUSE_BARS_SWITCHOVER = "`settings-compatible` refuses, a standby is paused and the primary would move"
    PAUSE_BARS_STEP = "`standbys-caught-up` refuses, and a standby is paused"

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def key(self) -> str:
        """In the tally."""
        return f"excuse: {self}"
