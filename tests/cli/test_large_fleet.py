"""However many Clusters look quiet, `status` calls one healthy only on its primary's word."""

import time
from dataclasses import replace

from cnpg_unstick.model.timings import TIMINGS
from tests.cases import Case
from tests.recorded_server import HANGS, POD_OUT_OF_REACH, RecordedServer

UNPACED = replace(TIMINGS, status_asking_gap_seconds=1e-6, second_reading_seconds=0)


class Fleet(RecordedServer):
    """Lists the recorded Cluster once in each of many namespaces."""

    def __init__(self, size):
        super().__init__(Case("healthy-1.30"), "healthy-1.30")
        self.size, self.asked_at = size, []

    def get(self, path, query):
        if path.endswith("/pg/status"):
            self.asked_at.append(time.monotonic())
        return super().get(path, query)

    def _find(self, parts, query):
        found = super()._find(parts, query)
        if "namespaces" in parts or parts[-1] not in ("clusters", "pods", "persistentvolumeclaims"):
            return found
        return {
            "items": [
                {**body, "metadata": {**body["metadata"], "namespace": f"team-{number}"}}
                for number in range(self.size)
                for body in found["items"]
            ]
        }

    def states(self, cli, timings):
        result = cli("status", "-A", "-ojson", "--kubeconfig", self.kubeconfig, timings=timings)
        return result.status, {cluster["namespace"]: cluster["state"] for cluster in result.clusters}


def test_one_silent_primary_is_found_among_more_than_500(cli, tmp_path):
    with Fleet(520).listening(tmp_path) as fleet:
        fleet.failing = {"/team-519/.*/pg/status$": POD_OUT_OF_REACH}
        status, states = fleet.states(cli, UNPACED)
    assert (status, states.pop("team-519"), set(states.values())) == (3, "Unknown", {"Healthy"})
    assert len(fleet.asked_at) == 520


def test_the_primaries_are_asked_at_a_pace(cli, tmp_path):
    with Fleet(12).listening(tmp_path) as fleet:
        assert fleet.states(cli, replace(UNPACED, status_asking_gap_seconds=0.1))[0] == 0
    assert fleet.asked_at[-1] - fleet.asked_at[0] > 0.7


def test_primaries_that_hang_use_up_the_time_and_are_not_called_healthy(cli, tmp_path):
    with Fleet(3).listening(tmp_path) as fleet:
        fleet.failing = {"/pg/status$": HANGS}
        status, states = fleet.states(cli, replace(UNPACED, status_asking_seconds=0.2))
    assert (status, set(states.values())) == (3, {"Unknown"})


class Asked(RecordedServer):
    def __init__(self, case):
        super().__init__(case, "healthy-1.30")
        self.paths = []

    def get(self, path, query):
        self.paths.append(path)
        return super().get(path, query)


def read_by(command, cli, tmp_path, failing=None):
    with Asked(Case("healthy-1.30")).listening(tmp_path) as server:
        server.failing = failing or {}
        cli(command, "pg", "-n", "shop", "--kubeconfig", server.kubeconfig, timings=UNPACED)
    return {path.rpartition("/")[2] for path in server.paths}


def test_preflight_reads_nothing_that_only_a_risk_needs(cli, tmp_path):
    for_risks = {"metrics", "poolers", "scheduledbackups"}
    assert for_risks <= read_by("explain", cli, tmp_path)
    assert for_risks.isdisjoint(read_by("preflight", cli, tmp_path))


def test_without_the_primarys_log_preflight_still_looks_for_a_full_volume(cli, tmp_path):
    assert "metrics" in read_by("preflight", cli, tmp_path, {"/log$": POD_OUT_OF_REACH})
