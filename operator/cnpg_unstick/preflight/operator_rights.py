"""Whether the rights that the operator has now cover those that a release asks for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cnpg_unstick.model.text import listed

# Of those that the operator is known to use. No RoleBinding grants them.
_CLUSTER_SCOPED = frozenset(
    """clusterimagecatalogs customresourcedefinitions mutatingwebhookconfigurations namespaces nodes
    persistentvolumes storageclasses validatingwebhookconfigurations""".split()  # noqa: SIM905
)


class Permission(NamedTuple):
    group: str
    resource: str  # with its subresource, as in pods/exec
    verb: str
    name: str = ""  # empty: every object

    def covers(self, other: "Permission") -> bool:
        subresource = other.resource.partition("/")[2]
        return (
            self.group in ("*", other.group)
            and self.resource in ("*", other.resource, f"*/{subresource}")
            and self.verb in ("*", other.verb)
            and self.name in ("", other.name)
        )


@dataclass(frozen=True, slots=True)
class Granted:
    """To one operator."""

    holder: str  # as in "ServiceAccount cnpg-system/cnpg-manager"
    everywhere: Collection[Permission]
    in_each_watched: Sequence[Collection[Permission]] = ()  # by namespace, unless it watches all

    def covers(self, wanted: Permission) -> bool:
        if any(each.covers(wanted) for each in self.everywhere):
            return True
        is_namespaced = (
            bool(self.in_each_watched) and wanted.resource.partition("/")[0] not in _CLUSTER_SCOPED
        )
        return is_namespaced and all(any(p.covers(wanted) for p in own) for own in self.in_each_watched)


@dataclass(frozen=True, slots=True)
class MissingRight:
    holder: str
    resource: str  # as in clusters.postgresql.cnpg.io/status
    verbs: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.resource}: {listed(self.verbs)}"


def missing_rights(wanted: Iterable[Permission], granted: Granted) -> list[MissingRight]:
    verbs: dict[str, list[str]] = defaultdict(list)
    for each in sorted(set(wanted)):
        if not granted.covers(each):
            plural, slash, subresource = each.resource.partition("/")
            resource = ".".join(filter(None, (plural, each.group))) + slash + subresource
            verbs[f"{resource} named {each.name}" if each.name else resource].append(each.verb)
    return [MissingRight(granted.holder, resource, tuple(each)) for resource, each in verbs.items()]
