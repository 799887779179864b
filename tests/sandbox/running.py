"""The product as real processes, and what they leave in the API."""

import json
import os
import signal
import subprocess
from contextlib import closing
from http.client import HTTPConnection

from tests.manifests.admission import eventually
from tests.sandbox.quick import QUICK, command

ACCOUNT = "system:serviceaccount:cnpg-system:cnpg-unstick"
OPT_IN = {"cnpg-unstick.io/repair": "switchover"}
WHOLE_REPAIR = ["remove pg-2", "switch pg-2", "remove pg-1"]
WHOLE_STORY = [
    "ConfigurationSplit",
    "ReplacingInstance",
    "SwitchingOver",
    "ReplacingInstance",
    "Resolved",
    "Succeeded",
]


class Process:
    def __init__(self, log, *arguments, environment=None, timings=QUICK):
        self._log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [*command(timings), *map(str, arguments)],
                env=os.environ | {"COLUMNS": "300"} | (environment or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def output(self):
        return self._log.read_text()

    def send(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.process.wait()

    def exit_status(self):
        return self.process.wait(timeout=120)


class Controller(Process):
    def logs(self, event=None, **fields):
        """Every line must be JSON."""
        entries = map(json.loads, self.output.split("\n")[:-1])
        return [e for e in entries if event in (None, e["event"]) and e.items() >= fields.items()]

    def get(self, path):
        [started] = eventually(lambda: self.logs("started"))
        with closing(HTTPConnection("127.0.0.1", started["port"], timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    @property
    def is_ready(self):
        return self.get("/readyz")[0] == 200

    @property
    def leads(self):
        return "cnpg_unstick_leader 1.0" in self.get("/metrics")[1]


def path_of(cluster):
    return f"/apis/postgresql.cnpg.io/v1/namespaces/{cluster.namespace}/clusters/{cluster.name}"


def annotate(sandbox, cluster, **annotations):
    prefixed = {f"cnpg-unstick.io/{key.replace('_', '-')}": value for key, value in annotations.items()}
    sandbox.api.patch(path_of(cluster), {"metadata": {"annotations": prefixed}})


def condition(sandbox, cluster, kind):
    conditions = sandbox.api.get(path_of(cluster))["status"].get("conditions", [])
    return next((c for c in conditions if c["type"] == f"cnpg-unstick.io/{kind}"), {})


def await_condition(sandbox, cluster, kind, reason, containing="", timeout=120):
    def found():
        current = condition(sandbox, cluster, kind)
        return current.get("reason") == reason and containing in current["message"] and current

    try:
        return eventually(found, timeout)
    except AssertionError as error:
        raise AssertionError(f"{kind} is {condition(sandbox, cluster, kind)}") from error


def events(sandbox, cluster):
    """The reasons of ours, in order."""
    query = f"fieldSelector=source=cnpg-unstick,involvedObject.name={cluster.name}"
    items = sandbox.api.get(f"/api/v1/namespaces/{cluster.namespace}/events?{query}")["items"]
    return [event["reason"] for event in sorted(items, key=lambda e: int(e["metadata"]["resourceVersion"]))]


def steps(cluster):
    """What the model saw done to it from outside."""
    history = cluster.history
    done = [(r.at, f"remove pg{r.pod.removeprefix(cluster.name)}") for r in history.removals_by()]
    done += [(s.at, f"switch pg{s.target.removeprefix(cluster.name)}") for s in history.switchovers_by()]
    return [step for _, step in sorted(done)]


def assert_repaired_safely(sandbox, cluster, expected=WHOLE_REPAIR):
    sandbox.wait_until(lambda: cluster.healthy, timeout=180)
    history = cluster.history
    assert steps(cluster) == expected
    assert not [r for r in history.removals_by() if r.was_primary or r.gate_open or r.others_down]
    assert not [s for s in history.switchovers_by() if s.gate_open or s.down]
    assert (history.most_down, history.lost_bytes) == (1, 0)


def writes_in(sandbox, namespace):
    return [entry for entry in sandbox.plane.writes(ACCOUNT) if entry.namespace == namespace]
