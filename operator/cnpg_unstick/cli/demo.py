"""`demo`: the real controller and a real API server, with CloudNativePG and PostgreSQL simulated."""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cnpg_unstick.cli.exits import CommandError, Exit
from cnpg_unstick.cli.explain import explain
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.status import status
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.kube.resources import CLUSTERS, EVENTS
from cnpg_unstick.sources.summary import REPAIRING, STALLED

if TYPE_CHECKING:
    from cnpg_unstick.sandbox.simulator import Sandbox

_OLD, _NEW = "1.26.1", "1.27.0"
_NAMESPACE, _NAME = "shop", "pg"
_PATIENCE_SECONDS = 120


def demo() -> Exit:
    if not all(map(find_spec, ("cnpg_unstick.sandbox", "rattler", "cryptography"))):  # the image has none
        raise CommandError(Exit.BAD_INPUT, 'The demo needs an extra. In a clone, run: pip install ".[demo]"')
    from cnpg_unstick.sandbox.control_plane.processes import Processes
    from cnpg_unstick.sandbox.errors import SandboxError
    from cnpg_unstick.sandbox.simulator import Sandbox

    screen = Screen()
    screen.say(
        "CloudNativePG and PostgreSQL are simulated here, and quicker than the real ones. The Kubernetes API "
        "server and the controller are real. Your own clusters and kubeconfig are not touched.",
        style="bold",
    )
    screen.say("Starting a throwaway API server. The first run downloads it from conda-forge.")
    try:
        with Sandbox(_OLD) as sandbox, closing(Processes()) as processes:
            options = (
                f"--kubeconfig={sandbox.kubeconfig}",
                "--own-namespace=cnpg-system",
                "--listen=127.0.0.1:0",
            )
            processes.start(Path(sys.executable), "-m", "cnpg_unstick", "run", *options)
            return _Story(sandbox, screen, processes.raise_if_any_exited).tell()
    except SandboxError as error:
        raise CommandError(Exit.CANNOT_TELL, f"The demo could not go on: {error}") from error


class _Story:
    def __init__(self, sandbox: "Sandbox", screen: Screen, check_controller: Callable[[], None]) -> None:
        self._sandbox, self._screen, self._check_controller = sandbox, screen, check_controller
        self._target = Target(name=_NAME, namespace=_NAMESPACE, kubeconfig=str(sandbox.kubeconfig))
        self._told: set[str] = set()
        self._began = time.monotonic()

    def tell(self) -> Exit:
        sandbox, screen = self._sandbox, self._screen
        screen.heading(f"1. A Cluster with synchronous replication, under CloudNativePG {_OLD}")
        cluster = sandbox.create_cluster(_NAMESPACE, _NAME)
        self._show_status()

        screen.heading(f"2. The operator is upgraded to {_NEW}. It replaces one standby, and stops")
        sandbox.upgrade_operator(_NEW)
        self._follow_events_until(STALLED, "ConfigurationSplit")
        screen.say(f'Every pod is ready, and all that CloudNativePG says is "{cluster.phase}".')

        screen.heading("3. The diagnosis")
        self._type(f"cnpg-unstick explain {_NAME} -n {_NAMESPACE}")
        explain(self._target, "text", None)

        screen.heading("4. The owner opts in. The controller takes a second reading, and repairs it")
        opt_in = (
            "annotate",
            "clusters.postgresql.cnpg.io",
            _NAME,
            "cnpg-unstick.io/repair=switchover",
            "-n",
            _NAMESPACE,
        )
        self._type(" ".join(("kubectl", *opt_in)))
        sandbox.plane.kubectl(*opt_in)
        self._follow_events_until(REPAIRING, "Succeeded")
        sandbox.wait_until(lambda: cluster.healthy)

        screen.heading("5. The result")
        result, history = self._show_status(), cluster.history
        screen.say(
            f"In the simulation: managers now {', '.join(sorted(set(cluster.managers.values())))}; write pauses "
            f"{len(history.write_pauses)}; most instances down at once {history.most_down}; acknowledged bytes "
            f"lost {history.lost_bytes}."
        )
        return result

    def _type(self, command: str) -> None:
        self._screen.line(text(f"$ {command}", "cyan"))

    def _show_status(self) -> Exit:
        self._type(f"cnpg-unstick status -n {_NAMESPACE}")
        return status(self._target, "text", watch=False)

    def _follow_events_until(self, kind: str, reason: str) -> None:
        api, deadline = self._sandbox.api, time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._check_controller()
            conditions = api.get(CLUSTERS.path(_NAMESPACE, _NAME))["status"]["conditions"]
            events = api.get(EVENTS.path(_NAMESPACE))["items"]
            for event in sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"])):
                if (
                    event["involvedObject"]["kind"] == "Cluster"
                    and event["metadata"]["uid"] not in self._told
                ):
                    self._told.add(event["metadata"]["uid"])
                    gist = f"{event['source']['component']}  {event['reason']}: {event['message'].split('. ')[0]}"
                    self._screen.say(gist, label=f"{time.monotonic() - self._began:4.0f}s  ")
            if any((condition["type"], condition["reason"]) == (kind, reason) for condition in conditions):
                return
            time.sleep(0.2)
        raise CommandError(Exit.CANNOT_TELL, f"{kind} did not turn {reason} within {_PATIENCE_SECONDS} s.")
