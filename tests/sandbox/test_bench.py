"""`make bench` takes hours, so nothing else would notice that a part of it has broken."""

import asyncio
import re

import pytest

from bench import controller
from bench.measure import Options
from bench.parts import PARTS
from tests.sandbox.quick import HASTY, command


@pytest.mark.parametrize("part", PARTS)
def test_each_part_gives_its_figures_at_a_tiny_size(control_plane, capsys, monkeypatch, part):
    monkeypatch.setattr(controller, "_PATIENCE", 90)
    program = tuple(command(HASTY))
    tiny = Options(clusters=2, nodes=3, rest=0.1, pace=0.01, runs=1, program=program, plane=control_plane)
    asyncio.run(PARTS[part](tiny))
    lines = capsys.readouterr().out.splitlines()
    assert lines
    assert [line for line in lines if not re.search(r"\d", line[64:])] == []
