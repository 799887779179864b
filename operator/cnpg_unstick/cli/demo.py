"""`demo`: the real controller and a real API server, with CloudNativePG and PostgreSQL simulated."""

import json
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cnpg_unstick.cli.exits import CannotTellError, Exit
from cnpg_unstick.cli.explain import explain
from cnpg_unstick.cli.options import Target
from cnpg_unstick.cli.status import status
from cnpg_unstick.cli.terminal import Screen, text
from cnpg_unstick.kube.resources import CLUSTERS, EVENTS, PVCS, VOLUMES
from cnpg_unstick.model.errors import InputError
from cnpg_unstick.model.policy import PREFIX
from cnpg_unstick.model.text import listed
from cnpg_unstick.sources.summary import REPAIRING, STALLED

if TYPE_CHECKING:
    from cnpg_unstick.sandbox.model import Cluster
    from cnpg_unstick.sandbox.simulator import Sandbox

_OLD, _NEW, _TODAY = "1.26.1", "1.27.0", "1.30.0"
_NAME, _BAD_IMAGE = "pg", "ghcr.io/cloudnative-pg/postgresql:17.99"
_STANDBYS_NODE = "node-3"
_A_WEEK = 7 * 86400
_PATIENCE_SECONDS = 120


def demo() -> Exit:
    if not all(map(find_spec, ("cnpg_unstick.sandbox", "rattler", "cryptography"))):  # the image has none
        raise InputError(
            'The demo needs an extra set of packages. In a clone of the repository, run: pip install ".[demo]"'
        )
    from cnpg_unstick.sandbox.control_plane.processes import Processes
    from cnpg_unstick.sandbox.errors import SandboxError
    from cnpg_unstick.sandbox.simulator import Sandbox

    screen = Screen()
    screen.say(
        "CloudNativePG and PostgreSQL are simulated here, and are faster than the real ones. The Kubernetes API "
        "server and the controller are real. Your own clusters and kubeconfig are not touched.",
        style="bold",
    )
    screen.say("Starting a temporary API server. The first run downloads it from conda-forge.")
    try:
        with Sandbox(_OLD) as sandbox, closing(Processes()) as processes:
            options = (
                f"--kubeconfig={sandbox.kubeconfig}",
                "--own-namespace=cnpg-system",
                "--listen=127.0.0.1:0",
            )
            processes.start(Path(sys.executable), "-m", "cnpg_unstick", "run", *options)
            story = partial(_Story, sandbox, screen, processes.raise_if_any_exited)
            return max(
                story("shop").of_a_split(),
                (billing := story("billing")).of_a_mistyped_tag(),
                billing.of_a_lost_node(),
                story("reports").of_a_missing_backup(),
            )
    except SandboxError as error:
        raise CannotTellError(f"The demo stopped: {error}") from error


