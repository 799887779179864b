"""Reads what a drain depends on: budgets, volumes, and what pods ask of a node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from cnpg_unstick.kube.api import Json
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.scheduling import Requirement, Selector
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.preflight.drain.budgets import CLUSTER_LABEL, PRIMARY, REPLICA, labels_in_role
from cnpg_unstick.preflight.drain.facts import Demands, EvictionBudget, Facts, NodeTerms, Spread, Volume
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.fields import Fields, fields_of
from cnpg_unstick.sources.scheduling import read_amounts, read_node_terms, read_selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_USUAL_POLICIES = {"nodeAffinityPolicy": "Honor", "nodeTaintsPolicy": "Ignore"}


def read_facts(bundle: Bundle, snapshot: Snapshot) -> Facts:
    cluster = fields_of("Cluster", bundle.body)
    spec, budgets = cluster["spec"], bundle.namespace_budgets
    bodies = (fields_of("Pod", body) for body in bundle.objects.get(Subject.PODS, ()))
    pods = {pod["metadata"].text("name"): pod for pod in bodies}
    volumes = (fields_of("PersistentVolume", body) for body in bundle.objects.get(Subject.VOLUMES, ()))
    return Facts(
        demands={name: _demands(snapshot, spec, pods, name) for name in snapshot.instance_names},
        volumes={volume["metadata"].text("name"): _volume(volume) for volume in volumes},
        budgets=None if budgets is None else tuple(filter(None, map(_budget, budgets))),
        enable_pdb=spec.flag("enablePDB") if "enablePDB" in spec else None,
        in_maintenance=spec["nodeMaintenanceWindow"].flag("inProgress"),
        failover_needs_quorum=spec["postgresql"]["synchronous"].flag("failoverQuorum")
        or cluster["metadata"]["annotations"].text("alpha.cnpg.io/failoverQuorum") == "true",
    )


def read_requests(spec: Fields) -> dict[str, Fraction]:
    """What the scheduler sets aside for a pod: the most that its containers ever need together."""
    running: dict[str, Fraction] = defaultdict(Fraction)
    peak: dict[str, Fraction] = defaultdict(Fraction, pods=Fraction(1))
    for key in ("initContainers", "containers"):
        for container in spec.each(key):
            keeps_running = key == "containers" or container.text("restartPolicy") == "Always"
            for name, amount in read_amounts(container["resources"], "requests").items():
                peak[name] = max(peak[name], running[name] + amount)
                if keeps_running:
                    running[name] += amount
    peak |= read_amounts(spec["resources"], "requests")
    for name, amount in read_amounts(spec, "overhead").items():
        peak[name] += amount
    return {name: amount for name, amount in peak.items() if amount}


def _budget(body: Json) -> EvictionBudget | None:
    budget = fields_of("PodDisruptionBudget", body)
    spec, status = budget["spec"], budget["status"]
    if "selector" not in spec:  # it covers no pod
        return None
    is_operators = any(
        owner.text("kind") == "Cluster" for owner in budget["metadata"].each("ownerReferences")
    )
    stated = spec.text("minAvailable")
    counted = status.integer("desiredHealthy") if status.integer("expectedPods") else None
    return EvictionBudget(
        name=budget["metadata"].text("name"),
        selector=read_selector(spec["selector"]),
        minimum=spec.integer("minAvailable") if stated.isdecimal() else counted,
        is_operators=is_operators,
        ready=status.integer("currentHealthy"),
    )


def _volume(volume: Fields) -> Volume:
    """Older volumes name their zones only in labels, which do not hold on a node that has none."""
    labels, spec = volume["metadata"].mapping("labels"), volume["spec"]
    zones = (
        (
            Selector((Requirement(key, "In", tuple(labels[key].split("__"))),)),
            Selector(tuple(Requirement(each, "DoesNotExist") for each in _ZONE_LABELS)),
        )
        for key in _ZONE_LABELS
        if key in labels
    )
    return Volume((read_node_terms(spec["nodeAffinity"]["required"]), *zones), "hostPath" in spec)


def _demands(snapshot: Snapshot, spec: Fields, pods: Mapping[str, Fields], name: str) -> Demands:
    """Those of the spec. A pod that is not outdated also shows what admission adds to them."""
    instance = snapshot.instance(name) or next(iter(snapshot.instances), None)
    actual = pods[instance.name]["spec"] if instance else Fields({}, "")
    pod = actual if instance and instance.template.stale_parts == () else Fields({}, "")
    affinity, neighbours = spec["affinity"], _Neighbours(snapshot, pods)
    apart = [
        *affinity["additionalPodAntiAffinity"].each(_REQUIRED),
        *pod["affinity"]["podAntiAffinity"].each(_REQUIRED),
    ]
    together = [
        *affinity["additionalPodAffinity"].each(_REQUIRED),
        *pod["affinity"]["podAffinity"].each(_REQUIRED),
    ]
    spreads = [
        each
        for source in (spec, pod)
        for each in source.each("topologySpreadConstraints")
        if each.text("whenUnsatisfiable") != "ScheduleAnyway"
    ]
    judged_apart, judged_spreads = (
        [*filter(neighbours.are_the_instances, each)] for each in (apart, spreads)
    )
    not_judged = {
        "pod affinity": bool(together),
        "pod anti-affinity": len(judged_apart) < len(apart),
        "topology spread constraints": len(judged_spreads) < len(spreads),
        "scheduler's own rules": any(
            s.text("schedulerName") not in ("", "default-scheduler") for s in (spec, pod)
        ),
    }
    requests, asked = read_requests(actual), read_amounts(spec["resources"], "requests")
    return Demands(
        node_terms=tuple(_node_terms(pod)),
        exclusive_labels=tuple(term.text("topologyKey") for term in judged_apart),
        spreads=tuple(
            Spread(each.text("topologyKey"), each.integer("maxSkew", 1), each.integer("minDomains", 1))
            for each in judged_spreads
        ),
        requests=requests | {key: amount for key, amount in asked.items() if amount > requests.get(key, 0)},
        may_preempt=actual.integer("priority") > 0 and actual.text("preemptionPolicy") != "Never",
        not_judged=tuple(rule for rule, is_there in not_judged.items() if is_there),
    )


def _node_terms(pod: Fields) -> Iterator[NodeTerms]:
    labels = pod.mapping("nodeSelector").items()
    yield (Selector(tuple(Requirement(key, "In", (value,)) for key, value in labels)),)
    yield read_node_terms(pod["affinity"]["nodeAffinity"][_REQUIRED])


class _Neighbours:
    """A rule about other pods can be judged only if those are exactly the Cluster's instances."""

    def __init__(self, snapshot: Snapshot, pods: Mapping[str, Fields]) -> None:
        self._own = Requirement(CLUSTER_LABEL, "In", (snapshot.cluster.name,))
        self._instances: Sequence[Instance] = snapshot.instances
        self._others = [  # of poolers and Jobs
            pod["metadata"].mapping("labels")
            for name, pod in pods.items()
            if not snapshot.instance(name) and pod["status"].text("phase") not in ("Succeeded", "Failed")
        ]

    def are_the_instances(self, rule: Fields) -> bool:
        selector = read_selector(rule["labelSelector"])
        in_any_role = (labels_in_role(p.labels, role) for p in self._instances for role in (PRIMARY, REPLICA))
        is_plain = rule.keys().isdisjoint(
            ("namespaces", "namespaceSelector", "matchLabelKeys", "mismatchLabelKeys")
        ) and all(rule.text(key, usual) == usual for key, usual in _USUAL_POLICIES.items())
        return (
            is_plain
            and self._own in selector.requirements
            and all(map(selector.matches, in_any_role))
            and not any(map(selector.matches, self._others))
        )
