"""Verdicts for a command, from saved files or from a live cluster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

import click

from cnpg_unstick.cli.exits import Exit, exit_for
from cnpg_unstick.cli.options import Target
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.scheduling import Requirement, Selector
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed, printable
from cnpg_unstick.model.verdict import Kind, State, Verdict
from cnpg_unstick.repair.decide import decide
from cnpg_unstick.saved.gitops.not_checked import NotChecked
from cnpg_unstick.sources.bundle import Bundle
from cnpg_unstick.sources.fields import fields_of

if TYPE_CHECKING:
    from cnpg_unstick.saved.load import Saved

NONE_FOUND = "No Cluster was found. -n names another namespace, and -A takes all."

_REQUIREMENT = re.compile(
    r"\s*(?P<absent>!)?\s*(?P<key>[\w./-]+)\s*"
    r"(?:(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|(?<=\s)(?P<word>in|notin)\s*\((?P<values>[\w\s.,-]*)\))?\s*(?:,|$)"
)


@dataclass(frozen=True, slots=True)
class Report:
    verdict: Verdict
    now: datetime
    ready: str = "?"
    snapshot: Snapshot | None = None  # None if the Cluster needed no reads of its own, or could not be read
    bundle: Bundle | None = None
    not_looked_at: tuple[str, ...] = ()  # by `status`, to spare a large fleet
    saved: "Saved | None" = None  # if it is from files

    @classmethod
    def of(cls, bundle: Bundle, snapshot: Snapshot, verdict: Verdict) -> "Report":
        up = sum(i.up for i in snapshot.instances) if snapshot.instances else snapshot.cluster.ready_instances
        return cls(verdict, snapshot.now, f"{up}/{snapshot.cluster.instances}", snapshot, bundle)

    @property
    def rank(self) -> tuple[int, str, str]:
        """The worst sorts first."""
        return list(State).index(self.verdict.state), self.verdict.namespace, self.verdict.name

    def without_objects(self) -> "Report":
        """The JSON is most of a Report, and only --save needs it."""
        return replace(self, bundle=None)


def exit_of(reports: Sequence[Report], target: Target) -> Exit:
    if target.fail_on == Kind.RISK and any(report.verdict.risks for report in reports):
        return Exit.STALLED
    return exit_for(report.verdict.state for report in reports)


def with_options(snapshot: Snapshot, target: Target) -> Snapshot:
    if target.stall_after is None:
        return snapshot
    return replace(snapshot, policy=replace(snapshot.policy, stall_after=target.stall_after))


def from_files(target: Target, not_checked: list[NotChecked] | None = None) -> list[Report]:
    """With `not_checked` it takes a whole repository: what cannot be judged is added there, and a name may repeat."""
    from cnpg_unstick.saved.load import load

    selector = parse_selector(target.selector or "")
    left_out: list[NotChecked] = []
    leave_out = None if not_checked is None else left_out.append
    everything = load(
        target.files,
        target.now,
        target.operator_namespace,
        _warn,
        kustomization=target.kustomize,
        not_checked=leave_out,
    )
    chosen = [saved for saved in everything if _is_chosen(saved.bundle, target, selector)]
    reports = [_judge(saved, target) for saved in chosen]
    wanted = [each for each in left_out if not each.cluster or _may_be_named(*each.cluster, target)]
    if not chosen and not any(each.cluster for each in wanted):
        keys = [saved.bundle.cluster.key for saved in everything]
        keys += ["/".join(each.cluster) for each in left_out if each.cluster]
        raise InputError(f"No Cluster in the files matches. They hold {listed(keys[:10])}.")
    if not_checked is not None:
        not_checked += wanted
    elif namesakes := [saved for saved in chosen if saved.origin]:
        key = namesakes[0].bundle.cluster.key
        origins = listed(str(saved.origin) for saved in namesakes if saved.bundle.cluster.key == key)
        raise InputError(f"{origins} hold Cluster {key} with different specs. Pass the files of one.")
    return sorted(reports, key=lambda report: report.rank)


def _judge(saved: "Saved", target: Target) -> Report:
    snapshot = with_options(saved.snapshot(), target)
    return replace(Report.of(saved.bundle, snapshot, decide(snapshot).verdict), saved=saved)


def _warn(warning: str) -> None:
    click.echo(printable(warning), err=True)


def _may_be_named(namespace: str, name: str, target: Target) -> bool:
    """Either may be a variable."""
    in_namespace = target.all_namespaces or target.namespace in (None, namespace) or "$" in namespace
    return in_namespace and (target.name in (None, name) or "$" in name)


def _is_chosen(bundle: Bundle, target: Target, selector: Selector) -> bool:
    cluster = bundle.cluster
    return (
        target.name in (None, cluster.name)
        and (target.all_namespaces or target.namespace in (None, cluster.namespace))
        and selector.matches(fields_of("Cluster", bundle.body)["metadata"].mapping("labels"))
    )


def parse_selector(text: str) -> Selector:
    requirements, position = [], 0
    while position < len(text):
        match = _REQUIREMENT.match(text, position)
        if match is None or (match["absent"] and (match["sign"] or match["word"])):
            raise InputError(f"{text!r} is not a label selector such as team=shop,tier in (a,b).")
        if match["sign"] or match["word"]:
            values = [match["value"]] if match["sign"] else match["values"].replace(",", " ").split()
            operator = "NotIn" if (match["sign"] or match["word"]) in ("!=", "notin") else "In"
            requirements.append(Requirement(match["key"], operator, tuple(values)))
        else:
            requirements.append(Requirement(match["key"], "DoesNotExist" if match["absent"] else "Exists"))
        position = match.end()
    return Selector(tuple(requirements))
