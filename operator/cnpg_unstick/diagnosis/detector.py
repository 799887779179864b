"""What a detector declares about itself. A live run reads only what is declared."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.snapshot import Snapshot, Subject

Detect = Callable[[Snapshot], Iterator[Finding]]
Needs = Callable[[Snapshot], Iterable[Need]]


def reading(*subjects: Subject) -> Needs:
    return lambda _: subjects


NOTHING, LOGS, OPERATOR_LOG = reading(), reading(Subject.INSTANCE_LOGS), reading(Subject.OPERATOR_LOG)
# To tell whether the operator's loop gets as far as creating a pod.
THE_LOOP = (Subject.PVCS, Subject.OBJECT_STORES)


@dataclass(frozen=True, slots=True, eq=False)
class Detector:
    detect: Detect
    reads: tuple[Subject, ...]  # for any Cluster that is not plainly healthy
    also_reads: Needs  # where that depends on the Cluster
    confirms_with: Needs  # once its finding is due
    without_pods: bool  # the Cluster object alone can show it
    when_quiet: bool  # it can fire on a Cluster whose summary looks healthy

    @property
    def name(self) -> str:
        return f"{self.detect.__module__.rpartition('.')[2]}.{self.detect.__name__}"


def detector(
    *,
    reads: tuple[Subject, ...] = (),
    also_reads: Needs = NOTHING,
    confirms_with: Needs = NOTHING,
    without_pods: bool = False,
    when_quiet: bool = False,
) -> Callable[[Detect], Detector]:
    return partial(
        Detector,
        reads=reads,
        also_reads=also_reads,
        confirms_with=confirms_with,
        without_pods=without_pods,
        when_quiet=when_quiet,
    )
