"""A healthy Cluster on several nodes, open to edits, and what a drain is forecast to do to it."""

from dataclasses import replace
from fractions import Fraction

from cnpg_unstick.model.related import Admission
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.preflight.drain.facts import Drain, Room
from cnpg_unstick.preflight.drain.forecast import forecast
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.sources.drain import read_facts
from tests.cases import Case, node

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
OWN = {"matchLabels": {"cnpg.io/cluster": "pg"}}
PLENTY = {"pods": Fraction(100), "cpu": Fraction(8)}


def only_on(key, *values):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    return {"nodeSelectorTerms": [term]}


def budget(name, selector, status=None, **spec):
    metadata = {"name": name, "namespace": "shop"}
    return {"metadata": metadata, "spec": {"selector": selector, **spec}, "status": status or {}}


class Site(Case):
    """Each letter is a node, in a zone of its own. pg-1, the primary, is on the first of `on`, and so on."""

    def __init__(self, on="abc", *, nodes="abcd", pinned=False, **spec):
        super().__init__("healthy-1.30")
        self._keep(len(on))
        self.spec.update(spec)
        self.gaps = {}
        self.objects[Subject.NODES] = [node(name, labels={ZONE: f"zone-{name}"}) for name in nodes]
        self.objects[Subject.VOLUMES] = []
        for number, name in enumerate(on, 1):
            self.pod(f"pg-{number}")["spec"]["nodeName"] = name
            volume = {"name": self.find(Subject.PVCS, f"pg-{number}")["spec"]["volumeName"]}
            pin = {"nodeAffinity": {"required": only_on(HOSTNAME, name)}} if pinned else {}
            self.objects[Subject.VOLUMES].append({"metadata": volume, "spec": pin})
            self.extras["admission"][f"pg-{number}"] = Admission(True)
        window = spec.get("nodeMaintenanceWindow", {})
        waits = window.get("inProgress") and window.get("reusePVC", True)
        wanted = {"pg": len(on) > 2 and not waits, "pg-primary": len(on) > 1 or not waits}
        self.budgets[:] = [
            b for b in self.budgets if spec.get("enablePDB", True) and wanted[b["metadata"]["name"]]
        ]
        self.room = Room(dict.fromkeys(nodes, PLENTY), {"pods": Fraction(5)})

    def _keep(self, count):
        names = [f"pg-{number + 1}" for number in range(count)]
        for subject in (Subject.PODS, Subject.PVCS):
            self.objects[subject] = [b for b in self.objects[subject] if b["metadata"]["name"] in names]
        self.answers = {name: self.answers[name] for name in names}
        self.answers["pg-1"]["replicationInfo"] = [self.link(name) for name in names[1:]]
        self.spec["instances"] = count
        self.status.update(
            instances=count, readyInstances=count, instanceNames=names, instancesStatus={"healthy": names}
        )

    @property
    def budgets(self):
        return self.objects[Subject.BUDGETS]

    def node(self, name):
        return self.find(Subject.NODES, name)

    def volume(self, pod):
        return self.find(Subject.VOLUMES, self.find(Subject.PVCS, pod)["spec"]["volumeName"])["spec"]

    def drain(self, nodes, *, live=True):
        """The pods are as the spec now has them, whatever was edited."""
        fresh = dict.fromkeys(self.status["instanceNames"], ())
        bundle = replace(
            self.bundle(), namespace_budgets=self.objects.get(Subject.BUDGETS), stale_parts=fresh
        )
        snapshot = bundle.snapshot(self.now)
        drain = Drain(frozenset(nodes), {each.name: each for each in snapshot.nodes}, self.room)
        return forecast(snapshot, decide(snapshot).verdict, read_facts(bundle, snapshot), drain, live=live)
