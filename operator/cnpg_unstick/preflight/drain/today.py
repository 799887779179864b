"""What a drain asks of a Cluster as it is today: the checks of a rollout, for the pods that would be evicted."""

from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import GuardName, Reason, Verdict
from cnpg_unstick.preflight.checks import CHECKS
from cnpg_unstick.preflight.drain.facts import Drain
from cnpg_unstick.preflight.readiness import Readiness, needs_of_readiness, readiness_of
from cnpg_unstick.preflight.rollout import Rollout, restarting, with_assumptions
from cnpg_unstick.repair.handback import PrimaryUpdate

# That one expects the nodes to stay as they are.
_CHECKS = tuple(check for check in CHECKS if check.guard is not GuardName.REPLACEMENT_CAN_START)


def to_be_evicted(snapshot: Snapshot, drain: Drain) -> list[Instance]:
    return [pod for pod in snapshot.instances if pod.node in drain.names]


def without_a_node(snapshot: Snapshot) -> list[str]:
    placed = {pod.name for pod in snapshot.instances if pod.node}
    return [name for name in snapshot.instance_names if name not in placed]


def needs_of_drain(snapshot: Snapshot, drain: Drain) -> set[Need]:
    """Ask again once these are read: an answer can call for more."""
    if not (to_be_evicted(snapshot, drain) or without_a_node(snapshot)):
        return set()
    if snapshot.pvcs is None:
        return {Subject.PVCS}
    return {Subject.VOLUMES, Subject.BUDGETS, *needs_of_readiness(snapshot, _steps(snapshot, drain), _CHECKS)}


def readiness_for(snapshot: Snapshot, verdict: Verdict, drain: Drain, *, live: bool) -> Readiness:
    """A drain that is blocked already is judged afresh, with the nodes that were named."""
    steps = _steps(snapshot, drain)
    ready = readiness_of(snapshot, verdict, steps, live=live, curable=[Reason.DRAIN_BLOCKED], checks=_CHECKS)
    image, running = snapshot.cluster.image, {pod.template.image for pod in snapshot.instances if pod.up}
    if steps.plan.steps and image and image not in running:
        ready.doubts.append(f"A new pod would use {image}, which is not seen running.")
    if steps.lowers_a_limit and snapshot.primary in to_be_evicted(snapshot, drain):
        ready.doubts.append(
            "A limit was lowered, and the primary has yet to restart for it. Let that come first."
        )
    return ready


def _steps(snapshot: Snapshot, drain: Drain) -> Rollout:
    # What `reusePVC: false` sets in motion is played through, so it is no ground for a refusal here.
    start = with_assumptions(snapshot.with_cluster(discards_volumes=False))
    evicted = [pod.name for pod in to_be_evicted(start, drain)]
    return Rollout(restarting(start, evicted, Reason.DRAIN_BLOCKED), PrimaryUpdate.NONE)
