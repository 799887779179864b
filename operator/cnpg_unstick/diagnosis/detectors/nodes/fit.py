"""Why a pod fits on no node: the rule that excludes each, and what would make room."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from cnpg_unstick.diagnosis.detectors.nodes.whereabouts import (
    has_every_node,
    node_named,
    reaches_volumes,
    volumes_of,
)
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.commands import IN_GIT_TOO, RESUMES_OPERATOR, change, look, patch_spec
from cnpg_unstick.model.instance import Trouble
from cnpg_unstick.model.related import Job
from cnpg_unstick.model.scheduling import Node
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed, some

_ANTI_AFFINITY = "required pod anti-affinity"
_INSUFFICIENT = re.compile(r"Insufficient ([\w./-]*\w)(?=[,.)])")
_MOST_RULES = 6


def exclusion(snapshot: Snapshot, instance: str, node: Node, *, cloned: bool = False) -> str | None:
    """Completes "node-a is ruled out by …". `cloned`: the instance gets new volumes."""
    placement, pod = snapshot.cluster.placement, snapshot.instance(instance)
    if not (cloned or reaches_volumes(snapshot, volumes_of(snapshot, instance), node)):
        return f"the node affinity of the volume of {instance}"
    if objection := placement.objection(node, pod.tolerations if pod else ()):
        return objection
    for other in snapshot.instances:
        home = node_named(snapshot, other.node) if other.name != instance else None
        label = placement.exclusive_label or _exclusive_label_in(other.template.spec_json)
        if home and label and label in node.labels and home.labels.get(label) == node.labels[label]:
            return f"{_ANTI_AFFINITY} on {label}"
    return None


@lru_cache(maxsize=16)
def _exclusive_label_in(pod_spec: str | None) -> str | None:
    """A running pod keeps other instances away by the rule that it was made with, whatever the spec says now."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        rules = json.loads(pod_spec or "")["affinity"]["podAntiAffinity"]
        for term in rules["requiredDuringSchedulingIgnoredDuringExecution"]:
            if "cnpg.io/cluster" in str(term["labelSelector"]):
                return str(term["topologyKey"])
    return None


def _nodes_by_rule(snapshot: Snapshot, instance: str, trouble: Trouble) -> dict[str | None, list[str]]:
    """Empty with only some of the nodes, since the picture would be wrong."""
    by_rule = defaultdict(list)
    for node in (snapshot.nodes or ()) if has_every_node(snapshot, trouble) else ():
        by_rule[exclusion(snapshot, instance, node)].append(node.name)
    return by_rule


def why_nowhere(snapshot: Snapshot, instance: str, trouble: Trouble | None) -> Iterator[str]:
    if trouble is None or trouble.kind != "scheduling":
        return
    by_rule = _nodes_by_rule(snapshot, instance, trouble)
    left = by_rule.pop(None, None)
    for rule, names in sorted(by_rule.items(), key=lambda pair: (-len(pair[1]), pair[1]))[:_MOST_RULES]:
        yield f"{some(names)} {'is' if len(names) == 1 else 'are'} ruled out by {rule}."
    if left and (scarce := _INSUFFICIENT.findall(trouble.detail)):
        yield f"That leaves {some(left)}, where the scheduler finds too little {listed(scarce)}."
    elif left and by_rule:
        yield f"That leaves {some(left)}, which the scheduler rules out for another of its reasons."


def make_room(snapshot: Snapshot, instance: str, trouble: Trouble, job: Job | None = None) -> Advice:
    """For the pod of an instance, or of the Job that is to fill its volume."""
    cluster = snapshot.cluster
    is_new_standby = job is not None and job.adds_a_standby(cluster.current_primary)
    if job and is_new_standby and (why := _why_obsolete(snapshot, job, trouble)):
        delete = change(RESUMES_OPERATOR, "delete", "job", job.name)
        return advise(f"{why} Delete it.", delete) + advise(
            "Then run explain again, for the PVC that the Job leaves."
        )
    what = ("pods", "-l", f"job-name={job.name}") if job else ("pod", instance)
    advice = advise(
        "Add a node that suits the pod, or lift what rules one out. See all that the scheduler says.",
        look("describe", *what),
    )
    if _INSUFFICIENT.search(trouble.detail):
        advice += advise("To make room, move other pods away, or lower spec.resources.requests.")
    if any(_ANTI_AFFINITY in (rule or "") for rule in _nodes_by_rule(snapshot, instance, trouble)):
        advice += _share_a_node(snapshot, instance, is_new_standby=is_new_standby)
    if job is None:
        return advice + advise(
            "The operator replaces a pod that cannot be scheduled once its spec changes. Lowering spec.instances "
            "does not remove it."
        )
    then = " or lower spec.instances, run explain again" if is_new_standby else ", delete the Job"
    return advice + advise(f"A Job keeps the spec that it was made from. If you correct the spec{then}.")


def _share_a_node(snapshot: Snapshot, instance: str, *, is_new_standby: bool) -> Advice:
    cluster, preferred = snapshot.cluster, {"podAntiAffinityType": "preferred"}
    why = (
        "If instances may share a node or zone, and so be lost together, make the anti-affinity a preference. "
        "The operator then replaces every pod, the primary's too."
    )
    placed = (pod for pod in snapshot.instances if pod.node and pod.name != instance)
    repels = [bool(_exclusive_label_in(pod.template.spec_json)) for pod in placed]
    # They do not keep a Job's pod away, so a new volume can end up beside any of them.
    if not (any(repels) if is_new_standby else all(repels)):
        return offer(f"{why} {IN_GIT_TOO}", patch_spec(cluster, RESUMES_OPERATOR, affinity=preferred))
    if not is_new_standby:
        return advise(
            "To make the anti-affinity a preference would not help: the other pods keep the rule, and the operator "
            "replaces none while this one waits."
        )
    others = sum(name != instance for name in cluster.instance_names)
    return offer(
        f"{why} Until it has, they keep {instance} away, so this also lowers spec.instances. Raise that again once "
        f"the rollout is over. {IN_GIT_TOO}",
        patch_spec(cluster, RESUMES_OPERATOR, affinity=preferred, instances=others),
    )


def _why_obsolete(snapshot: Snapshot, job: Job, trouble: Trouble) -> str | None:
    cluster = snapshot.cluster
    if len(cluster.instance_names) > cluster.instances:
        return (
            f"The spec no longer asks for {job.instance}, but its Job is left over and holds the operator up."
        )
    is_older = cluster.spec_changed_at and job.changed_at and job.changed_at < cluster.spec_changed_at
    if is_older and None in _nodes_by_rule(snapshot, job.instance, trouble):
        return "The spec has changed and a node may suit it now, but the Job keeps the spec that it was made from."
    return None
