"""PoolerDown: the database works, and those who connect through this Pooler cannot reach it."""

from collections.abc import Iterator

from cnpg_unstick.diagnosis.detector import detector
from cnpg_unstick.diagnosis.restorable import is_in_use
from cnpg_unstick.model.advice import advise
from cnpg_unstick.model.commands import look
from cnpg_unstick.model.finding import Finding, since_or_first_seen
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.verdict import Confidence, Reason, Ref


@detector(reads=(Subject.POOLERS,), when_quiet=True)
def down(snapshot: Snapshot) -> Iterator[Finding]:
    for pooler in snapshot.poolers or () if is_in_use(snapshot) else ():
        if pooler.is_down:
            of_its_pods = look("describe", "pods", "-l", f"cnpg.io/poolerName={pooler.name}")
            of_itself = look("describe", "poolers.postgresql.cnpg.io", pooler.name)
            yield Finding(
                reason=Reason.POOLER_DOWN,
                subject=Ref("Pooler", pooler.name),
                confidence=Confidence.PROVEN,
                onset=since_or_first_seen(pooler.since),
                message=f"Pooler {pooler.name} has no ready pod, so its clients cannot connect.",
                evidence=(f"{pooler.name}: {pooler.cause}.",) if pooler.cause else (),
                advice=advise(
                    f"See why, and correct Pooler {pooler.name}.", of_its_pods if pooler.since else of_itself
                ),
            )
