"""Copies of a recorded Cluster on a real API server, with pods that answer as the recorded ones did."""

import asyncio
import hashlib
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import yaml
from aiohttp import web

from bench.measure import Options, busy_with
from cnpg_unstick.model.units import format_time
from cnpg_unstick.sandbox.control_plane import ApiError
from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.model.related import KUBELET_PORT
from cnpg_unstick.sandbox.simulator.client import Client, object_path
from cnpg_unstick.sandbox.simulator.network import Handler, Network
from tests.plane import AuditedPlane

RECORDINGS = Path(__file__).parents[1] / "tests/data/recordings"
HEALTHY, STALLED = "split-4-repaired", "split-1-stalled"  # both under operator 1.27.0
PER_NAMESPACE = 10
LAST_POD = "pg-3"

_OPERATOR_LEASE = "/apis/coordination.k8s.io/v1/namespaces/cnpg-system/leases/db9c8771.cnpg.io"
_NODE_ADDRESS = "198.19.0.1"  # reached through the egress socket, as the pods are
_OUR_LEASE = "/apis/coordination.k8s.io/v1/namespaces/cnpg-system/leases/cnpg-unstick"

Edit = Callable[[Json, list[Json]], None]  # of a Cluster and its pods


@cache
def recorded(recording: str, file: str) -> str:
    text = (RECORDINGS / recording / file).read_text()
    return json.dumps(yaml.safe_load(text)["items"]) if file.endswith(".yaml") else text


def team_of(number: int) -> str:
    return f"team{number // PER_NAMESPACE}"


def renamed(text: str, number: int, namespace: str | None = None) -> str:
    renamed = re.sub(r"""(?<=["'/])pg(?=["'\\]|-\d)""", f"db{number}", text)
    return renamed.replace('"shop"', f'"{namespace or team_of(number)}"')


def _answer(recording: str, pod: str, number: int) -> Json:
    """Both recorded managers hash every line of their file but the last, and the file holds the names."""
    lines = renamed(recorded(recording, f"{pod}.custom.conf"), number).rpartition("cnpg.config_sha256")[0]
    answer = json.loads(renamed(recorded(recording, f"{pod}.status.json"), number))
    return {**answer, "loadedConfigurationHash": hashlib.sha256(lines.encode()).hexdigest()}


def with_readiness(status: Json, ready: bool) -> Json:
    changed = {"status": str(ready), "lastTransitionTime": format_time(datetime.now(UTC))}
    return {
        **status,
        "conditions": [c | changed if c["type"] == "Ready" else c for c in status["conditions"]],
    }


async def _a_few_at_a_time(work: Iterable[Awaitable[object]]) -> None:
    async def take_turns() -> None:
        for each in queue:
            await each

    queue = iter(work)
    await asyncio.gather(*(take_turns() for _ in range(12)))


