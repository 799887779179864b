"""Can the Cluster do without this pod, and will it come back?"""

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.outdated import fresh_bootstrap_image
from cnpg_unstick.cnpg.releases import recreates_pod_of_resizing_claim
from cnpg_unstick.diagnosis.pod_creation import explain_refusal
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.needs import Need, TryReplacement
from cnpg_unstick.model.scheduling import Node, any_matches
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import listed
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse, no_status
from cnpg_unstick.repair.steps.table import pod_to_return


def not_primary(s: GuardContext) -> Answer:
    cluster, pod, primary = s.snapshot.cluster, s.pod, s.snapshot.primary
    if pod is None or primary is None:
        return CannotTell(f"{s.step.pod} or the primary has no pod.")
    named = pod.name in (cluster.current_primary, cluster.target_primary)
    if named or pod.role not in ("replica", None) or (pod.status and pod.status.is_primary):
        return Refuse(f"{pod.name} is, or may be, the primary, and only a standby's pod is replaced.")
    if primary.status is None:
        return no_status(primary)
    if not primary.status.is_primary:
        return Refuse(
            f"No other pod is proven to be the primary: {primary.name} says it is not. Find out why."
        )
    return None


def replacement_admitted(s: GuardContext) -> Answer:
    name = pod_to_return(s.step, s.snapshot)
    answer = s.snapshot.admission.get(name)
    if answer is None or answer.accepted is None:
        return CannotTell(f"No dry run of {name} was made{f': {answer.message}' if answer else '.'}")
    if answer.accepted:
        return None
    cause, remedy = explain_refusal(s.snapshot, name, answer.message)
    return Refuse(f'{name} would not come back. {cause} It says "{answer.message}". ' + remedy, proven=True)


def dry_run_and_suspects(s: GuardContext) -> list[Need]:
    name = pod_to_return(s.step, s.snapshot)
    answer = s.snapshot.admission.get(name)
    return [Subject.WEBHOOKS] if answer and answer.accepted is False else [TryReplacement(name)]


def replacement_can_start(s: GuardContext) -> Answer:
    snapshot = s.snapshot
    ready = [instance.template for instance in snapshot.instances if instance.ready]
    running = {image for template in ready for image in (template.image, template.bootstrap_image)}
    if snapshot.operator and snapshot.operator.available:
        running.add(snapshot.operator.image)
    needed = (snapshot.cluster.image, fresh_bootstrap_image(snapshot))
    untried = [image for image in needed if image and image not in running]
    # A pod that is dead already is no worse off on an image that turns out not to start.
    if untried and not (s.removes_a_dead_standby or s.step.ends_outage):
        return Refuse(
            f"The replacement would use {listed(untried)}, which is not seen running. Check that it can."
        )
    if None in needed or s.pod is None:
        return CannotTell("The replacement's images are unknown.")
    if snapshot.nodes is None:
        return CannotTell(snapshot.why_unknown(Subject.NODES))
    if own_node_will_do(snapshot, s.pod):
        return None
    if any(node.name == s.pod.node and not node.ready for node in snapshot.nodes):
        stays = (
            f"Node {s.pod.node} does not answer, so {s.step.pod} would never finish terminating. Restore it."
        )
        return Refuse(stays, proven=True)
    if Subject.VOLUMES in snapshot.gaps or snapshot.claims is None:
        return CannotTell(f"{s.step.pod} would need another node. {snapshot.why_unknown(Subject.VOLUMES)}")
    if any(_could_move_to(snapshot, s.pod, node) for node in snapshot.nodes):
        return None
    return Refuse(
        f"No schedulable node suits {s.step.pod} and its volumes. Uncordon or restore {s.pod.node or 'one'}.",
        proven=True,
    )


def other_nodes(s: GuardContext) -> list[Need]:
    has_to_move = s.snapshot.nodes is not None and s.pod and not own_node_will_do(s.snapshot, s.pod)
    return [Subject.VOLUMES] if has_to_move else []


def own_node_will_do(snapshot: Snapshot, pod: Instance) -> bool:
    return any(node.name == pod.node and _suits(snapshot, pod, node) for node in snapshot.nodes or ())


def _could_move_to(snapshot: Snapshot, pod: Instance, node: Node) -> bool:
    volumes = [claim.volume for claim in snapshot.claims or () if claim.name in pod.claims and claim.volume]
    reachable = all(any_matches(snapshot.volume_affinity.get(volume, ()), node.labels) for volume in volumes)
    return reachable and _suits(snapshot, pod, node)


def _suits(snapshot: Snapshot, pod: Instance, node: Node) -> bool:
    placement = snapshot.cluster.placement
    if (label := placement.exclusive_label) and label in node.labels:
        occupied = {instance.node for instance in snapshot.instances if instance.name != pod.name}
        if node.labels[label] in {n.labels.get(label) for n in snapshot.nodes or () if n.name in occupied}:
            return False
    return placement.accepts(node, pod.tolerations)


def commits_continue(s: GuardContext) -> Answer:
    """The other kinds of synchronous replication lower their demand while a standby is away."""
    snapshot, synchronous = s.snapshot, s.snapshot.cluster.postgres.synchronous
    if synchronous is None or not synchronous.required:
        return None
    if snapshot.primary is None or snapshot.primary.status is None:
        return CannotTell("The primary does not say which standbys stream.")
    # Standbys outside the Cluster are not reported, and so are not counted on.
    streaming = {name for name, link in snapshot.primary.status.standbys.items() if link.streaming}
    if s.step.pod not in streaming or len(streaming) - 1 >= synchronous.number:
        return None
    return Refuse(
        f"Commits would block while {s.step.pod} is away: synchronous replication requires {synchronous.number} "
        f"and {len(streaming) - 1} would remain. Use dataDurability: preferred meanwhile, or accept that pause."
    )


def volumes_safe(s: GuardContext) -> Answer:
    snapshot, cluster = s.snapshot, s.snapshot.cluster
    if cluster.discards_volumes:
        return Refuse(
            "Under node maintenance with reusePVC: false, the operator may delete its volumes. End that."
        )
    if snapshot.claims is None or s.pod is None:
        return CannotTell(snapshot.why_unknown(Subject.PVCS))
    claims = {claim.name: claim for claim in snapshot.claims}
    for name in s.pod.claims:
        if name not in claims:
            return CannotTell(f"Claim {name} was not found.")
        is_resizing = claims[name].resizing or name in cluster.resizing_claims
        if is_resizing and not recreates_pod_of_resizing_claim(operator_version(snapshot)):
            return Refuse(
                f"Claim {name} is being resized, and its pod might not be recreated. Wait for that."
            )
        if not claims[name].usable:
            return Refuse(
                f"Claim {name} is being deleted, or is not ready. Only its pod keeps it; look into that."
            )
    return None
