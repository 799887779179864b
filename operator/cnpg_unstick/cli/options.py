"""The options that commands share. Nothing here is slow to import, so `--help` is quick."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar

import click

from cnpg_unstick.model.login import Login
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
class Target(Login):
    """Which Clusters, and where to read them."""

    name: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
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

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """It removes its own from a command's options."""
        return cls(**{each.name: options.pop(each.name) for each in fields(cls) if each.name in options})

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


class Parsed(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2
    """`name` stands for the value in the help. `parse` raises a ValueError that completes "it is …"."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value.strip())
        except ValueError as error:
            self.fail(f"{value!r} is {error}", param, ctx)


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


NAME, CLUSTER = Parsed("NAME", parse_name), Parsed("NAME", parse_cluster)
DURATION, TIMEOUT = Parsed("DURATION", parse_duration), Parsed("DURATION", parse_timeout)
TIME, ADDRESS = Parsed("TIME", parse_time), Parsed("HOST:PORT", parse_address)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def route_option(default: Route | None, help: str) -> Callable[[F], F]:  # noqa: A002
    return click.option(
        "--status-via",
        type=click.Choice([route.value for route in Route]),
        default=default and default.value,
        callback=lambda _context, _parameter, value: value and Route(value),
        help=help,
    )


def output(*more: str) -> Callable[[F], F]:
    formats = click.Choice(["text", "wide", "json", "yaml", *more])
    return click.option("-o", "--output", type=formats, default="text", help="The format to print.")


connection = _together(
    click.option("--kubeconfig", metavar="PATH", help="The kubeconfig file to use."),
    click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
    click.option("--as", "as_user", metavar="USER", help="The user to impersonate."),
    click.option("--as-group", metavar="GROUP", multiple=True, help="A group to impersonate. Repeatable."),
    click.option("--as-uid", metavar="UID", help="The UID to impersonate."),
    click.option("--operator-namespace", type=NAME, help="Where CloudNativePG runs. Skips the search."),
)
one_namespace = _together(
    click.option("-n", "--namespace", type=NAME, help="Default: the context's."),
    connection,
    click.option(
        "--request-timeout",
        type=TIMEOUT,
        help="For each read from the API server; 0 for no limit. Default: 20s.",
    ),
    route_option(None, "The way to /pg/status. Default: proxy, then port-forward."),
)
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace.")
stall_after = click.option(
    "--stall-after",
    type=DURATION,
    help="How long without progress is a stall. Default: the annotation, else 5m.",
)
many_clusters = _together(
    click.argument("name", required=False, type=CLUSTER),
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
    click.option("--now", type=TIME, help="With -f: the time. Default: the files' own."),
    stall_after,
    output("name"),
)
fail_on = click.option(
    "--fail-on",
    type=click.Choice(["stall", "risk"]),
    default="stall",
    help="With risk, a Cluster that has a risk exits with 1 too.",
)
