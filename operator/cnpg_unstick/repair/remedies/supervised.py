"""The switchover that `primaryUpdateStrategy: supervised` waits for. The operator does the rest."""

from datetime import datetime, timedelta

from cnpg_unstick.diagnosis.diagnose import Diagnosis
from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.policy import PREFIX, Scope
from cnpg_unstick.model.record import Record
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Reason, State, Verdict
from cnpg_unstick.repair.guards.context import Answer, CannotTell, GuardContext, Refuse
from cnpg_unstick.repair.handback import PrimaryUpdate, may_be_outdated, primary_update, standbys_to_roll
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.remedy import Remedy

_TIME_TO_BEGIN = timedelta(minutes=1)
_WITHOUT_A_WINDOW = timedelta(hours=1)


class SwitchOverWhenAllowed(Remedy):
    def plan(self, empty: Plan, finding: Finding) -> Plan | NoPlan:
        snapshot = empty.outcome
        if not snapshot.standbys:
            return NoPlan("No standby could take over from the primary.")
        target = min(
            snapshot.standbys, key=lambda i: (is_being_drained(snapshot, i), snapshot.switchover_rank(i))
        )
        return empty.then(Step(Action.SWITCHOVER, target.name))

    def gate_shut(self, s: GuardContext) -> Answer:
        """The phase outlasts the wait wherever the operator's loop ends early, so the pods must bear it out."""
        snapshot = s.snapshot
        if outdated := standbys_to_roll(snapshot):
            return Refuse(f"The operator has yet to replace {listed(outdated)}. Wait for it.")
        if (
            primary_update(snapshot, assume_outdated=may_be_outdated(snapshot))
            is not PrimaryUpdate.AWAIT_OWNER
        ):
            return CannotTell(
                "Nothing but the phase says that the primary is outdated, and that may be stale."
            )
        return None

    def may_return(self, snapshot: Snapshot) -> bool:
        """After a switchover that was taken back, the phase takes a moment to say so again."""
        return (
            primary_update(snapshot, assume_outdated=may_be_outdated(snapshot)) is PrimaryUpdate.AWAIT_OWNER
        )

    def is_over(self, record: Record, diagnosis: Diagnosis) -> bool:
        """A wait that follows our switchover belongs to the next rollout."""
        verdict = diagnosis.headline
        has_switched = bool(record.steps) and record.in_flight is None
        is_off = verdict.reason in (Reason.HIBERNATED, Reason.SUPERVISED_RESTART)
        return has_switched or is_off or verdict.state is State.HEALTHY


def is_being_drained(snapshot: Snapshot, pod: Instance) -> bool:
    return any(node.name == pod.node and not node.in_service for node in snapshot.nodes or ())


def switchover_due(snapshot: Snapshot, verdict: Verdict) -> datetime | None:
    """The end of the first window that a switchover which is left to us could have used."""
    policy = snapshot.policy
    if verdict.reason is not Reason.SUPERVISED_SWITCHOVER or Scope.SUPERVISED not in policy.allow:
        return None
    # The condition appears with the opt-in, and no window before that was ours to use.
    reported = snapshot.cluster.conditions.get(PREFIX + "Repairing")
    since = max(
        filter(None, (verdict.since, reported.changed_at if reported else snapshot.now)), default=snapshot.now
    )
    return policy.window.next_closing(since + _TIME_TO_BEGIN) if policy.window else since + _WITHOUT_A_WINDOW
