import gc
import json
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from cnpg_unstick.cli.main import run_command
from cnpg_unstick.model.timings import TIMINGS

pytest.register_assert_rewrite("tests.diagnosis.making")


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would the children that some tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # As the command does. Otherwise the collector walks every module and recording again and again.
    gc.set_threshold(20_000)
    gc.freeze()


def _failing_a_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failing_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failing_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def recordings() -> Path:
    """The folder of moments recorded from real CloudNativePG Clusters."""
    return Path(__file__).parent / "data" / "recordings"


@pytest.fixture
def stalled(recordings, tmp_path):
    """A copy of the founding stall's files, free to be changed."""
    return shutil.copytree(recordings / "split-1-stalled", tmp_path / "stalled")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def words(self):
        """Both streams, without the line breaks of wrapping."""
        return " ".join(f"{self.out} {self.err}".split())

    @property
    def clusters(self):
        return json.loads(self.out)["clusters"]


def run_cli(*arguments, stdin=b"", timings=TIMINGS):
    """The command line, in this process, on a plain 80-column terminal."""
    with CliRunner().isolation(stdin, env={"COLUMNS": "80", "FORCE_COLOR": None}) as (out, err, _):
        status = run_command([str(argument) for argument in arguments], timings)
        sys.stdout.flush()
        return Result(status, out.getvalue().decode(), err.getvalue().decode())


@pytest.fixture(scope="session")
def cli():
    return run_cli
