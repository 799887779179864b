"""`doctor`: checks the connection, the operator and the rights of the current user."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby

from cnpg_unstick.cli.connect import Connection, connected, describe, require_crd
from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.output import FOR_PEOPLE, Whereabouts, print_document
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.cnpg.operator import operator_outage, unknown_release_of
from cnpg_unstick.cnpg.releases import caveat_of
from cnpg_unstick.kube.api import ApiError, each_item
from cnpg_unstick.kube.resources import INSTANCE_PODS, PODS
from cnpg_unstick.kube.rights import IN_THE_OPERATORS_NAMESPACE, Purpose, Right, effect_of_lacking, lacking
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.route import Route
from cnpg_unstick.model.text import listed
from cnpg_unstick.sources.objects import operators_in
from cnpg_unstick.sources.pod import read_pod
from cnpg_unstick.sources.table import RIGHTS

_STYLES = {"ok": "green", "limited": "yellow", "failed": "bold red"}


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    result: str  # ok; limited, if some feature is lost; or failed, if there can be no diagnosis
    detail: str


def doctor(target: Target, output: str) -> Exit:
    async def gather(connection: Connection) -> tuple[list[Check], Whereabouts]:
        return [check async for check in _checks(connection, target)], connection.place

    checks, place = connected(target, gather)
    if output in FOR_PEOPLE:
        rows = ([text(c.name), text(c.result, _STYLES[c.result]), text(c.detail)] for c in checks)
        Screen(place=place).table(("CHECK", "RESULT", "DETAIL"), rows, wraps=("DETAIL",))
    else:
        print_document(output, place, checks=[asdict(check) for check in checks])
    return Exit.CANNOT_TELL if any(check.result == "failed" for check in checks) else Exit.FINE


async def _checks(connection: Connection, target: Target) -> AsyncIterator[Check]:
    namespace, check = None if target.all_namespaces else connection.namespace, "API server"
    try:
        version = (await connection.api.get("/version")).get("gitVersion")
        yield Check(check, "ok", f"{version} at {connection.api.credentials.server}")
        check = "Cluster CRD"
        await require_crd(connection.api)
        yield Check(check, "ok", "installed")
    except ApiError as error:
        yield Check(check, "failed", describe(error))
        return
    found, operators = await _operator(connection)
    yield found
    for unknown in sorted(set(filter(None, map(unknown_release_of, operators)))):
        yield Check("release", "limited", caveat_of(unknown))
    yield await _status_route(connection, namespace, target.status_via)
    homes = sorted({operator.namespace for operator in operators})
    for needed, where in ((RIGHTS, namespace), *((IN_THE_OPERATORS_NAMESPACE, home) for home in homes)):
        async for each in _rights(connection, needed, where):
            yield each


async def _rights(
    connection: Connection, needed: Sequence[Right], namespace: str | None
) -> AsyncIterator[Check]:
    missing = await lacking(connection.effects, needed, namespace)
    for purpose, rights in groupby(needed, lambda right: right.purpose):
        name, absent = f"rights: {purpose}", [str(right) for right in rights if right in missing]
        if not absent:
            yield Check(name, "ok", "")
            continue
        detail = f"This user may not {listed(absent)} in {_place(namespace)}. {effect_of_lacking(purpose)}"
        yield Check(name, "failed" if purpose is Purpose.DIAGNOSE else "limited", detail)


def _place(namespace: str | None) -> str:
    return f"the namespace {namespace}" if namespace else "all namespaces"


async def _operator(connection: Connection) -> tuple[Check, list[Operator]]:
    hint = "A repair needs to see the operator. Name its namespace with --operator-namespace."
    try:
        operators = operators_in(await connection.reader.operator_objects())
    except ApiError as error:
        return Check("operator", "limited", f"{describe(error)} {hint}"), []
    outages = filter(None, (operator_outage(operator, connection.api.now()) for operator in operators))
    if not operators:
        check = Check("operator", "limited", f"No Deployment of the CloudNativePG operator was found. {hint}")
    elif outage := next(outages, None):
        check = Check("operator", "limited", f"The operator is not running: {outage[0]}.")
    else:
        check = Check("operator", "ok", listed(f"{o.namespace}/{o.name} ({o.image})" for o in operators))
    return check, operators


async def _status_route(connection: Connection, namespace: str | None, chosen: Route | None) -> Check:
    name, failures = "/pg/status", []
    try:
        bodies = each_item(connection.api, PODS.path(namespace), {"labelSelector": INSTANCE_PODS})
        body = await anext((body async for body in bodies if read_pod(body).up), None)
    except ApiError as error:
        return Check(name, "failed", describe(error))
    if body is None:
        where = _place(namespace) if namespace else "any namespace"
        return Check(name, "limited", f"Not checked: there is no ready PostgreSQL pod in {where}.")
    pod = read_pod(body)
    for route in [chosen] if chosen else [Route.PROXY, Route.PORT_FORWARD]:
        try:
            await connection.pods.status_by(route, body["metadata"]["namespace"], pod)
        except ApiError as error:
            failures.append(f"Cannot read /pg/status of {pod.name} by {route}. {describe(error)}")
        else:
            detail = " ".join((*failures, f"{pod.name} answers by {route}."))
            return Check(name, "limited" if failures else "ok", detail)
    return Check(name, "failed", " ".join(failures))
