"""A program that was written against the last release keeps working."""

import gzip
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.project.public_names import parameters

RELEASED = gzip.decompress((Path(__file__).parents[1] / "data/released-names.txt.gz").read_bytes()).decode()


def breaks(name, released):
    try:
        now = parameters(resolve_name(name))
    except (ImportError, AttributeError):
        return "is gone"
    by_name = {word.strip("*="): word for word in now}
    positions = [
        [word.rstrip("=") for word in words if not word.startswith("*")] for words in (released, now)
    ]
    if (
        positions[0] != positions[1][: len(positions[0])]
        or {w.strip("*=") for w in released} - by_name.keys()
    ):
        return f"takes {now}, and took {released}"
    required = [{word.strip("*") for word in words if not word.endswith("=")} for words in (released, now)]
    return f"now requires {required[1] - required[0]}" if required[1] - required[0] else None


def test_every_released_name_still_imports_and_takes_what_it_took():
    rows = [line.split() for line in RELEASED.splitlines()]
    assert len(rows) > 1000
    assert {name: why for name, *released in rows if (why := breaks(name, released))} == {}


def test_a_name_that_never_was_is_still_an_import_error():
    with pytest.raises(ImportError):
        from cnpg_unstick.cnpg.operator import never_was  # noqa: F401
