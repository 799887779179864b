import re
from pathlib import Path

import pytest

from tests.property.excuses import Excuse
from tests.property.pins import PINS
from tests.property.referee import BrokenPromiseError, Referee
from tests.property.shortcuts import shortcuts

each_excuse = pytest.mark.parametrize("excuse", Excuse, ids=str)


@pytest.fixture(autouse=True, scope="module")
def _cheaply():
    with shortcuts():
        yield


@each_excuse
def test_a_scenario_passes_with_the_excuse_counts_it_and_fails_without_it(excuse, monkeypatch):
    story, grant = PINS[excuse].needs_it, Referee.excuses
    assert story.play()[excuse.key]
    monkeypatch.setattr(
        Referee, "excuses", lambda self, asked, holds: asked is not excuse and grant(self, asked, holds)
    )
    with pytest.raises(BrokenPromiseError):
        story.play()


@each_excuse
def test_a_scenario_close_to_the_excuse_is_still_caught(excuse):
    with pytest.raises(BrokenPromiseError, match=PINS[excuse].broken):
        PINS[excuse].is_caught.play()


def test_the_manual_names_and_counts_every_excuse():
    page = (Path(__file__).parents[2] / "docs/testing.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \| (.+) \| [\d,]+ \|$", page, re.MULTILINE)
    assert rows == [(str(excuse), excuse.value) for excuse in Excuse]
