"""A full disk stops the operator before it grows the PVCs. Those of the full instances are grown for it."""

from dataclasses import replace

from cnpg_unstick.cnpg.waits import is_out_of_space, wal_pvc_to_grow
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy


class GrowFullPVCs(Remedy):
    keeps_advice = True

    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        snapshot, cluster = empty.outcome, empty.outcome.cluster
        full = [pod.name for pod in snapshot.instances if is_out_of_space(snapshot, pod)]
        if not full:
            return NoPlan(
                "No pod is seen to have stopped for want of space, so the operator grows the PVCs itself."
            )
        if not cluster.resizes_in_use:
            return NoPlan("resizeInUseVolumes is false, so the spec asks for no PVC to grow.")
        if snapshot.pvcs is None:
            return NoPlan(snapshot.why_unknown(Subject.PVCS))
        if cluster.is_changing_primary:
            return NoPlan("The primary is changing. No PVC is grown until that has ended.")
        plan = empty
        # The primary first: a standby that starts before it is promoted.
        for name in sorted(full, key=lambda name: name != cluster.current_primary):
            if not wal_pvc_to_grow(snapshot, name):
                if name == cluster.current_primary:
                    break
                continue
            plan = plan.then(Step(Action.RESIZE, name))
            plan = replace(plan, states=(*plan.states[:-1], _started(plan.outcome, name)))
        return plan if plan.steps else NoPlan("The spec asks for no more space than the full PVC does.")


def _started(snapshot: Snapshot, name: str) -> Snapshot:
    """Unlike a printed command, a step waits for that."""
    return snapshot.with_instances(
        *(replace(pod, ready=True, status_error=None) for pod in snapshot.instances if pod.name == name)
    )
