"""MarkedUnrecoverable: a deletion that the operator has put off, on a primary or by a mark of ours that was left."""

from collections.abc import Iterator

from cnpg_unstick.cnpg.operator import operator_version
from cnpg_unstick.cnpg.releases import knows_unrecoverable
from cnpg_unstick.cnpg.unrecoverable import MARK, NOTE, is_marked, is_overdue
from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import change
from cnpg_unstick.model.finding import AtOnce, Finding, pod_ref
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.step import Action, Step
from cnpg_unstick.model.verdict import Confidence, Reason


@detector()
def unrecoverable(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in snapshot.instances if knows_unrecoverable(operator_version(snapshot)) else ():
        is_primary = pod is snapshot.primary
        if is_marked(pod) and not pod.terminating and (is_primary or is_overdue(pod, snapshot)):
            when = "after the next switchover or failover" if is_primary else "whenever it moves again"
            unmark = change(
                Step(Action.UNMARK, pod.name), "annotate", "pod", pod.name, f"{MARK}-", f"{NOTE}-"
            )
            yield Finding(
                reason=Reason.MARKED_UNRECOVERABLE,
                subject=pod_ref(pod.name),
                confidence=Confidence.PROVEN,
                onset=AtOnce(),
                message=f"{pod.name} has the annotation {MARK}. The operator deletes its volumes {when}, with any "
                "writes that only it has by then.",
                advice=advise("Remove the annotation.", unmark),
            )
