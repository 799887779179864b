"""One change to a Cluster, made by a repair or by a command that we print."""

from dataclasses import dataclass
from enum import StrEnum


class Action(StrEnum):
    # Those of a repair. Their values are public, and records hold them.
    EVICT = "evict"
    RESTART = "restart"
    SWITCHOVER = "switchover"
    DELETE_PRIMARY = "delete-primary"
    DELETE_JOB = "delete-job"
    RESIZE = "resize"
    REBUILD = "rebuild"

    # Only ever advised.
    DELETE_UNREADY = "delete-unready"
    RESTART_PRIMARY = "restart-primary"
    HIBERNATE = "hibernate"
    FENCE = "fence"
    UNFENCE = "unfence"
    RESUME_OPERATOR = "resume-operator"  # any change that lets its loop go on
    ALLOW_EVICTION = "allow-eviction"
    REUSE_PVCS = "reuse-pvcs"
    RETAIN_VOLUMES = "retain-volumes"
    DISCARD = "discard"  # a standby, for any cause. The owner vouches for what `rebuild` has to prove
    UNMARK = "unmark"
    DELETE_UNFINISHED_PVCS = "delete-unfinished-pvcs"
    ABANDON = "abandon"  # the PVCs of a standby that cannot get at them
    CLEAR_POD = "clear-pod"  # one whose PVCs are gone
    UNCORDON = "uncordon"  # the node that this pod needs
    INVITE_SWITCHOVER = "invite-switchover"  # any change after which the operator promotes this standby
    DECLARE_NODE_OFF = "declare-node-off"  # the one that holds this pod or its volume
    DROP_SLOT = "drop-slot"
    TAKE_BACKUP = "take-backup"  # or let a schedule do so
    DELETE_BACKUP = "delete-backup"
    INSTRUCT_US = "instruct-us"  # whatever we do in turn meets the guards then


REPAIR_ACTIONS = (
    Action.EVICT, Action.RESTART, Action.SWITCHOVER, Action.DELETE_PRIMARY, Action.DELETE_JOB, Action.RESIZE,
    Action.REBUILD,
)  # fmt: skip
DELETE_A_VOLUME = (Action.REBUILD, Action.DISCARD, Action.DELETE_UNFINISHED_PVCS, Action.ABANDON)


@dataclass(frozen=True, slots=True)
class Step:
    action: Action
    pod: str = ""  # for a switchover, its target; for `delete-job`, the Job

    @property
    def moves_primary(self) -> bool:
        return self.action is Action.SWITCHOVER

    def __str__(self) -> str:
        return f"switch over to {self.pod}" if self.moves_primary else f"{self.action} {self.pod}"
