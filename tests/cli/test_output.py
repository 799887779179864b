import json
import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cases import RECORDINGS, folder_of

GOLDEN = Path(__file__).parent / "golden"
EVERY_RECORDING = sorted(path.name for path in RECORDINGS.iterdir())
FLEET = [
    f"-f{RECORDINGS / name}" for name in ("healthy", "split-supervised", "hibernated", "refused-mid-rollout")
]


def assert_golden(name, text):
    """UPDATE_GOLDEN=1 rewrites the file, for its diff to be reviewed."""
    path = GOLDEN / f"{name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()


@pytest.mark.parametrize("recording", EVERY_RECORDING)
def test_explain_reads_as_reviewed(cli, recording):
    assert_golden(
        f"explain-{recording}", cli("explain", "-f", RECORDINGS / recording, "--stall-after=30s").out
    )


def test_status_puts_the_stalled_first_within_80_columns(cli):
    out = cli("status", *FLEET, "--stall-after=30s", "--now=2026-12-25T12:22:00Z").out
    assert_golden("status", out)
    assert max(map(len, out.splitlines())) <= 80


def test_preflight_reads_as_reviewed(cli):
    assert_golden("preflight", cli("preflight", "--to=v1.27.0", "-f", RECORDINGS / "healthy").out)


def test_the_json_holds_the_public_keys(cli, stalled):
    document = json.loads(cli("explain", "-f", stalled, "-o", "json").out)
    [cluster] = document["clusters"]
    assert document["apiVersion"] == "cnpg-unstick.io/v1"
    assert (
        cluster.items()
        >= {
            "namespace": "shop",
            "name": "pg",
            "state": "Stalled",
            "reason": "ConfigurationSplit",
            "confidence": "proven",
            "since": "2026-12-25T11:56:34Z",
            "plan": [
                {"action": "evict", "pod": "pg-2"},
                {"action": "switchover", "pod": "pg-2"},
                {"action": "evict", "pod": "pg-1"},
            ],
            "unchecked": ["fleet-budget", "replacement-admitted", "replacement-can-start"],
        }.items()
    )
    assert [(o["guard"], o["step"]) for o in cluster["blockedBy"]] == [("opted-in", 0)]
    assert cluster["diff"][0]["values"]["pg-1"] is None
    assert yaml.safe_load(cli("explain", "-f", stalled, "-o", "yaml").out) == document


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("explain -f healthy", 0),
        ("explain -f supervised-wait", 0),
        ("status -f rolling-under-1.28.2", 0),
        ("status -f split-1-stalled -f hibernated", 1),
        ("-n shop explain pg -f split-1-stalled", 1),
        ("explain -f split-1-stalled -l team=shop", 2),
        ("explain -f split-1-stalled -l !team,tier!=x", 1),
        ("explain -f split-1-stalled -l a=(", 2),
        ("explain other -f split-1-stalled", 2),
        ("explain -f split-1-stalled -f healthy", 2),
        ("explain -f nowhere", 2),
        ("explain -f healthy --stall-after soon", 2),
        ("explain ../pg", 2),
        ("explain --kubeconfig nowhere", 2),
        ("repair pg --waive not-primary", 2),
        ("preflight --to 1.27.0 -f healthy", 1),
        ("preflight --to 1.27.1 -f healthy", 0),
        ("preflight --to 1.99.0 -f healthy", 3),
        ("preflight --to latest -f healthy", 2),
    ],
)
def test_the_exit_status_is_the_documented_one(cli, monkeypatch, arguments, status):
    monkeypatch.chdir(RECORDINGS)
    result = cli(*arguments.split())
    assert (result.status, "This is a bug" in result.err) == (status, False)


def test_a_crash_is_not_mistaken_for_a_stall(cli, stalled, monkeypatch):
    monkeypatch.setattr("cnpg_unstick.cli.reports.decide", lambda _: 1 / 0)
    assert cli("explain", "-f", stalled).status == 3


