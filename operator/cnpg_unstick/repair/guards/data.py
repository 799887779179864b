"""Could an acknowledged write be lost: by a promotion, with a volume, or to a rewind that is cut short?"""

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.filling import is_yet_to_be_filled
from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import recreates_pod_of_resizing_claim
from cnpg_unstick.cnpg.waits import is_out_of_space
from cnpg_unstick.diagnosis.primary_first import may_promote_a_standby, rivals
from cnpg_unstick.diagnosis.progress import may_be_rewinding
from cnpg_unstick.diagnosis.rebuild import has_sound_primary, may_hold_unique_writes
from cnpg_unstick.model.advice import advise, offer
from cnpg_unstick.model.commands import IN_GIT_TOO, logs, reuse_pvcs
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import DELETE_A_VOLUME, Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse, no_status


def no_failover(s: GuardContext) -> Answer:
    """Who is primary afterwards? While the primary has no ready pod, the first standby to be ready is promoted."""
    if s.kind.ends_outage:
        return _in_an_outage(s.snapshot)
    return _once_the_operator_acts(s.kind.after(s.snapshot, s.step), s.step)


def _in_an_outage(snapshot: Snapshot) -> Answer:
    cluster = snapshot.cluster
    current, target = cluster.current_primary, cluster.target_primary
    if not current or current != target:
        return Refuse(
            f"The primary is changing from {current or 'none'} to {target or 'none'}. Wait for that."
        )
    if fenced := [name for name in cluster.instance_names if cluster.is_fenced(name)]:
        return Refuse(f"PostgreSQL is fenced on {listed(fenced)}. Lift that first.")
    if (names := rivals(snapshot)) and cluster.phase != phases.RECREATING_PRIMARY:
        return Refuse(_could_promote(names, current) + " That choice is yours.")
    for standby in snapshot.standbys:
        if not standby.up:
            return Refuse(
                f"{standby.name} is not ready, so {current} might not be created again. Fix it first."
            )
        if standby.status is None:
            return no_status(standby)
        if standby.status.is_primary:
            return Refuse(f"PostgreSQL on {standby.name} says that it is the primary. Find out why.")
    return None


def _once_the_operator_acts(outcome: Snapshot, step: Step) -> Answer:
    primary = outcome.cluster.current_primary
    if not may_promote_a_standby(outcome):
        return _silent_primary(outcome, step) if step.action is Action.RESIZE else None
    pods = {name: outcome.instance(name) for name in rivals(outcome)}
    # To start the primary where it is gives no standby a chance that it did not have.
    if step.action in (Action.RESIZE, Action.UNFENCE, Action.UNCORDON) and step.pod in (primary, "*"):
        pods = {name: pod for name, pod in pods.items() if pod is None}
    if stale := [
        name for name, pod in pods.items() if not (pod and (pod.up or is_out_of_space(outcome, pod)))
    ]:
        return Refuse(f"{_could_promote(stale, primary)} Bring {primary} back first.", proven=True)
    ready = [name for name, pod in pods.items() if pod and pod.up]
    return CannotTell(f"{_could_promote(ready, primary)} Confirm that you accept that.") if ready else None


def _silent_primary(outcome: Snapshot, step: Step) -> Answer:
    """A pod stays ready for most of a minute after its node has died. Only the full standby then bars a failover."""
    primary = outcome.primary
    if not (primary and primary.up and primary.connection_error) or step.pod == primary.name:
        return None
    return CannotTell(f"{primary.name} does not answer. {_could_promote([step.pod], primary.name)}")


def _could_promote(standbys: list[str], primary: str) -> str:
    return f"The operator could promote {listed(standbys)}, which may lack the last writes of {primary}."


def volumes_safe(s: GuardContext) -> Answer:
    """Could the operator delete a PVC? With `reusePVC: false` it does so to any pod that cannot be scheduled."""
    snapshot, cluster = s.snapshot, s.snapshot.cluster
    if cluster.discards_volumes:
        return Refuse(
            "Node maintenance is on with reusePVC: false, so the operator deletes the volumes of any pod that "
            "cannot be scheduled, even the primary's.",
            way_out=offer(f"Set reusePVC: true, then run explain again. {IN_GIT_TOO}", reuse_pvcs(cluster)),
        )
    if not s.kind.removes_pod or s.step.action in DELETE_A_VOLUME:
        return None
    if snapshot.pvcs is None or s.pod is None:
        return CannotTell(snapshot.why_unknown(Subject.PVCS))
    pvcs = {pvc.name: pvc for pvc in snapshot.pvcs}
    for name in s.pod.pvcs:
        if name not in pvcs:
            return CannotTell(f"PVC {name} was not found.")
        is_resizing = pvcs[name].resizing or name in cluster.resizing_pvcs
        if is_resizing and not recreates_pod_of_resizing_claim(operator_version(snapshot)):
            return Refuse(
                f"PVC {name} is being resized, and its pod might not be created again. Wait for that."
            )
        if not (pvcs[name].usable or is_yet_to_be_filled(snapshot, s.pod)):
            return Refuse(
                f"PVC {name} is being deleted, or is not ready. Only its pod keeps it. Find out why."
            )
    return None


def no_last_copy(s: GuardContext) -> Answer:
    snapshot, name = s.snapshot, s.step.pod
    if not has_sound_primary(snapshot):
        return Refuse(
            f"The primary is not seen to be sound, so {name} may be the best copy there is.", proven=True
        )
    pvcs = snapshot.pvcs_of(name)
    holds_nothing = (
        not may_hold_unique_writes(snapshot, s.pod) if s.pod else all(p.initializing for p in pvcs)
    )
    if holds_nothing or (pvcs and all(pvc.retained for pvc in pvcs)):
        return None
    return Refuse(
        f"{name} may hold writes that the primary lacks, and its volumes are not retained.", proven=True
    )


def no_rewind(s: GuardContext) -> Answer:
    if s.pod is None or not may_be_rewinding(s.snapshot, s.pod):
        return None
    return Refuse(
        f"pg_rewind may be at work on {s.step.pod}, and cutting it short can ruin the data. Neither its manager nor "
        "its log rules that out. Wait.",
        way_out=advise(f"See what {s.step.pod} is doing.", logs(s.step.pod)),
    )


def log_if_silent(s: GuardContext) -> list[Subject]:
    return (
        [Subject.INSTANCE_LOGS] if s.pod and s.pod.running_since and not (s.pod.ready or s.pod.status) else []
    )
