"""The rights that each job takes, and whether the current user has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from cnpg_unstick.kube import resources as r
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.model.step import Action
from cnpg_unstick.model.verdict import GuardName


class Purpose(StrEnum):
    DIAGNOSE = "diagnose"
    NAME_CAUSES = "name causes"
    FIND_RISKS = "find risks"
    INSTANCE_LOGS = "read instance logs"
    OPERATOR_LOG = "read the operator's log"
    WATCH = "run the controller"
    REPAIR = "repair"
    EVICT = "evict"
    RESTART = "restart"
    SWITCH_OVER = "switch over"
    END_OUTAGE = "end an outage"
    RESIZE = "resize"
    REBUILD = "rebuild"
    PROBE = GuardName.REPLACEMENT_ADMITTED.value
    PLACE = GuardName.REPLACEMENT_CAN_START.value
    BACKUPS = GuardName.NO_BACKUP_RUNNING.value
    PLUGINS = GuardName.OPERATOR_WOULD_RECREATE.value
    EXEC = "diff by exec"


@dataclass(frozen=True, slots=True)
class Right:
    purpose: Purpose
    verb: str
    resource: r.Resource
    subresource: str = ""
    namespaced: bool = True

    def __str__(self) -> str:
        return f"{self.verb} {self.resource.plural}{f'/{self.subresource}' if self.subresource else ''}"


# Each source of evidence adds its own.
OWN_RIGHTS = (
    Right(Purpose.DIAGNOSE, "get", r.CLUSTERS),
    Right(Purpose.DIAGNOSE, "list", r.CLUSTERS),
    Right(Purpose.INSTANCE_LOGS, "get", r.PODS, "log"),
    Right(Purpose.WATCH, "watch", r.CLUSTERS),
    Right(Purpose.WATCH, "watch", r.PODS),
    Right(Purpose.WATCH, "list", r.LEASES),
    Right(Purpose.WATCH, "list", r.OBJECT_STORES),
    Right(Purpose.WATCH, "create", r.EVENTS),
    Right(Purpose.REPAIR, "create", r.LEASES),
    Right(Purpose.REPAIR, "update", r.LEASES),
    Right(Purpose.EVICT, "create", r.PODS, "eviction"),
    Right(Purpose.RESTART, "delete", r.PODS),
    Right(Purpose.SWITCH_OVER, "patch", r.CLUSTERS, "status"),
    Right(Purpose.END_OUTAGE, "delete", r.JOBS),
    Right(Purpose.RESIZE, "patch", r.PVCS),
    Right(Purpose.REBUILD, "patch", r.PODS),
    Right(Purpose.PROBE, "create", r.PODS),
)
IN_THE_OPERATORS_NAMESPACE = (Right(Purpose.OPERATOR_LOG, "get", r.PODS, "log"),)

_EFFECTS = {
    Purpose.DIAGNOSE: "A diagnosis needs that.",
    Purpose.NAME_CAUSES: "Some stalls will be reported without their cause.",
    Purpose.FIND_RISKS: "Backups that have stopped, or a Pooler that is down, will be missed.",
    Purpose.INSTANCE_LOGS: "A cause that shows only in a PostgreSQL pod's log will be missed.",
    Purpose.OPERATOR_LOG: "A cause that shows only in the operator's log will be missed.",
    Purpose.REPAIR: "So this user cannot repair a Cluster.",
    Purpose.EVICT: "A repair cannot evict a pod.",
    Purpose.RESTART: "A repair cannot delete a pod.",
    Purpose.SWITCH_OVER: "A repair cannot switch over to another primary.",
    Purpose.END_OUTAGE: "A repair cannot delete a join Job that keeps the primary down.",
    Purpose.RESIZE: "A repair cannot grow a full PVC.",
    Purpose.REBUILD: "A repair cannot rebuild a standby whose WAL is gone.",
    Purpose.EXEC: "The configuration files in the pods cannot be compared.",
}


def effect_of_lacking(purpose: Purpose) -> str:
    """What does not work for a user who lacks a right for that purpose."""
    if purpose.value in set(GuardName):
        return f"The guard {purpose} may stop a repair, because it cannot be checked."
    return _EFFECTS.get(purpose, f"So this user cannot {purpose}.")


PURPOSE_OF = {
    Action.EVICT: Purpose.EVICT,
    Action.RESTART: Purpose.RESTART,
    Action.DELETE_PRIMARY: Purpose.RESTART,
    Action.DELETE_JOB: Purpose.END_OUTAGE,
    Action.SWITCHOVER: Purpose.SWITCH_OVER,
    Action.RESIZE: Purpose.RESIZE,
    Action.REBUILD: Purpose.REBUILD,
}


async def lacking(effects: Effects, rights: Sequence[Right], namespace: str | None) -> list[Right]:
    import asyncio  # slow to load, and a command on files needs only the table

    def attributes(right: Right) -> dict[str, str]:
        return {
            "verb": right.verb,
            "group": right.resource.group,
            "resource": right.resource.plural,
            "subresource": right.subresource,
            "namespace": (right.namespaced and namespace) or "",
        }

    answers = await asyncio.gather(*(effects.is_allowed(attributes(right)) for right in rights))
    return [right for right, allowed in zip(rights, answers, strict=True) if not allowed]