class Fleet(Network):
    def __init__(self, plane: AuditedPlane, client: Client, options: Options) -> None:
        super().__init__(list, plane.certificate, plane.key)
        self.plane, self.client, self.size = plane, client, 0
        self.options, self.kubeconfig = options, plane.kubeconfig
        self.namespace: str | None = None  # for the next Clusters, in place of one for every ten
        self.pods_hang = False
        self.served_in_front = 0  # requests that the audit log misses
        self.in_full = False  # with the claims and the ServiceAccount that a new pod needs
        self._answers: dict[str, Json] = {}
        self._created: list[str] = []
        self._unready: list[Json] = []
        self._waiting_for_a_call: list[asyncio.Future[Json]] = []

    def listener_at(self, address: str) -> Handler | None:
        async def respond(answer: Json, _: web.BaseRequest) -> web.StreamResponse:
            if self.pods_hang:
                await asyncio.Event().wait()
            while self._waiting_for_a_call:
                self._waiting_for_a_call.pop().set_result(answer)
            return web.json_response(answer)

        async def quiet_log(request: web.BaseRequest) -> web.StreamResponse:
            pod, now = request.path.split("/")[-2], format_time(datetime.now(UTC))
            return web.json_response({"level": "info", "ts": now, "msg": "Working", "logging_pod": pod})

        if address == f"{_NODE_ADDRESS}:{KUBELET_PORT}":
            return quiet_log
        return partial(respond, self._answers[address]) if address in self._answers else None

    async def next_asked(self) -> Json:
        """The answer of the next primary that is asked."""
        while True:
            self._waiting_for_a_call.append(call := asyncio.get_running_loop().create_future())
            if (answer := await call)["isPrimary"]:
                return answer

    def cut_off_a_standby(self, primary: Json) -> str:
        """Its pod stays ready, so no watch shows it. Gives the name of the Cluster."""
        name = primary["replicationInfo"].pop()["applicationName"]
        [standby] = [answer for answer in self._answers.values() if answer["pod"]["metadata"]["name"] == name]
        standby["isWalReceiverActive"] = False
        return name.rpartition("-")[0]

    async def add(
        self,
        count: int,
        recording: str,
        *,
        last_pod_ready: bool = True,
        stall_after: str = "1h",  # set-up takes minutes
        edit: Edit = lambda cluster, pods: None,
    ) -> None:
        busy_with(f"creating {count} Clusters")
        numbers, self.size = range(self.size, self.size + count), self.size + count
        for namespace in {self.namespace or team_of(number) for number in numbers}:
            self.plane.create_namespace(namespace)
        await _a_few_at_a_time(
            self._add(number, recording, last_pod_ready, stall_after, edit) for number in numbers
        )

    async def _add(
        self, number: int, recording: str, last_pod_ready: bool, stall_after: str, edit: Edit
    ) -> None:
        cluster, *others = json.loads(renamed(recorded(recording, "objects.yaml"), number, self.namespace))
        cluster["metadata"]["annotations"]["cnpg-unstick.io/stall-after"] = stall_after
        cluster["status"].pop("certificates", None)  # by the real clock they expire
        pods = [each for each in others if each["kind"] == "Pod"]
        edit(cluster, pods)
        owner = await self._create(cluster)
        for serial, pod in enumerate(pods, 1):
            address = f"198.18.{number // 60}.{number % 60 * 4 + serial}"
            pod["metadata"]["ownerReferences"][0]["uid"] = owner["metadata"]["uid"]
            pod["spec"] |= {"serviceAccount": "default", "serviceAccountName": "default"}
            pod["status"] |= {"podIP": address, "podIPs": [{"ip": address}]}
            if f"pg-{serial}" == LAST_POD and not last_pod_ready:
                pod["status"] = with_readiness(pod["status"], False)
                self._unready.append(pod)
            self._answers[f"{address}:8000"] = _answer(recording, f"pg-{serial}", number)
            await self._create(pod)
        if not self.in_full:
            return
        names = {key: cluster["metadata"][key] for key in ("name", "namespace")}
        await self._create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": names})
        for claim in (each for each in others if each["kind"] == "PersistentVolumeClaim"):
            claim["metadata"]["ownerReferences"][0]["uid"] = owner["metadata"]["uid"]
            await self._create(claim)

    async def add_node(self) -> None:
        """The one that the recorded pods run on. Their logs have one line."""
        status = {
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": _NODE_ADDRESS}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
        }
        await self._create(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "lab"}, "status": status}
        )

    async def _create(self, document: Json) -> Json:
        if self.options.plane:
            self._created.append(object_path(document))
        created = await self.client.create(document)
        if "status" not in document:
            return created
        return await self.client.patch(f"{object_path(document)}/status", {"status": document["status"]})

    async def remove(self, count: int) -> None:
        """The last ones that were added."""
        self.size -= count
        for number in range(self.size, self.size + count):
            for document in json.loads(renamed(recorded(HEALTHY, "objects.yaml"), number))[::-1]:
                if document["kind"] in ("Pod", "Cluster"):
                    await self.client.delete(object_path(document), gracePeriodSeconds=0)

    async def clear(self) -> None:
        """Of a control plane that the next fleet will use."""
        for path in (*reversed(self._created), _OUR_LEASE):
            with suppress(ApiError):  # it is gone already
                await self.client.patch(path, {"metadata": {"finalizers": None}})
                await self.client.delete(path, gracePeriodSeconds=0)

    async def turn_ready(self, count: int) -> None:
        pods, self._unready = self._unready[:count], self._unready[count:]
        patches = (
            (f"{object_path(pod)}/status", {"status": with_readiness(pod["status"], True)}) for pod in pods
        )
        await _a_few_at_a_time(self.client.patch(*patch) for patch in patches)

    async def add_unrelated_pods(self, count: int) -> None:
        def pod(number: int) -> Json:
            metadata = {"name": f"web{number}", "namespace": "web"}
            return {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": metadata,
                "spec": {"containers": [container]},
            }

        busy_with(f"creating {count} pods")
        self.plane.create_namespace("web")
        container = {"name": "web", "image": "web"}
        await _a_few_at_a_time(self._create(pod(number)) for number in range(count))

    async def play_operator(self) -> None:
        deployment, lease = json.loads(recorded(HEALTHY, "operator.yaml"))
        await self._create(deployment)
        await self._create(lease)
        while True:
            await self.client.patch(
                _OPERATOR_LEASE, {"spec": {"renewTime": format_time(datetime.now(UTC), precise=True)}}
            )
            await asyncio.sleep(2)


@asynccontextmanager
async def empty_fleet(options: Options) -> AsyncIterator[Fleet]:
    with nullcontext(options.plane) if options.plane else AuditedPlane() as plane:
        plane.egress_socket.unlink(missing_ok=True)
        plane.create_namespace("cnpg-system")
        async with aclosing(Client(plane.simulator_api)) as client, asyncio.TaskGroup() as group:
            fleet = Fleet(plane, client, options)
            background = [
                group.create_task(fleet.serve(plane.egress_socket)),
                group.create_task(fleet.play_operator()),
            ]
            try:
                yield fleet
            finally:
                for task in background:
                    task.cancel()
                await fleet.clear()
