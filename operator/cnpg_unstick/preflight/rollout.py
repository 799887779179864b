"""The operator's own plan: each standby in turn, then the primary."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce

from cnpg_unstick.cnpg.outdated import why_outdated
from cnpg_unstick.model.instance import Instance, PgStatus, Replication, Template
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.preflight.prediction import Disruption
from cnpg_unstick.preflight.prospect import instance_names
from cnpg_unstick.repair.actor import ONLOOKER
from cnpg_unstick.repair.guards.context import GuardContext
from cnpg_unstick.repair.handback import PrimaryUpdate, primary_update
from cnpg_unstick.repair.plan import Plan

_DISRUPTIONS = {
    PrimaryUpdate.NONE: Disruption.NONE,
    PrimaryUpdate.AWAIT_OWNER: Disruption.SWITCHOVER,
    PrimaryUpdate.SWITCH_OVER: Disruption.SWITCHOVER,
    PrimaryUpdate.RESTART_IN_PLACE: Disruption.RESTART,
    PrimaryUpdate.DELETE: Disruption.RESTART,
}


@dataclass(frozen=True, slots=True)
class Rollout:
    plan: Plan  # never carried out: its steps are the operator's, and may remove the primary's pod
    update: PrimaryUpdate

    @property
    def start(self) -> Snapshot:
        return self.plan.states[0]

    @property
    def lowers_a_limit(self) -> bool:
        """Only a restart of the primary applies that, whatever the spec's method."""
        primary = self.start.primary
        return bool(primary and primary.status and primary.status.pending_decrease)

    @property
    def disruption(self) -> Disruption:
        return Disruption.RESTART if self.lowers_a_limit else _DISRUPTIONS[self.update]

    def each_step(self) -> list[GuardContext]:
        return [
            self.before(step, state) for step, state in zip(self.plan.steps, self.plan.states, strict=False)
        ]

    def before(self, step: Step, state: Snapshot) -> GuardContext:
        return GuardContext(snapshot=state, step=step, plan=self.plan, actor=ONLOOKER, record=None)


def rollout_of(snapshot: Snapshot, *, of_every_pod: bool) -> Rollout:
    """Otherwise, of those that are outdated already."""
    start = with_assumptions(snapshot, of_absent_pods=True)
    if snapshot.cluster.hibernation_requested:
        return Rollout(restarting(start, (), Reason.ROLLOUT_NOT_STARTED), PrimaryUpdate.NONE)
    due = {
        pod.name
        for pod in snapshot.instances
        if why_outdated(snapshot, pod) or (pod.status and pod.status.pending_restart)
    }
    primary, update = start.cluster.current_primary, PrimaryUpdate.NONE
    if of_every_pod or primary in due:
        update = primary_update(start, assume_outdated=of_every_pod)
    pods = [standby.name for standby in start.standbys if of_every_pod or standby.name in due]
    if update not in (PrimaryUpdate.NONE, PrimaryUpdate.RESTART_IN_PLACE):
        pods.append(primary)
    switches = _DISRUPTIONS[update] is Disruption.SWITCHOVER
    return Rollout(restarting(start, pods, Reason.ROLLOUT_NOT_STARTED, switches_over=switches), update)


def restarting(start: Snapshot, pods: Collection[str], reason: Reason, *, switches_over: bool = True) -> Plan:
    """Those pods in the operator's order: the primary last."""
    steps = [Step(Action.RESTART, standby.name) for standby in start.standbys if standby.name in pods]
    if start.cluster.current_primary in pods:
        if switches_over and start.standbys:
            steps.append(Step(Action.SWITCHOVER, min(start.standbys, key=start.switchover_rank).name))
        steps.append(Step(Action.RESTART, start.cluster.current_primary))
    return reduce(Plan.then, steps, Plan(reason, (), (start,)))


def unasked(snapshot: Snapshot) -> bool:
    """Only saved files can lack both an instance's answer and the reason for that."""
    return Subject.PODS in snapshot.gaps or any(
        pod.up and not pod.status and not pod.status_error for pod in snapshot.instances
    )


def with_assumptions(snapshot: Snapshot, *, of_absent_pods: bool = False) -> Snapshot:
    """The Cluster as guards can judge it. What was never asked is taken to be well, and is listed as unchecked."""
    cluster = snapshot.cluster
    if of_absent_pods or Subject.PODS in snapshot.gaps:
        names = list(dict.fromkeys((*instance_names(snapshot), *cluster.instance_names)))
        primary = cluster.current_primary if cluster.current_primary in names else names[0]
        template = Template(image=cluster.image, has_sidecar=bool(cluster.plugins))
        absent = (
            Instance(
                name=name, ready=True, role="primary" if name == primary else "replica", template=template
            )
            for name in names
            if not snapshot.instance(name)
        )
        cluster = replace(cluster, current_primary=primary, target_primary=primary, instances=len(names))
        snapshot = replace(snapshot, cluster=cluster).with_instances(*absent)
    standbys = [
        _answering(pod, PgStatus(manager_version="", receiving_wal=True)) for pod in snapshot.standbys
    ]
    snapshot = snapshot.with_instances(*standbys)
    leader = snapshot.primary
    if leader is None or (leader.status and not cluster.is_replica):
        return snapshot
    # A replica cluster's designated primary is a standby itself, and reports none of its own.
    links = {
        pod.name: Replication(pod.status.receiving_wal, False, pod.status.lsn)
        for pod in standbys
        if pod.status
    }
    status = _answering(leader, PgStatus(manager_version="")).status
    return snapshot.with_instances(
        replace(leader, status=status and replace(status, is_primary=True, standbys=links))
    )


def _answering(pod: Instance, status: PgStatus) -> Instance:
    return pod if pod.status or pod.status_error else replace(pod, status=status)
