"""Examines the live Clusters that a command names."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count
from math import ceil
from typing import TypeVar

import click

from cnpg_unstick.cli.connect import Connection, describe
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.reports import Report, parse_selector, with_options
from cnpg_unstick.cnpg.releases import is_unknown, parse_version
from cnpg_unstick.controller.rate_limiter import RateLimiter
from cnpg_unstick.diagnosis.diagnose import A_REPLICA_IS_WELL, ALL_IS_WELL
from cnpg_unstick.diagnosis.progress import remember
from cnpg_unstick.diagnosis.quiet import failing_as_risks
from cnpg_unstick.execution.evaluate import Evaluator
from cnpg_unstick.kube.api import ApiError, each_item, time_at
from cnpg_unstick.kube.pods import MANAGERS_ERROR
from cnpg_unstick.kube.resources import CLUSTERS, INSTANCE_PODS, PODS
from cnpg_unstick.model.check import CheckName, Result, in_order, unknown
from cnpg_unstick.model.needs import Need
from cnpg_unstick.model.related import Operator
from cnpg_unstick.model.snapshot import Snapshot, Subject
from cnpg_unstick.model.text import excerpt
from cnpg_unstick.model.verdict import Impact, State, Verdict
from cnpg_unstick.repair.actor import ONLOOKER, Actor
from cnpg_unstick.sources.fields import BadObjectError
from cnpg_unstick.sources.health_poll import InstancePoll, judge, poll_instances
from cnpg_unstick.sources.list_poll import ONLY_FOR_RISKS, ListPoll
from cnpg_unstick.sources.live import NoSuchClusterError
from cnpg_unstick.sources.objects import operators_in
from cnpg_unstick.sources.summary import (
    ClusterSummary,
    Member,
    PodSummary,
    operator_for,
    owner_key,
    summarize_cluster,
    summarize_pod,
)

T = TypeVar("T")
Deepen = Callable[[Evaluator], Awaitable[object]]

_AT_ONCE = 12
_LARGE_FLEET = 20
_TELL_EVERY = 100
_ASKED_AT_ONCE = 32
_IN_A_BATCH = 500  # of primaries


async def thoroughly(look: Evaluator, needs: Callable[[Snapshot], set[Need]] = lambda _: set()) -> None:
    """Reads every round, and then whatever else `needs` asks for. One answer can call for more."""
    if not look.actor.thorough:
        look.actor = replace(look.actor, thorough=True)
        look.reconsider()
    await look.evaluate()
    while lacking := look.lacks(needs(look.snapshot)):
        await look.read(lacking)
    await look.evaluate()


async def survey_sparingly(connection: Connection, target: Target) -> list[Report]:
    return await survey(connection, target, Evaluator.evaluate, Report.without_objects, sparingly=True)


async def survey(
    connection: Connection,
    target: Target,
    deepen: Deepen,
    keep: Callable[[Report], T],
    actor: Actor = ONLOOKER,
    sparingly: bool = False,
) -> list[T]:
    """What `keep` makes of each Report, worst first. No more is held, so memory does not grow with the objects.

    `sparingly`: a Cluster that looks quiet in the lists and to its primary needs no reading of its own.
    """
    if target.name and not target.all_namespaces and not target.selector:
        key = f"{connection.namespace}/{target.name}"
        return [keep(await _examine(connection, target, key, deepen, actor))]
    began = connection.api.monotonic()
    clusters = await _list_clusters(connection, target)
    if target.name and not clusters:
        raise NoSuchClusterError(f"No Cluster named {target.name} matches.")
    quiet = await _quiet_ones(connection, target, clusters) if sparingly else {}
    kept = {report.rank: keep(report) for report in quiet.values()}
    remaining, slots = [key for key in clusters if key not in quiet], asyncio.Semaphore(_AT_ONCE)

    async def add(key: str, tick: Callable[[], None]) -> None:
        async with slots:
            try:
                report = await _examine(connection, target, key, deepen, actor, began)
                kept[report.rank] = keep(report)
            except NoSuchClusterError:
                pass  # deleted since the list
            except (ApiError, BadObjectError) as error:
                report = Report(_bare_verdict(key, State.UNKNOWN, describe(error)), connection.api.now())
                kept[report.rank] = keep(report)
        tick()

    with _progress(len(remaining)) as tick:
        await asyncio.gather(*(add(key, tick) for key in remaining))
    return [kept[rank] for rank in sorted(kept)]


async def _examine(
    connection: Connection,
    target: Target,
    key: str,
    deepen: Deepen,
    actor: Actor,
    share_since: float | None = None,
) -> Report:
    namespace, name = key.split("/")

    async def read() -> Evaluator:
        began = connection.api.monotonic()
        bundle = await connection.reader.survey(namespace, name, share_since)
        return Evaluator(
            reader=connection.reader,
            effects=connection.effects,
            actor=actor,
            bundle=bundle,
            # By the end of slow reads, the operator's Lease would seem to have lapsed.
            began_at=time_at(connection.api, began),
            adjust=partial(with_options, target=target),
        )

    look = await read()
    if look.decision.two_readings:
        first = remember(None, look.snapshot)
        await asyncio.sleep(target.timings.second_reading_seconds)
        look = await read()
        both = remember(first, look.snapshot)
        look.bundle.progress_at = both.progress_at
        look.bundle.seen_replaying = tuple(name for name, replay in both.lagging.items() if replay.moved_at)
        look.reconsider()
    await deepen(look)
    return Report.of(look.bundle, look.snapshot, look.decision.verdict)


async def _list_clusters(connection: Connection, target: Target) -> dict[str, ClusterSummary]:
    parse_selector(target.selector or "")
    query = {"labelSelector": target.selector} if target.selector else {}
    path = CLUSTERS.path(None if target.all_namespaces else connection.namespace)
    return {
        f"{body['metadata']['namespace']}/{body['metadata']['name']}": summarize_cluster(body)
        async for body in each_item(connection.api, path, query)
        if target.name in (None, body["metadata"]["name"])
    }


async def _quiet_ones(
    connection: Connection, target: Target, clusters: dict[str, ClusterSummary]
) -> dict[str, Report]:
    members, operators, operator_unseen = await _quiet_in_lists(connection, target, clusters)
    namespaces = () if target.all_namespaces else (connection.namespace,)
    listed = await ListPoll(connection.api).of(members, namespaces)
    if listed.gaps.keys() - listed.failed - ONLY_FOR_RISKS - {Subject.NODES}:
        return {}  # most users may not list Nodes. What any other missing right costs, a full reading says
    suspects = listed.suspects.union(listed.signs)
    members = {key: member for key, member in members.items() if key not in suspects}
    answers = await _ask_primaries(connection, members)
    unlisted = (
        f"Cannot list {each}: {listed.gaps[each].rstrip('.')}." for each in listed.failed - ONLY_FOR_RISKS
    )
    unseen, reports = next(unlisted, operator_unseen), {}
    for key, member in members.items():
        answer = answers[key]
        is_asked = isinstance(answer, InstancePoll)
        poll = answer if isinstance(answer, InstancePoll) else judge(member, {}, connection.api.now())
        if _needs_a_reading(poll, is_asked=is_asked):
            continue
        checks = dict(poll.checks)
        checks[CheckName.RESTORABLE] = listed.restorable(key, checks.get(CheckName.ARCHIVING))
        if unseen:
            checks[CheckName.RECONCILING] = unknown(unseen)
        if failure := answer if isinstance(answer, str) else unseen:
            verdict = _bare_verdict(key, State.UNKNOWN, f"The Cluster and its pods look healthy. {failure}")
        else:
            message = A_REPLICA_IS_WELL if member.cluster.is_replica else ALL_IS_WELL
            verdict = _bare_verdict(key, State.HEALTHY, message, member.ready_since)
        release = _unknown_release(member, operator_for(member.cluster.namespace, operators))
        reports[key] = Report(
            replace(
                verdict,
                checks=in_order(checks),
                impact=Impact.NONE if is_asked else None,
                unknown_release=release,
                recovery_window=listed.windows.get(key),
            ),
            connection.api.now(),
            f"{member.cluster.instances}/{member.cluster.instances}",
            not_looked_at=("the standbys' own status" if is_asked else "replication", *listed.gaps),
        )
    return reports


def _unknown_release(member: Member, operator: Operator | None) -> str | None:
    """Most users may not see the operator, and a quiet Cluster's pods were made by it."""
    images = [operator.image] if operator else [pod.bootstrap_image for pod in member.pods.values()]
    return next((str(version) for version in map(parse_version, images) if is_unknown(version)), None)


