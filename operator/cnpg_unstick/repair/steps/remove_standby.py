"""Removes a standby's pod, for the operator to make afresh on the same volumes."""

from collections.abc import Sequence
from dataclasses import replace

from cnpg_unstick.model.instance import Replication
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Claimed
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Step
from cnpg_unstick.repair.steps.fresh_pod import fresh_pod
from cnpg_unstick.repair.steps.kind import Progress

SCOPE = Scope.REPLICAS


def witness(snapshot: Snapshot, step: Step) -> str:
    pod = snapshot.instance(step.pod)
    return pod.uid if pod and not pod.terminating else ""


def progress(snapshot: Snapshot, claimed: Claimed) -> Progress:
    pod = snapshot.instance(claimed.step.pod)
    is_back = pod is not None and pod.up and (pod is snapshot.primary or snapshot.streams(pod))
    return Progress.DONE if is_back else Progress.UNDER_WAY


def after(snapshot: Snapshot, step: Step) -> Snapshot:
    name = step.pod
    old, primary = snapshot.instance(name), snapshot.primary
    if old is None or primary is None or primary.status is None:
        return snapshot
    new = fresh_pod(snapshot, name, primary.status.lsn)
    link = snapshot.replication(old)
    caught_up = Replication(True, bool(link and link.synchronous), primary.status.lsn)
    standbys = {**primary.status.standbys, name: caught_up}
    return snapshot.with_instances(new, replace(primary, status=replace(primary.status, standbys=standbys)))


def repeats(step: Step, taken: Sequence[Step]) -> str | None:
    is_again = any(earlier.pod == step.pod and not earlier.moves_primary for earlier in taken)
    return f"{step.pod} has been replaced once, and would have to be replaced again." if is_again else None


def describe(step: Step) -> str:
    return f"Replacing {step.pod} ({step.action}), and waiting until it streams again."