def test_text_from_objects_stays_text_and_commands_are_quoted(cli, stalled):
    hostile = "pg; rm -rf ~ \x1b[2J[bold]\u202e"
    objects = yaml.safe_load((stalled / "objects.yaml").read_text())
    cluster = objects["items"][0]
    cluster["metadata"]["name"] = hostile
    cluster["status"].update(phase="Invalid cluster definition", phaseReason="[red]x[/red] \x1b]0;title\x07")
    (stalled / "one.json").write_text(json.dumps(cluster))
    result = cli("explain", "-f", stalled / "one.json")
    assert "[red]x[/red]" in result.words
    assert all(line.isprintable() for line in result.out.splitlines())
    next_step = cli("explain", "-f", stalled / "one.json", "-o", "json").clusters[0]["nextStep"]
    assert shlex.quote(hostile) in next_step


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_declines(stalled, environment, coloured):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cnpg_unstick", "status", "-f", stalled]
    subprocess.run(command, stdout=theirs, env={"TERM": "xterm", **environment}, check=False)
    shown = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert (b"Stalled" in shown, b"31m" in shown) == (True, coloured)


def test_completion_offers_the_commands(cli):
    assert "_CNPG_UNSTICK_COMPLETE" in cli("completion", "zsh").out
    asking = {"_CNPG_UNSTICK_COMPLETE": "bash_complete", "COMP_WORDS": "cnpg-unstick re", "COMP_CWORD": "1"}
    offered = subprocess.run(
        [sys.executable, "-m", "cnpg_unstick"], env=asking, capture_output=True, text=True, check=True
    )
    assert offered.stdout.split() == ["plain,repair", "plain,retry"]


@pytest.mark.parametrize(
    "arguments",
    [
        "status -o=name",
        "-nshop status -oname",
        "-n=shop -o name explain cluster/pg",
        "-Ao=name status clusters.postgresql.cnpg.io/pg",
        "--context status --as me --as-group a --request-timeout 5 explain -o name",
        "status -n other --all-namespaces=true --watch=false -l=!team --output=name",
        "preflight --to 1.27.0 -o name",
    ],
)
def test_what_kubectl_users_type_works(cli, arguments):
    result = cli(*arguments.split(), "-f", RECORDINGS / "split-1-stalled")
    assert (result.out, result.err) == ("cluster.postgresql.cnpg.io/pg\n", "")


def test_another_kind_is_not_taken_for_a_cluster(cli, stalled):
    assert "not a Cluster" in cli("explain", "pod/pg", "-f", stalled).err


def test_wide_adds_the_message_on_the_same_line(cli, stalled):
    [cluster] = cli("status", "-ojson", "-f", stalled).clusters
    assert cli("status", "-o", "wide", "-f", stalled).out.splitlines()[1].endswith(cluster["message"])


def test_a_command_to_paste_reaches_the_same_cluster_as_the_same_user(cli, stalled):
    login = [
        "--context",
        "prod",
        "--kubeconfig",
        "my config",
        "--as",
        "me",
        "--as-group",
        "a",
        "--as-group",
        "b",
    ]
    [cluster] = cli("explain", "-ojson", "-f", stalled, *login).clusters
    assert cluster["nextStep"].count(shlex.join(login)) == cluster["nextStep"].count(" -n shop") > 0


@pytest.mark.parametrize("command", ["status", "explain"])
def test_piped_output_never_breaks_a_name(cli, stalled, command):
    name = "-".join(["orders"] * 13)
    for file in stalled.rglob("*.yaml"):
        file.write_text(re.sub(r"\bpg\b", name, file.read_text()))
    words = cli(command, "-f", stalled).out.split()
    pieces = [word for word in words if "orders" in word]
    assert [piece for piece in pieces if name not in piece] == [] != pieces


@pytest.mark.parametrize("make_ends", [os.pipe, pty.openpty])
def test_output_that_may_be_lost_ends_nothing_and_leaves_the_exit_status_alone(make_ends):
    script = """
import click
from cnpg_unstick.cli.streams import output_may_be_lost
from cnpg_unstick.cli.terminal import Screen
with output_may_be_lost():
    Screen().say("lost")
    click.echo("lost", err=True)
raise SystemExit(42)
"""
    ours, theirs = make_ends()
    os.close(ours)
    result = subprocess.run([sys.executable, "-c", script], stdout=theirs, stderr=theirs, check=False)
    os.close(theirs)
    assert result.returncode == 42


def test_commands_run_as_printed_and_the_list_stops_before_the_owners_choice(cli):
    [cluster] = cli("explain", "-f", folder_of("env-reverted"), "-ojson", "--stall-after=30s").clusters
    assert cluster["impact"] == "Degraded"
    assert cluster["commands"] == [
        {
            "run": "cnpg-unstick repair pg -n shop --stall-after 30s",
            "effect": "changes",
            "why": "Repair it from here.",
        }
    ]
    assert "kubectl annotate" in cluster["nextStep"]
