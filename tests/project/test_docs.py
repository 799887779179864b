"""The manual says what the code does."""

import re
from collections import defaultdict
from pathlib import Path

import click
import pytest

from cnpg_unstick.cli.main import cli as commands
from cnpg_unstick.diagnosis.causes import CAUSES
from cnpg_unstick.model.policy import Scope, parse_policy
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.verdict import Kind, Reason, Repairing
from cnpg_unstick.repair.guards.table import GUARDS
from docs.picture import draw

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def section(page, title):
    return (ROOT / "docs" / page).read_text().partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def rows(text):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in text.splitlines()
        if line.startswith("| `")
    ]


def names(text):
    return re.findall("`([^`]+)`", text)


def test_every_annotation_is_listed():
    [problem] = parse_policy({"cnpg-unstick.io/?": ""}, {}, waivable=()).problems
    keys = problem.partition("Allowed: ")[2].rstrip(".").split(", ")
    assert [names(row[0])[0] for row in rows(section("reference.md", "Annotations"))] == [
        *keys,
        *list(Scope)[1:],
    ]


def test_every_option_is_listed_for_exactly_the_commands_that_take_it():
    documented = defaultdict(set)
    for first, users, *_ in rows(section("reference.md", "Commands")):
        for name in names(first):
            for command in users.split() if name.startswith("--") else [name]:
                documented[command] |= {name} - {command}
    options = {
        name: [p for p in c.params if isinstance(p, click.Option)] for name, c in commands.commands.items()
    }
    assert documented == {
        name: {max(option.opts, key=len) for option in each} for name, each in options.items()
    }


def test_every_json_key_is_listed(cli, recordings):
    [explained] = cli("explain", "-ojson", "-f", recordings / "healthy").clusters
    [foreseen] = cli("preflight", "--to=1.27.0", "-ojson", "-f", recordings / "healthy").clusters
    text = section("reference.md", "JSON")
    assert {name for row in rows(text) for name in names(row[0])} == set(explained)
    assert set(foreseen) <= set(names(text))


def test_every_guard_is_listed_with_whether_it_can_be_waived():
    documented = [
        (names(row[0])[0], row[2] == "W")
        for row in rows(section("safety.md", "Guards").partition("\n### ")[0])
    ]
    assert documented == [(guard.name, guard.waivable) for guard in GUARDS]


def test_every_reason_is_listed_under_its_kind_with_a_cure():
    text = (ROOT / "docs/reasons.md").read_text()
    stalls = re.findall(r"^### (.+)\n[^#]*?\*\*Next:\*\*", re.sub(r"\]\([^)]*\)", "]", text), re.MULTILINE)
    waits, risks = (
        [names(reason)[0] for reason, _, cure in rows(section("reasons.md", title)) if cure]
        for title in ("Waiting", "Risks")
    )
    for kind, listed in {Kind.STALL: stalls, Kind.WAIT: waits, Kind.RISK: risks}.items():
        assert sorted(listed) == sorted(reason for reason in Reason if CAUSES[reason].kind is kind)


def test_every_alert_links_to_its_cure():
    alerts = section("monitoring.md", "Alerts").split("\n### ")[1:]
    assert [each for each in alerts if "](" not in each.partition("Cure:")[2]] == [] != alerts


def test_every_state_of_a_repair_is_named():
    assert set(Repairing) <= set(names(section("reference.md", "Conditions and Events")))
    assert set(Stage) <= set(names(section("reference.md", "The repair record")))


def test_every_wait_that_can_last_for_ever_is_named_by_the_detectors_that_claim_it():
    documented = {names(row[0])[0]: set(names(row[2])) for row in rows((ROOT / "docs/waits.md").read_text())}
    assert list(documented) == [f"W{number}" for number in range(1, 44)]
    assert [w for w, reasons in documented.items() if not reasons] == [
        "W1",
        "W5",
        "W19",
        "W21",
        "W25",
        "W31",
        "W36",
    ]
    for wait, reasons in documented.items():
        assert reasons == {cause.reason for cause in CAUSES.values() if wait in cause.waits.split()}, wait


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = (page.parent / file) if file else page
        headings = re.findall("^#+ (.+)", target.read_text(), re.MULTILINE)
        assert anchor in ("", *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)), (
            file,
            anchor,
        )


def test_the_readmes_picture_is_what_explain_prints_today():
    assert (ROOT / "docs/explain.svg").read_text() == draw()


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_file_that_a_contributor_is_sent_to_exists(page):
    paths = [
        name
        for name in names((ROOT / page).read_text().replace("```", ""))
        if re.fullmatch(r"[\w/]+/\w+\.(py|yaml)", name)
    ]
    roots = (ROOT, ROOT / "operator/cnpg_unstick")
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == [] != paths


def invocations(page):
    """Each use of the program in a code span or block, up to the end of that command."""
    text = page.read_text().replace("\\\n", " ")
    blocks = re.findall(r"```.*?```", text, re.DOTALL)
    spans = re.findall("`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL))
    start = r"(?:^|[|(&]|\brun:|\s--)\s*(?:cnpg-unstick|kubectl unstick) +([^|#)&>\n]+)"
    return [words.split() for code in (*blocks, *spans) for words in re.findall(start, code, re.MULTILINE)]


def test_every_command_and_flag_in_the_manual_exists():
    used = [words for page in PAGES for words in invocations(page)]
    assert len(used) > 20
    for name, *words in used:
        command = commands if name.startswith("-") else commands.commands[name]
        known = {"--help", *(opt for p in command.params for opt in (*p.opts, *p.secondary_opts))}
        flags = [
            w.partition("=")[0] if w.startswith("--") else w[:2]
            for w in (name, *words)
            if re.match("--?[a-zA-Z]", w)
        ]
        assert set(flags) <= known, (name, words)


def test_every_make_target_in_the_manual_exists():
    targets = set(re.findall("^([a-z0-9]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert {
        t for page in PAGES for t in re.findall(r"(?:^|`)make ([a-z0-9]+)", page.read_text(), re.MULTILINE)
    } <= targets
