"""The machine-readable output. Its keys are public."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import click
import yaml

from cnpg_unstick.model.advice import Vetted
from cnpg_unstick.model.backups import RecoveryWindow
from cnpg_unstick.model.shell import Shell
from cnpg_unstick.model.text import printable
from cnpg_unstick.model.units import format_time
from cnpg_unstick.model.verdict import Difference, Listing, Objection, Verdict

API_VERSION = "cnpg-unstick.io/v1"
FOR_PEOPLE = ("text", "wide")


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Where a live answer came from."""

    context: str | None
    server: str
    acts_as: str | None

    def __str__(self) -> str:
        where = f"Context {self.context}" if self.context else "The pod's service account"
        return printable(f"{where} at {self.server}" + (f", as {self.acts_as}" if self.acts_as else ""))


def print_document(output: str, place: Whereabouts | None, **content: Any) -> None:
    if output == "name":
        for cluster in content["clusters"]:
            click.echo(printable(f"cluster.postgresql.cnpg.io/{cluster['name']}"))
        return
    where = {"context": place.context, "server": place.server} if place else {}
    as_json = json.dumps({"apiVersion": API_VERSION, **where, **content}, indent=2)
    if output == "json":
        click.echo(as_json)
    else:
        click.echo(yaml.safe_dump(json.loads(as_json), sort_keys=False, explicit_start=True), nl=False)


def diff_as_json(diff: Iterable[Difference]) -> list[dict[str, Any]]:
    return [{"setting": difference.setting, "values": dict(difference.values)} for difference in diff]


def objections_as_json(objections: Iterable[Objection]) -> list[dict[str, Any]]:
    return [{"guard": o.guard, "step": o.step, "message": o.message} for o in objections]


def commands_as_json(advice: Vetted, shell: Shell) -> list[dict[str, str]]:
    return [{"run": line.run, "effect": line.effect, "why": line.why} for line in shell.commands(advice)]


def _finding_as_json(finding: Listing) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "reason": finding.reason,
        "subject": {"kind": finding.subject.kind, "name": finding.subject.name},
        "confidence": finding.confidence,
        "since": finding.since and format_time(finding.since),
        "message": finding.message,
        "evidence": finding.evidence,
    }


def _window_as_json(window: RecoveryWindow) -> dict[str, Any]:
    return {
        "firstBackup": format_time(window.first_backup),
        "lastBackup": format_time(window.last_backup),
        "restorableTo": window.restorable_to and format_time(window.restorable_to),
    }


def verdict_as_json(verdict: Verdict, shell: Shell) -> dict[str, Any]:
    return {
        "namespace": verdict.namespace,
        "name": verdict.name,
        "state": verdict.state,
        "impact": verdict.impact,
        "reason": verdict.reason,
        "confidence": verdict.confidence,
        "since": verdict.since and format_time(verdict.since),
        "message": verdict.message,
        "evidence": verdict.evidence,
        "checks": [{"name": n, "result": c.result, "message": c.message} for n, c in verdict.checks.items()],
        "findings": list(map(_finding_as_json, verdict.findings)),
        "unknownRelease": verdict.unknown_release,
        "recoveryWindow": verdict.recovery_window and _window_as_json(verdict.recovery_window),
        "nextStep": shell.text(verdict.advice),
        "commands": commands_as_json(verdict.advice, shell),
        "diff": diff_as_json(verdict.diff),
        "plan": [{"action": step.action, "pod": step.pod} for step in verdict.plan],
        "afterwards": verdict.afterwards or None,
        "blockedBy": objections_as_json(verdict.blocked_by),
        "unchecked": [objection.guard for objection in verdict.unchecked],
        "repairing": verdict.repairing and {"reason": verdict.repairing, "message": verdict.repair_message},
    }
