"""The release that `preflight --to` names, and the summary of what was checked against it."""

import os
from typing import Any

import click

from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.terminal import Screen
from cnpg_unstick.cnpg.releases import Version, parse_version
from cnpg_unstick.preflight.release import Coverage, NewRelease


def version_given(given: str, option: str, alternative: str = "") -> Version:
    if version := parse_version(given):
        return version
    hint = f"not a release such as 1.27.0 or v1.27.0, nor an image with such a tag{alternative}"
    raise click.BadParameter(f"{given!r} is {hint}", param_hint=option)


def release_given(given: str, target: Target) -> NewRelease:
    if "://" in given:
        raise click.BadParameter(
            "an address is not read. Download the manifest, and name the file", param_hint="--to"
        )
    if given == "-" and "-" in target.files:
        raise click.UsageError("Only one of --to and -f can read standard input.")
    if not _names_a_file(given):
        return NewRelease(version=version_given(given, "--to", ", nor a file"))
    from cnpg_unstick.saved.release import read_release

    return read_release(given)


def _names_a_file(given: str) -> bool:
    """A version stays one, though a folder may be named after it."""
    if given == "-" or given.lower().endswith((".yaml", ".yml", ".json")):
        return True
    return bool(given) and not parse_version(given) and os.path.lexists(given)


def coverage_as_json(release: NewRelease, coverage: Coverage) -> dict[str, Any]:
    return {
        "file": release.file,
        "checked": coverage.checked,
        "notChecked": coverage.not_checked,
        "missingRights": [
            {"holder": each.holder, "resource": each.resource, "verbs": each.verbs}
            for each in coverage.missing_rights
        ],
    }


def show_coverage(screen: Screen, release: NewRelease, coverage: Coverage) -> None:
    for title, questions in (("Checked", coverage.checked), ("Not checked", coverage.not_checked)):
        screen.say(f"{title}:", style="bold")
        for question in questions:
            screen.say(f"whether {question}", indent=2, label="- ")
    screen.line()
    for holder in dict.fromkeys(each.holder for each in coverage.missing_rights):
        screen.say(f"{holder} lacks rights that {release.file} gives the operator:", style="bold yellow")
        for right in (each for each in coverage.missing_rights if each.holder == holder):
            screen.say(str(right), indent=2, label="- ")
        screen.say(
            "Apply the whole manifest, or upgrade the chart with the image. If only the image changes, the new "
            "operator may exit again and again, and no Cluster can fail over while it does."
        )
        screen.line()
