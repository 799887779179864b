"""What stands around a trial's Cluster: its nodes and volumes, an archive with a schedule, and a companion."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from e2e.campaign.plan import PINNED, Plan
from e2e.campaign.production import SPARE_NODE, has_archive, spare_machine
from e2e.harness.archive import BY_PLUGIN, SOURCE, Archived
from e2e.harness.database import Database
from e2e.harness.deployment import Deployment
from e2e.harness.fleet import Fleet
from e2e.harness.kube import Kube
from e2e.harness.nodes import placed, untainted, without_bystanders
from e2e.harness.settings import Settings
from e2e.harness.shapes import Shape
from e2e.harness.target import RefusedError
from e2e.harness.waiting import eventually

_WORKERS = 3
_ELSEWHERE = {"matchExpressions": [{"key": SPARE_NODE, "operator": "DoesNotExist"}]}
OFF_THE_SPARE_NODE = {
    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_ELSEWHERE]}}
}


class Surroundings(NamedTuple):
    database: Database
    replica: Database | None


def set_a_node_aside(kube: Kube, settings: Settings) -> None:
    """One trial at a time may break it, and the others keep off."""
    workers = untainted(kube)
    if len(workers) < _WORKERS or not (settings.sized_class and settings.movable_storage_class):
        raise RefusedError("the campaign needs three workers, E2E_SIZED_CLASS and E2E_MOVABLE_STORAGE_CLASS")
    kube.kubectl("label", "nodes", "--all", f"{SPARE_NODE}-")
    kube.kubectl("label", "node", workers[-1], f"{SPARE_NODE}=true")
    keep_off = json.dumps({"spec": {"template": {"spec": {"affinity": OFF_THE_SPARE_NODE}}}})
    for deployment in kube.kubectl("get", "deployments", "-n", Deployment.namespace, "-o", "name").split():
        kube.kubectl("patch", deployment, "-n", Deployment.namespace, "-p", keep_off)
        kube.kubectl("rollout", "status", deployment, "-n", Deployment.namespace, "--timeout=5m")
    eventually(f"{workers[-1]} to be idle", lambda: without_bystanders(kube, workers[-1:]))


@contextmanager
def surroundings(plan: Plan, fleet: Fleet) -> Iterator[Surroundings]:
    with ExitStack() as stack:
        if plan.on_the_spare_node is not None:
            stack.callback(spare_machine(fleet.kube.kubeconfig).bring_back)
        shape = _shape_for(plan, fleet.kube)
        if has_archive(shape):
            database = stack.enter_context(Archived.writing(fleet, shape).running())
            database.start_history()
            stack.callback(database.history.stop)
            database.schedule("0 0 * * * *", immediate=True, **BY_PLUGIN)
            database.await_backups("completed")
        else:
            database = fleet.launch(shape)
            stack.callback(fleet.discard, database)
        if plan.fleet_wide:
            stack.callback(fleet.operator.resume)
        replica = None
        if plan.companion == "pooler":
            _add_a_pooler(database)
        elif plan.companion and isinstance(database, Archived):
            following = {"replica": {"enabled": True, "source": SOURCE}, "affinity": OFF_THE_SPARE_NODE}
            replica = stack.enter_context(database.copy("replica", **following).running())
        yield Surroundings(database, replica)


def _shape_for(plan: Plan, kube: Kube) -> Shape:
    settings, spec = Settings.from_environment(), plan.shape.spec
    is_pinned = spec["storage"]["storageClass"] == PINNED
    storage = {
        **spec["storage"],
        "storageClass": settings.sized_class if is_pinned else settings.movable_storage_class,
    }
    shape = replace(plan.shape, spec={**spec, "storage": storage, "affinity": OFF_THE_SPARE_NODE})
    if plan.on_the_spare_node is None:
        return shape
    spare = spare_machine(kube.kubeconfig).name
    homes = [name for name in untainted(kube) if name != spare]
    homes.insert(plan.on_the_spare_node, spare)
    return placed(shape, *homes)


def _add_a_pooler(database: Database) -> None:
    container = {"name": "pgbouncer", "image": Settings.from_environment().pgbouncer_image}
    template = {"spec": {"containers": [container], "affinity": OFF_THE_SPARE_NODE}}
    spec = {"cluster": {"name": database.name}, "instances": 1, "pgbouncer": {}, "template": template}
    metadata = {"name": "pooler", "namespace": database.namespace}
    database.kube.apply(
        {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Pooler", "metadata": metadata, "spec": spec}
    )
