"""PrimaryMarkedUnrecoverable: the operator spares a primary only for as long as it is one."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import knows_unrecoverable
from cnpg_unstick.cnpg.unrecoverable import MARK, is_marked
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import change
from cnpg_unstick.model.finding import AtOnce, Finding, pod_ref
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Confidence, Reason


@detector()
def unrecoverable(snapshot: Snapshot) -> Iterator[Finding]:
    primary = snapshot.primary
    if primary and is_marked(primary) and knows_unrecoverable(operator_version(snapshot)):
        unmark = change(Step(Action.UNMARK, primary.name), "annotate", "pod", primary.name, f"{MARK}-")
        yield Finding(
            reason=Reason.PRIMARY_MARKED_UNRECOVERABLE,
            subject=pod_ref(primary.name),
            confidence=Confidence.PROVEN,
            onset=AtOnce(),
            message=f"The primary, {primary.name}, has the annotation {MARK}. After the next switchover or failover "
            "the operator deletes its volumes, with any writes that only it has.",
            advice=advise("Remove the annotation.", unmark),
        )
