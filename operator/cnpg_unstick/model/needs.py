"""What the core can ask to have read. The Cluster, its pods and their answers are always at hand."""

from dataclasses import dataclass

from cnpg_unstick.model.snapshot import Subject

# Read with them, for every Cluster that is reconciled.
ALWAYS_READ = frozenset((Subject.PODS, Subject.RECORD, Subject.JOBS, Subject.NAMESPACE, Subject.OPERATOR))


@dataclass(frozen=True, slots=True)
class Afresh:
    """A guard does not go by what was read for the diagnosis."""

    subject: Subject


@dataclass(frozen=True, slots=True)
class TryReplacement:
    """A dry-run create of the pod to come."""

    pod: str


@dataclass(frozen=True, slots=True)
class LoadOf:
    """What the pods on a node request."""

    node: str


Need = Subject | Afresh | TryReplacement | LoadOf
