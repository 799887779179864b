from contextlib import ExitStack
from dataclasses import replace

import pytest

from cnpg_unstick.model.timings import TIMINGS
from tests.cases import recorded
from tests.recorded_server import RecordedServer

QUICK = replace(TIMINGS, second_reading_seconds=0)


@pytest.fixture
def serve(cli, tmp_path):
    def start(recording):
        server = stack.enter_context(RecordedServer(recorded(recording), recording).listening(tmp_path))
        server.run = lambda *words: cli(*words, "--kubeconfig", server.kubeconfig, timings=QUICK)
        return server

    with ExitStack() as stack:
        yield start
