"""Moves the primary to a standby."""

from collections.abc import Sequence
from dataclasses import replace

from cnpg_unstick.model.instance import Replication
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.model.units import format_time
from cnpg_unstick.repair.steps.kind import Progress

SCOPE = Scope.SWITCHOVER


def witness(snapshot: Snapshot, step: Step) -> str:
    cluster = snapshot.cluster
    set_at = format_time(cluster.target_changed_at, precise=True) if cluster.target_changed_at else ""
    return f"{cluster.target_primary} {set_at}"


def progress(snapshot: Snapshot, claimed: Claimed) -> Progress:
    cluster = snapshot.cluster
    has_settled = (
        cluster.current_primary == cluster.target_primary
        and snapshot.all_up
        and [i for i in snapshot.instances if i.role == "primary"] == [snapshot.primary]
        and all(map(snapshot.streams, snapshot.standbys))
    )
    if not has_settled:
        return Progress.UNDER_WAY
    former_primary = claimed.witness.partition(" ")[0]
    return Progress.TAKEN_BACK if cluster.current_primary == former_primary else Progress.DONE


def after(snapshot: Snapshot, step: Step) -> Snapshot:
    name = step.pod
    old, new = snapshot.primary, snapshot.instance(name)
    if not (old and old.status and new and new.status):
        return snapshot
    lsn = old.status.lsn
    standbys = {pod: link for pod, link in old.status.standbys.items() if pod != name}
    standbys[old.name] = Replication(streaming=True, synchronous=True, replay_lsn=lsn)
    promoted = replace(new.status, is_primary=True, receiving_wal=False, lsn=lsn, standbys=standbys)
    # A demotion restarts PostgreSQL, which applies whatever was waiting for that.
    demoted = replace(old.status, is_primary=False, receiving_wal=True, standbys={}, pending_restart=False)
    cluster = replace(snapshot.cluster, current_primary=name, target_primary=name, reported_primary={})
    return replace(snapshot, cluster=cluster).with_instances(
        replace(new, role="primary", status=promoted), replace(old, role="replica", status=demoted)
    )


def repeats(step: Step, taken: Sequence[Step]) -> str | None:
    is_again = any(earlier.action is step.action for earlier in taken)
    return "The primary has been moved once, and would have to be moved again." if is_again else None


def describe(step: Step) -> str:
    return f"Switching over to {step.pod}, and waiting until every standby follows it."
