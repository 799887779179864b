"""The options that commands share. Nothing here is slow to import, so `--help` is quick."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar

import click

from cnpg_unstick.model.route import Route
from cnpg_unstick.model.shell import Shell
from cnpg_unstick.model.timings import TIMINGS, Timings
from cnpg_unstick.model.units import format_duration, parse_duration, parse_time

F = TypeVar("F", bound=Callable[..., Any])

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_CLUSTER_KIND = re.compile(r"clusters?((\.v1)?\.postgresql(\.cnpg(\.io)?)?)?", re.IGNORECASE)


def current_timings() -> Timings:
    """Those that `main` was given."""
    context = click.get_current_context(silent=True)
    return (context.find_object(Timings) if context else None) or TIMINGS


@dataclass(frozen=True, slots=True, kw_only=True)
class Target:
    """Which Clusters, and where to read them."""

    name: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_group: tuple[str, ...] = ()
    as_uid: str | None = None
    request_timeout: float | None = None  # seconds
    operator_namespace: str | None = None
    status_via: Route | None = None
    files: tuple[str, ...] = ()
    kustomize: str | None = None
    now: datetime | None = None
    stall_after: timedelta | None = None
    fail_on: str = "stall"
    timings: Timings = field(default_factory=current_timings)

    def __post_init__(self) -> None:
        if self.files and self.kustomize is not None:
            raise click.UsageError("Give -f or -k, not both.")
        if self.kustomize == "":
            raise click.UsageError("-k needs a folder.")
        if self.now and not self.is_of_files:
            raise click.UsageError("--now goes with -f.")

    @property
    def is_of_files(self) -> bool:
        return bool(self.files or self.kustomize)

    @property
    def shell(self) -> Shell:
        given = [
            ("--context", self.context),
            ("--kubeconfig", self.kubeconfig),
            ("--as", self.as_user),
            ("--as-uid", self.as_uid),
        ]
        given += [("--as-group", group) for group in self.as_group]
        stall_after = self.stall_after and format_duration(self.stall_after)
        return Shell(
            _flags(given),
            _flags(
                [("--stall-after", stall_after or None), ("--operator-namespace", self.operator_namespace)]
            ),
        )


def _flags(given: list[tuple[str, str | None]]) -> tuple[str, ...]:
    return tuple(word for flag, value in given if value for word in (flag, value))


def parsed_by(
    parse: Callable[[str], object],
) -> Callable[[click.Context, click.Parameter, str | None], object]:
    def callback(_context: click.Context, _parameter: click.Parameter, value: str | None) -> object:
        try:
            return None if value is None else parse(value.strip())
        except ValueError as error:
            raise click.BadParameter(f"{value!r} is {error}") from error

    return callback


def parse_name(text: str) -> str:
    """A name goes into paths and selectors, so nothing else may pass for one."""
    if not _NAME.fullmatch(text):
        raise ValueError("not a Kubernetes name")
    return text


def parse_cluster(text: str) -> str:
    """`pg`, or `cluster/pg` in any of kubectl's spellings."""
    kind, slash, name = text.rpartition("/")
    if slash and not _CLUSTER_KIND.fullmatch(kind):
        raise ValueError("not a Cluster, such as pg or cluster/pg")
    return parse_name(name)


def parse_timeout(text: str) -> float:
    return parse_duration(f"{text}s" if text.isdecimal() else text).total_seconds()


def parse_names(
    _context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    names = dict.fromkeys(name for value in values for name in value.replace(",", " ").split())
    for name in names:
        if not _NAME.fullmatch(name):
            raise click.BadParameter(f"{name!r} is not a Kubernetes name")
    return tuple(names)


def parse_address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise ValueError("not HOST:PORT")
    return host.strip("[]"), int(port)


def _together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _routes() -> click.Choice[str]:
    return click.Choice([route.value for route in Route])


def route_option(default: Route | None, help: str) -> Callable[[F], F]:  # noqa: A002
    return click.option(
        "--status-via",
        type=_routes(),
        default=default and default.value,
        callback=parsed_by(Route),
        help=help,
    )


def connection(function: F) -> F:
    return _together(
        click.option("--kubeconfig", metavar="PATH", help="The kubeconfig file to use."),
        click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
        click.option("--as", "as_user", metavar="USER", help="The user to impersonate."),
        click.option(
            "--as-group", metavar="GROUP", multiple=True, help="A group to impersonate. Repeatable."
        ),
        click.option("--as-uid", metavar="UID", help="The UID to impersonate."),
        click.option(
            "--operator-namespace",
            metavar="NAME",
            callback=parsed_by(parse_name),
            help="Where CloudNativePG runs. Skips the search.",
        ),
    )(function)


def one_namespace(function: F) -> F:
    return _together(
        click.option(
            "-n",
            "--namespace",
            metavar="NAME",
            callback=parsed_by(parse_name),
            help="Default: the context's.",
        ),
        connection,
        click.option(
            "--request-timeout",
            metavar="DURATION",
            callback=parsed_by(parse_timeout),
            help="For each read from the API server; 0 for no limit. Default: 20s.",
        ),
        route_option(None, "The way to /pg/status. Default: proxy, then port-forward."),
    )(function)


def all_namespaces(function: F) -> F:
    return click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace.")(function)


def stall_after(function: F) -> F:
    return click.option(
        "--stall-after",
        metavar="DURATION",
        callback=parsed_by(parse_duration),
        help="How long without progress is a stall. Default: the annotation, else 5m.",
    )(function)


def _output(*more: str) -> Callable[[F], F]:
    formats = click.Choice(["text", "wide", "json", "yaml", *more])
    return click.option("-o", "--output", type=formats, default="text", help="The format to print.")


def output(function: F) -> F:
    return _output()(function)


def many_clusters(function: F) -> F:
    return _together(
        click.argument("name", required=False, callback=parsed_by(parse_cluster)),
        one_namespace,
        all_namespaces,
        click.option("-l", "--selector", metavar="LABELS", help="Only Clusters with these labels."),
        click.option(
            "-f",
            "--filename",
            "files",
            multiple=True,
            type=click.Path(allow_dash=True),
            help="Read a file, folder, report zip or - in place of a live cluster. Repeatable.",
        ),
        click.option(
            "-k", "--kustomize", metavar="DIR", help="Read what kubectl kustomize makes of this folder."
        ),
        click.option(
            "--now",
            metavar="TIME",
            callback=parsed_by(parse_time),
            help="With -f: the time. Default: the files' own.",
        ),
        stall_after,
        _output("name"),
    )(function)


fail_on = click.option(
    "--fail-on",
    type=click.Choice(["stall", "risk"]),
    default="stall",
    help="With risk, a Cluster that has a risk exits with 1 too.",
)
