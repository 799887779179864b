"""The rights of CloudNativePG's operator, from roles and their bindings."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING

from cnpg_unstick.kube.api import ApiError, Json, list_items
from cnpg_unstick.kube.resources import Resource
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.preflight.operator_rights import Granted, Permission
from cnpg_unstick.sources.fields import BadObjectError, Fields, fields_of
from cnpg_unstick.sources.objects import operators_in

if TYPE_CHECKING:
    from cnpg_unstick.sources.live import Reader

RBAC_KINDS = ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")

_ONLY_THE_OPERATORS = ("postgresql.cnpg.io", "clusters/finalizers")
_ANY_OPERATORS = Permission("postgresql.cnpg.io", "clusters", "watch")


async def read_live_rights(reader: "Reader") -> list[Granted] | str:
    """Or why they are unknown."""
    try:
        objects = list(await reader.operator_objects())
        watched = {
            namespace for operator in operators_in(objects) for namespace in operator.watched_namespaces
        }
        for kind in RBAC_KINDS:
            resource = Resource("rbac.authorization.k8s.io", f"{kind.lower()}s")
            for namespace in [None] if kind.startswith("Cluster") else sorted(watched):
                bodies = await list_items(reader.api, resource.path(namespace))
                objects += ({**body, "kind": kind} for body in bodies)
        return rights_of_operators(objects) or "no operator with a role was found"
    except (ApiError, BadObjectError) as error:
        return excerpt(str(error))


def read_saved_rights(objects: Sequence[Json]) -> list[Granted] | str:
    try:
        return rights_of_operators(objects) or "the files lack the operator's ClusterRole"
    except BadObjectError as error:
        return str(error)


def rights_of_operators(objects: Sequence[Json]) -> list[Granted]:
    """By their Deployments' accounts. Where those or the bindings were not saved, by a role that is clearly theirs."""
    rbac = _Rbac(objects)
    deployments = {_key(each): each for each in _of_kind(objects, "Deployment")}
    accounts = {
        (operator.namespace, account): operator.watched_namespaces
        for operator in operators_in(list(objects))
        if (pod := deployments[operator.namespace, operator.name]["spec"]["template"]["spec"])
        and (account := pod.text("serviceAccountName"))
    }
    own_roles = [role for role in _of_kind(objects, "ClusterRole") if _is_the_operators(role)]
    accounts = accounts or {account: frozenset() for role in own_roles for account in rbac.accounts_of(role)}
    granted = [
        Granted(
            f"ServiceAccount {namespace}/{name}",
            rbac.permissions((namespace, name), None),
            [rbac.permissions((namespace, name), each) for each in sorted(watched)],
        )
        for (namespace, name), watched in accounts.items()
    ]
    return [each for each in granted if each.covers(_ANY_OPERATORS)] or [
        Granted(f"ClusterRole {_key(role)[1]}", set(_permissions_in(role))) for role in own_roles
    ]


class _Rbac:
    def __init__(self, objects: Sequence[Json]) -> None:
        self._roles = {
            (kind, _key(r)): r for kind in ("ClusterRole", "Role") for r in _of_kind(objects, kind)
        }
        self._everywhere = _of_kind(objects, "ClusterRoleBinding")
        self._local = _of_kind(objects, "RoleBinding")

    def accounts_of(self, role: Fields) -> Iterator[tuple[str, str]]:
        for binding in self._everywhere:
            if binding["roleRef"].text("name") == _key(role)[1]:
                subjects = (s for s in binding.each("subjects") if s.text("kind") == "ServiceAccount")
                yield from ((subject.text("namespace"), subject.text("name")) for subject in subjects)

    def permissions(self, account: tuple[str, str], namespace: str | None) -> set[Permission]:
        """What the bindings of one namespace grant, or those of the whole cluster."""
        bindings = [b for b in self._local if _key(b)[0] == namespace] if namespace else self._everywhere
        found: set[Permission] = set()
        for binding in (each for each in bindings if _binds(each, account)):
            kind, name = binding["roleRef"].text("kind"), binding["roleRef"].text("name")
            if role := self._roles.get((kind, (namespace or "" if kind == "Role" else "", name))):
                found.update(_permissions_in(role))
        return found


def _binds(binding: Fields, account: tuple[str, str]) -> bool:
    namespace, name = account
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}")
    identities = {
        ("User", f"system:serviceaccount:{namespace}:{name}"),
        *(("Group", each) for each in groups),
    }
    return any(
        (subject.text("namespace", _key(binding)[0]), subject.text("name")) == account
        if subject.text("kind") == "ServiceAccount"
        else (subject.text("kind"), subject.text("name")) in identities
        for subject in binding.each("subjects")
    )


def _permissions_in(role: Fields) -> Iterator[Permission]:
    for rule in role.each("rules"):
        parts = (rule.texts(key) for key in ("apiGroups", "resources", "verbs"))
        yield from (Permission(*each) for each in product(*parts, rule.texts("resourceNames") or [""]))


def _is_the_operators(role: Fields) -> bool:
    return any(each[:2] == _ONLY_THE_OPERATORS for each in _permissions_in(role))


def _of_kind(objects: Iterable[Json], kind: str) -> list[Fields]:
    return [fields_of(kind, body) for body in objects if body.get("kind") == kind]


def _key(fields: Fields) -> tuple[str, str]:
    """Its namespace and name. A chart may state a namespace where there is none."""
    is_local = not fields.text("kind").startswith("Cluster")
    return fields["metadata"].text("namespace") if is_local else "", fields["metadata"].text("name")
