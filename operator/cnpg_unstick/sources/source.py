"""All that is to be known about one source of evidence: how it is read, parsed, saved and found again."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from cnpg_unstick.kube.api import Json
from cnpg_unstick.kube.resources import Resource
from cnpg_unstick.kube.rights import Purpose
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.objects import Objects

if TYPE_CHECKING:  # it imports asyncio, which a command on files does without
    from cnpg_unstick.sources.access import Access


class Where(Enum):
    """Which objects of a kind bear on a Cluster, in the API and in files alike."""

    OWN = auto()
    NAMED = auto()
    IN_NAMESPACE = auto()
    EVERYWHERE = auto()


class IfAbsent(Enum):
    """What it means that files hold none."""

    NONE_EXIST = auto()  # any dump has them
    GAP = auto()
    UNREMARKABLE = auto()  # unknown too, but few Clusters have any


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    subject: Subject
    stored_as: str  # in bundles, so it never changes
    resource: Resource
    subresource: str = ""
    where: Where = Where.NAMED
    names: Callable[[Objects], Iterable[str]] = lambda _: ()
    fetch: Callable[["Access", Objects], Awaitable[list[Json]]] | None = None  # where `where` is too simple
    purpose: Purpose | None = None  # of its right, if `doctor` checks that
    field: str | None = None  # of the Snapshot. None: the Bundle makes several of it
    parse: Callable[[list[Json], Objects], object] = lambda bodies, _: bodies
    kind: str | None = None  # None: it is no object, and a bundle's note holds it
    file: str = "objects.yaml"
    kept_fields: str = ""  # in a bundle, besides metadata
    if_absent: IfAbsent = IfAbsent.GAP

    @property
    def verb(self) -> str:
        return "get" if self.where is Where.NAMED else "list"
