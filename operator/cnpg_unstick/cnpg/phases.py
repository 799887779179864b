"""Values of `status.phase`. Most gates do not write it, so it is often left over from earlier."""

HEALTHY = "Cluster in healthy state"
WAITING_FOR_USER = "Waiting for user action"
UPGRADE_DELAYED = "Cluster upgrade delayed"
SWITCHOVER = "Switchover in progress"
CHOSEN_WAITS = (WAITING_FOR_USER, UPGRADE_DELAYED)
FAILOVER = "Failing over"
ONLINE_UPGRADE = "Online upgrade in progress"
MAJOR_UPGRADE = "Upgrading Postgres major version"
PROMOTING = "Promoting to primary cluster"
# Until every instance is ready again, the operator does not fail over.
RECREATING_PRIMARY = "Primary instance is being restarted without a switchover"
RESTARTING_PRIMARY = ("Primary instance is being restarted in-place", RECREATING_PRIMARY)
UNRECOVERABLE = "Cluster is unrecoverable and needs manual intervention"
ARCHITECTURE_MISSING = "Cluster cannot execute instance online upgrade due to missing architecture binary"
DISK_FULL = "Not enough disk space"
STATUS_UNREACHABLE = "Instance Status Extraction Error: HTTP communication issue"
INVALID = (
    "Invalid cluster definition",
    "Cluster has incomplete or invalid image catalog",
    "Unable to create required cluster objects",
)
PLUGIN_FAILURE = (
    "Cluster cannot proceed to reconciliation due to an unknown plugin being required",
    "Cluster cannot proceed to reconciliation due to an error while interacting with plugins",
)

# Under these the operator's loop ends before it gets to recreating a pod.
AHEAD_OF_POD_CREATION = (*INVALID, *PLUGIN_FAILURE, DISK_FULL, STATUS_UNREACHABLE, MAJOR_UPGRADE, PROMOTING)

KNOWN = frozenset(
    (
        "",
        "Applying configuration",
        "Creating a new replica",
        "Setting up primary",
        "Upgrading cluster",
        "Waiting for the instances to become active",
        HEALTHY,
        SWITCHOVER,
        FAILOVER,
        ONLINE_UPGRADE,
        UNRECOVERABLE,
        ARCHITECTURE_MISSING,
        *CHOSEN_WAITS,
        *RESTARTING_PRIMARY,
        *AHEAD_OF_POD_CREATION,
    )
)
