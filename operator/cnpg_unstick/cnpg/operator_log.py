"""What the operator's messages show of how far its loop gets."""

from cnpg_unstick.model.log import LogLine
from cnpg_unstick.model.snapshot import Snapshot

HOOK_STOPPED = "Pre-reconcile hook stopped the reconciliation loop"

# Each is written only by a part of the loop that follows the plugins' pre-reconcile hooks.
_PAST_THE_HOOK = (
    "Cannot extract Pod status",
    "Cluster has become healthy",
    "Creating new Pod to reattach a PVC",
    "Deleting terminated pod",
    "Pod rollout required",
    "Recreating instance pod",
    "Setting primary label",
    "Setting replica label",
    "There is a switchover or a failover",
    "Waiting for Pods to report HTTP status",
    "Waiting for the Kubelet to refresh the readiness probe",
    "Waiting for the user to request a switchover",
)


def latest_line_on_hooks(snapshot: Snapshot) -> LogLine | None:
    """The latest line that shows the loop stopping at a hook, or getting past them all."""
    telling = (HOOK_STOPPED, *_PAST_THE_HOOK)
    return next(
        (line for line in reversed(snapshot.operator_log or ()) if line.message.startswith(telling)), None
    )
