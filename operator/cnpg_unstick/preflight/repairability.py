"""Would the repair be allowed, once the upgrade has stalled? The real planner and guards are asked."""

from dataclasses import replace

from cnpg_unstick.cnpg.releases import Release
from cnpg_unstick.model.finding import AtOnce, Finding
from cnpg_unstick.model.instance import Instance, PgStatus, Replication, Template
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Confidence, GuardName, Objection, Reason, Ref
from cnpg_unstick.preflight.prospect import Prospect
from cnpg_unstick.repair.actor import ONLOOKER
from cnpg_unstick.repair.guards.check import check
from cnpg_unstick.repair.guards.table import SAFETY
from cnpg_unstick.repair.plan import NoPlan
from cnpg_unstick.repair.remedies.table import make_plan

_SPLIT = Finding(
    reason=Reason.CONFIGURATION_SPLIT,
    confidence=Confidence.PROVEN,
    onset=AtOnce(),
    subject=Ref("Cluster", ""),
    message="",
    advice=(),
)
_WORTH_TELLING = {GuardName.UNSUPERVISED, *(guard.name for guard in SAFETY)}


def objections_to_repair(
    snapshot: Snapshot, prospect: Prospect, operator: Release
) -> list[Objection] | NoPlan:
    plan = make_plan(_stalled(snapshot, prospect, operator), _SPLIT)
    if isinstance(plan, NoPlan):
        return plan
    refused = check(plan, ONLOOKER, None, settled=True).refused
    return [objection for guard, objection in refused.items() if guard in _WORTH_TELLING]


def _stalled(snapshot: Snapshot, prospect: Prospect, operator: Release) -> Snapshot:
    """The Cluster as the new operator will leave it. The version stands in for each executable's hash."""
    managers, primary = dict(prospect.managers), prospect.cluster.current_primary
    standbys = [name for name in managers if name != primary]
    files = (prospect.configuration(manager, operator) for manager in managers.values())
    if len({file.hash for file in files if file}) < 2:
        managers[standbys[-1]] = operator

    def instance(name: str) -> Instance:
        pod, version = snapshot.instance(name) or Instance(name=name), str(managers[name].version)
        file = prospect.configuration(managers[name], operator)
        status = replace(
            pod.status or PgStatus(manager_version=""),
            manager_version=version,
            executable=version,
            config_hash=file.hash if file else "",
            is_primary=name == primary,
            receiving_wal=name != primary,
            lsn=0,
            standbys=dict.fromkeys(standbys if name == primary else (), Replication(True, True, 0)),
        )
        role = "primary" if name == primary else "replica"
        template = Template(
            image=pod.template.image, bootstrap_image=version, has_sidecar=bool(cluster.plugins)
        )
        return replace(pod, ready=True, role=role, status=status, template=template, bootstrap_image=None)

    cluster = replace(
        prospect.cluster,
        instances=len(managers),
        operator_hash=str(operator.version),
        operator_executables=frozenset([str(operator.version)]),
        operator_commit=operator.commit,
        spec_changed_at=None,
    )
    return replace(snapshot, cluster=cluster, instances=tuple(map(instance, managers)), operator=None)
