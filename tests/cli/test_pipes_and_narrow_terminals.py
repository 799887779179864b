"""The commands in a pipe whose reader has left, and on a terminal with little room."""

import asyncio
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from cnpg_unstick.cli import status, survey
from cnpg_unstick.cli.main import run_command
from cnpg_unstick.cli.streams import reader_may_leave
from tests.cases import RECORDINGS

LONG_NAME = "orders-and-invoices-eu-west"


@pytest.fixture
def closed_pipe():
    ours, theirs = os.pipe()
    os.close(ours)
    with os.fdopen(theirs, "w") as pipe:
        yield pipe


def run(*arguments, stdout, stderr=subprocess.PIPE, **environment):
    command = [sys.executable, "-m", "cnpg_unstick", *map(str, arguments)]
    return subprocess.run(
        command, stdout=stdout, stderr=stderr, env=os.environ | environment, text=True, check=False
    )


def on_a_terminal(columns, *arguments):
    terminal = {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": str(columns)}
    with CliRunner().isolation(env=terminal) as (out, _, _):
        run_command(list(map(str, arguments)))
        return re.sub("\x1b\\[[0-9;]*m", "", out.getvalue().decode())


@pytest.mark.parametrize(
    ("arguments", "recording", "expected"),
    [
        ("status", "healthy", 0),
        ("status -o json", "split-1-stalled", 1),
        ("preflight -o name", "healthy", None),
        ("explain --help", "healthy", 0),
    ],
)
def test_a_closed_pipe_leaves_the_exit_status_alone(cli, closed_pipe, arguments, recording, expected):
    arguments = [*arguments.split(), "-f", RECORDINGS / recording]
    result = run(*arguments, stdout=closed_pipe, PYTHONIOENCODING="ascii")
    assert result.returncode == (cli(*arguments).status if expected is None else expected)
    assert "Error" not in result.stderr


def test_a_bundle_is_saved_although_nobody_reads_the_output(cli, closed_pipe, tmp_path):
    arguments = ("explain", "-f", RECORDINGS / "healthy", "--save", tmp_path / "bundle")
    assert run(*arguments, stdout=closed_pipe, stderr=closed_pipe).returncode == 0
    assert cli("explain", "-ojson", "-f", tmp_path / "bundle").clusters[0]["state"] == "Healthy"


def test_output_that_cannot_be_written_is_an_error_and_no_verdict(tmp_path):
    (tmp_path / "report").touch()
    with (tmp_path / "report").open() as read_only:
        result = run("status", "-ojson", "-f", RECORDINGS / "healthy", stdout=read_only)
    assert result.returncode == 3
    assert result.stderr.startswith("Error: Cannot write the output: ")


def test_a_watch_ends_when_its_reader_has_left(closed_pipe, monkeypatch):
    async def no_clusters(*_, **__):
        return []

    monkeypatch.setattr(survey, "survey", no_clusters)
    monkeypatch.setattr(sys, "stdout", closed_pipe)
    # A watch that went on would ask this target how long to sleep, and fail.
    target = SimpleNamespace(fail_on="stall")
    with reader_may_leave():
        assert asyncio.run(status._live(SimpleNamespace(place=None), target, "json", watch=True)) == 0


@pytest.mark.parametrize("columns", [20, 40, 60, 100])
@pytest.mark.parametrize("name", ["pg", LONG_NAME])
def test_a_narrow_terminal_shows_every_word_of_a_table_whole(cli, stalled, columns, name):
    for file in stalled.rglob("*.yaml"):
        file.write_text(re.sub(r"\bpg\b", name, file.read_text()))
    commands = ("status", "explain")
    piped = [cli(command, "-f", stalled).out for command in commands]
    narrow = [on_a_terminal(columns, command, "-f", stalled) for command in commands]

    for whole, shown, header in zip(piped, narrow, ("IMPACT", "INSTANCE"), strict=True):
        rows, table = (text[text.index(header) :].partition("\n\n")[0] for text in (whole, shown))
        assert name in rows
        assert set(rows.partition("\n")[2].split()) <= set(table.split())
        assert [line for line in table.splitlines() if len(line) > columns and len(line.split()) > 1] == []
