"""While the primary has no ready pod, the operator promotes whichever standby is ready first, however stale."""

from dataclasses import replace

from cnpg_unstick.cnpg import phases
from cnpg_unstick.model.advice import Advice, Command, Performs, Reads, advise
from cnpg_unstick.model.commands import annotate, as_json, look
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed

_PATIENCE = "--timeout=10m"


def rivals(snapshot: Snapshot) -> list[str]:
    """The standbys that could be promoted: those with a pod, and those with the PVCs to get one."""
    cluster = snapshot.cluster
    unfinished = {name for name in snapshot.missing if any(p.initializing for p in snapshot.pvcs_of(name))}
    unfinished.update(job.instance for job in snapshot.unfinished_jobs if job.instance in snapshot.missing)
    ruled_out = {cluster.current_primary, *unfinished}
    return [name for name in snapshot.instance_names if name not in ruled_out and not cluster.is_fenced(name)]


def may_promote_a_standby(snapshot: Snapshot) -> bool:
    """A hibernated primary has shut down cleanly, and the operator never fails over in those phases."""
    cluster = snapshot.cluster
    is_spared = (
        snapshot.primary_is_up
        or not cluster.current_primary
        or cluster.is_fenced(cluster.current_primary)
        or cluster.is_hibernating
        or cluster.phase in (phases.RECREATING_PRIMARY, phases.MAJOR_UPGRADE)
    )
    return not is_spared and bool(rivals(snapshot))


def primary_first(snapshot: Snapshot, advice: Advice, *afterwards: Command) -> Advice:
    """Fences the standbys that have no pod, until the last line of `advice` has brought the primary back."""
    cluster, (*earlier, last) = snapshot.cluster, advice
    deleted = {s.pod for command in last.commands for s in command.steps if s.action is Action.DELETE_UNREADY}
    names = [name for name in rivals(snapshot) if name in deleted or not snapshot.instance(name)]
    if not (names and may_promote_a_standby(snapshot)) or cluster.fenced or cluster.is_changing_primary:
        return advice
    fence = _set_fence(snapshot, Action.FENCE, names, f"={as_json(names)}")
    primary = f"pod/{cluster.current_primary}"
    return (
        *earlier,
        replace(
            last,
            why=f"Fence {listed(names)} first: a standby that starts before the primary is promoted, and the writes "
            f"that it lacks are lost. {last.why}",
            commands=(fence, *last.commands),
        ),
        *advise(
            f"Wait until the primary, {cluster.current_primary}, is ready. Only then "
            + ("grow the PVC and lift the fence." if afterwards else "lift the fence."),
            look("wait", "--for=create", primary, _PATIENCE),
            await_primary(snapshot),
            *afterwards,
            _set_fence(snapshot, Action.UNFENCE, names, "-"),
        ),
    )


def await_primary(snapshot: Snapshot) -> Command:
    argv = ("kubectl", "wait", "--for=condition=Ready", f"pod/{snapshot.cluster.current_primary}", _PATIENCE)
    return Command(argv, Reads(awaits_primary=True))


def _set_fence(snapshot: Snapshot, action: Action, names: list[str], value: str) -> Command:
    """By the annotation, since the plugin fences only an instance that has a pod."""
    first, *others = (Step(action, name) for name in names)
    command = annotate(snapshot.cluster, first, f"cnpg.io/fencedInstances{value}")
    return replace(command, effect=Performs(first, tuple(others)))