async def _operators(connection: Connection) -> tuple[list[Operator], str | None]:
    """Text says why they cannot be seen."""
    try:
        return operators_in(await connection.reader.operator_objects()), None
    except ApiError as error:
        if not error.will_recur:  # most users may not look there
            raise
        return [], f"Cannot see {Subject.OPERATOR}: {excerpt(error.message).rstrip('.')}."


def _needs_a_reading(poll: InstancePoll, *, is_asked: bool) -> bool:
    is_open = any(c.result is Result.UNKNOWN for name, c in poll.checks.items() if name.decides_state)
    return poll.is_suspect or bool(failing_as_risks(poll.checks)) or (is_asked and is_open)


async def _quiet_in_lists(
    connection: Connection, target: Target, clusters: dict[str, ClusterSummary]
) -> tuple[dict[str, Member], list[Operator], str | None]:
    pods: dict[str, dict[str, PodSummary]] = defaultdict(dict)
    path = PODS.path(None if target.all_namespaces else connection.namespace)
    async for body in each_item(connection.api, path, {"labelSelector": INSTANCE_PODS}):
        pods[owner_key(body)][body["metadata"]["name"]] = summarize_pod(body)
    (operators, unseen), now = await _operators(connection), connection.api.now()
    quiet = {
        key: member
        for key, summary in clusters.items()
        if not (summary.still_reported or summary.risks)
        and ((operator := operator_for(summary.model.namespace, operators)) or unseen)
        and (member := Member(summary, pods[key])).is_quiet(operator, now)
    }
    return quiet, operators, unseen