class _Story:
    def __init__(
        self, sandbox: "Sandbox", screen: Screen, check_controller: Callable[[], None], namespace: str
    ) -> None:
        self._sandbox, self._screen, self._check_controller = sandbox, screen, check_controller
        self._namespace = namespace
        self._target = Target(name=_NAME, namespace=namespace, kubeconfig=str(sandbox.kubeconfig))
        self._printed: set[str] = set()
        self._began = time.monotonic()

    def of_a_split(self) -> Exit:
        sandbox, screen = self._sandbox, self._screen
        screen.heading(f"1. A Cluster with synchronous replication, under CloudNativePG {_OLD}")
        cluster = sandbox.create_cluster(self._namespace, _NAME)
        self._show_status()

        screen.heading(f"2. The operator is upgraded to {_NEW}. It replaces one standby, and stops")
        sandbox.upgrade_operator(_NEW)
        self._follow_events_until(STALLED, "ConfigurationSplit")
        screen.say(f'Every pod is ready, and CloudNativePG reports only the phase "{cluster.phase}".')
        return self._explain_and_repair(cluster, "switchover", 3)

    def of_a_mistyped_tag(self) -> Exit:
        sandbox, screen = self._sandbox, self._screen
        screen.heading(
            f"6. Under CloudNativePG {_TODAY}, another Cluster gets an image tag that does not exist"
        )
        sandbox.upgrade_operator(_TODAY)
        sandbox.world.break_image(_BAD_IMAGE)
        cluster = sandbox.create_cluster(self._namespace, _NAME, annotations={PREFIX + "stall-after": "5s"})
        good = cluster.spec["imageName"]
        self._set_image(_BAD_IMAGE)
        self._follow_events_until(STALLED, "PodNeverReady")

        screen.heading(
            "7. The owner restores the old tag. The broken pod stays, because the operator replaces only ready pods"
        )
        self._set_image(good)
        self._follow_events_until(STALLED, "OutdatedPodBroken")
        return self._explain_and_repair(cluster, "replicas", 8)

    def of_a_lost_node(self) -> Exit:
        from cnpg_unstick.sandbox.model.related import local_volume

        sandbox, screen = self._sandbox, self._screen
        for pvc in sandbox.api.get(PVCS.path(self._namespace))["items"]:
            node = pvc["metadata"]["annotations"]["volume.kubernetes.io/selected-node"]
            sandbox.api.post(VOLUMES.path(), local_volume(pvc["spec"]["volumeName"], node))
        screen.heading(f"11. The node of a standby, {_STANDBYS_NODE}, stops answering")
        with sandbox.paused() as world:
            world.cut_off_node(_STANDBYS_NODE)
        self._follow_events_until(STALLED, "NodeLost")
        self._explain()

        screen.heading(
            "12. Nothing is repaired, as PostgreSQL may still run there. The owner brings the node back"
        )
        with sandbox.paused() as world:
            world.reconnect_node(_STANDBYS_NODE)
        self._follow_events_until(STALLED, "Resolved")
        return self._show_status()

    def of_a_missing_backup(self) -> Exit:
        from cnpg_unstick.sandbox.model import Shape

        self._screen.heading("13. A third Cluster has archived its WAL for a week. Nobody took a base backup")
        archive = {"backup": {"barmanObjectStore": {"destinationPath": "s3://backups/reports"}}}
        cluster = self._sandbox.create_cluster(self._namespace, _NAME, Shape(spec_patch=archive), age=_A_WEEK)
        self._screen.say(f'CloudNativePG reports only the phase "{cluster.phase}".')
        return self._explain()

    def _explain(self) -> Exit:
        self._type(f"cnpg-unstick explain {_NAME} -n {self._namespace}")
        return explain(self._target, "text", None)

    def _explain_and_repair(self, cluster: "Cluster", opt_in: str, number: int) -> Exit:
        screen = self._screen
        screen.heading(f"{number}. The diagnosis")
        self._explain()

        screen.heading(
            f"{number + 1}. The owner allows the repair. The controller checks the Cluster again, and repairs it"
        )
        self._kubectl("annotate", f"{PREFIX}repair={opt_in}")
        self._follow_events_until(REPAIRING, "Succeeded")
        self._sandbox.wait_until(lambda: cluster.healthy)

        screen.heading(f"{number + 2}. The result")
        result, history = self._show_status(), cluster.history
        screen.say(
            f"In the simulation, the pods now run CloudNativePG {listed(sorted(set(cluster.managers.values())))}. "
            f"Write pauses: {len(history.write_pauses)}. Most instances down at once: {history.most_down}. "
            f"Acknowledged bytes lost: {history.lost_bytes}."
        )
        return result

    def _set_image(self, image: str) -> None:
        self._kubectl("patch", "--type=merge", "-p", json.dumps({"spec": {"imageName": image}}))

    def _kubectl(self, verb: str, *words: str) -> None:
        arguments = (verb, "clusters.postgresql.cnpg.io", _NAME, *words, "-n", self._namespace)
        self._type(shlex.join(("kubectl", *arguments)))
        self._sandbox.plane.kubectl(*arguments)

    def _type(self, command: str) -> None:
        self._screen.line(text(f"$ {command}", "cyan"))

    def _show_status(self) -> Exit:
        self._type(f"cnpg-unstick status -n {self._namespace}")
        return status(self._target, "text", watch=False)

    def _follow_events_until(self, kind: str, reason: str) -> None:
        api, deadline = self._sandbox.api, time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._check_controller()
            conditions = api.get(CLUSTERS.path(self._namespace, _NAME))["status"]["conditions"]
            events = api.get(EVENTS.path(self._namespace))["items"]
            for event in sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"])):
                if (
                    event["involvedObject"]["kind"] == "Cluster"
                    and event["metadata"]["uid"] not in self._printed
                ):
                    self._printed.add(event["metadata"]["uid"])
                    first = next(s for s in event["message"].split(". ") if not s.startswith("Impact: "))
                    gist = f"{event['source']['component']}  {event['reason']}: {first}"
                    self._screen.say(gist, label=f"{time.monotonic() - self._began:4.0f}s  ")
            if any((condition["type"], condition["reason"]) == (kind, reason) for condition in conditions):
                return
            time.sleep(0.2)
        raise CannotTellError(
            f"The demo stopped: the condition {kind} did not get the reason {reason} within {_PATIENCE_SECONDS} s."
        )