async def _ask_primaries(connection: Connection, members: dict[str, Member]) -> dict[str, InstancePoll | str]:
    """Text says why there is no answer."""
    timings, api = connection.reader.timings, connection.api
    seconds = timings.status_asking_seconds * max(ceil(len(members) / _IN_A_BATCH), 1)
    slots, pace = asyncio.Semaphore(_ASKED_AT_ONCE), RateLimiter(1 / timings.status_asking_gap_seconds)
    answers: dict[str, InstancePoll | str] = dict.fromkeys(
        members,
        f"There is no /pg/status from the primary: no answer came in the {seconds:g} s allowed for all Clusters.",
    )

    async def ask(key: str) -> None:
        async with slots:
            while wait := pace.seconds_to_wait(api.monotonic()):  # noqa: ASYNC110
                await asyncio.sleep(wait)
            pace.spend(api.monotonic())
            try:
                answers[key] = await poll_instances(connection.pods, members[key], api.now())
            except ApiError as error:
                is_an_answer = error.status == MANAGERS_ERROR and not error.not_passed_on
                cause = f"There is no /pg/status from the primary. {describe(error)}"
                answers[key] = InstancePoll(is_suspect=True) if is_an_answer else cause

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*map(ask, members))
    return answers


def _bare_verdict(key: str, state: State, message: str, since: datetime | None = None) -> Verdict:
    namespace, name = key.split("/")
    return Verdict(namespace=namespace, name=name, state=state, message=message, since=since)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and plain lines in a pipeline's log."""
    if total < _LARGE_FLEET:
        yield lambda: None
        return
    from rich.progress import Progress

    from cnpg_unstick.cli.terminal import console

    errors = console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        task, counter = progress.add_task("Examining Clusters", total=total), count(1)

        def tick() -> None:
            progress.advance(task)
            if (done := next(counter)) % _TELL_EVERY == 0 and not errors.is_terminal:
                click.echo(f"Examined {done} of {total} Clusters.", err=True)

        yield tick
