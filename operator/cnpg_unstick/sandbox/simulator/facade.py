"""A control plane with simulated Clusters on it, for code that is not asynchronous."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, aclosing, contextmanager, suppress
from typing import Any, Self, TypeVar

from cnpg_unstick.sandbox.control_plane import ControlPlane
from cnpg_unstick.sandbox.errors import SandboxError
from cnpg_unstick.sandbox.model import QUICK, Cluster, Durations, Shape, World
from cnpg_unstick.sandbox.model.documents import Json
from cnpg_unstick.sandbox.model.related import OPERATOR_NAMESPACE
from cnpg_unstick.sandbox.simulator.client import Client
from cnpg_unstick.sandbox.simulator.simulator import Simulator

T = TypeVar("T")

_POLL_INTERVAL = 0.05
_CALL_TIMEOUT = 300


class Sandbox:
    """The simulator runs in a thread of its own. Use this object from one other thread.

    A Cluster's `history` may be read, and its lasting faults set, at any time. Call its methods, and
    those of the World, inside `paused()`.
    """

    def __init__(
        self, operator: str = "1.26.1", durations: Durations = QUICK, plane: ControlPlane | None = None
    ) -> None:
        """Without a `plane` it starts its own. One that is given may serve one Sandbox after another."""
        self.world = World(operator, durations, time.time())
        self.world.environment.external_admission = True
        self._given_plane = plane
        self._paused = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.plane = self._given_plane or stack.enter_context(ControlPlane())
            self.api, self.kubeconfig = self.plane.api, self.plane.kubeconfig
            self.plane.create_namespace(OPERATOR_NAMESPACE)
            self.plane.egress_socket.unlink(missing_ok=True)
            started: Future[None] = Future()
            thread = stack.enter_context(ThreadPoolExecutor(1, "simulator"))
            self._running = thread.submit(asyncio.run, self._simulate(started))
            self._result_of(started)
            stack.callback(self._stop)
            self._call(self._simulator.publish_related())
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def create_cluster(
        self,
        namespace: str = "shop",
        name: str = "pg",
        shape: Shape | None = None,
        *,
        annotations: Json | None = None,
        upgraded_from: str | None = None,
        age: float = 0,
    ) -> Cluster:
        """As `World.create_cluster`. It is complete in the API when this returns."""
        options: Json = {"annotations": annotations, "upgraded_from": upgraded_from, "age": age}
        return self.create_clusters(namespace, [name], shape, **options)[0]

    def create_clusters(
        self, namespace: str, names: Iterable[str], shape: Shape | None = None, **options: Any
    ) -> list[Cluster]:
        """Many at once, with the options of `create_cluster`."""
        self.plane.create_namespace(namespace)
        with self._model_to_ourselves():
            self.world.advance(time.time())
            clusters = [
                self.world.create_cluster(namespace, name, shape, **{"age": 0, **options}) for name in names
            ]
        self._call(self._simulator.add(clusters))
        return clusters

    def upgrade_operator(self, version: str, *, in_place: bool = False) -> None:
        with self.paused() as world:
            world.upgrade_operator(version, in_place=in_place)

    @contextmanager
    def paused(self) -> Iterator[World]:
        """Hold the model still. What is done to it meanwhile is in the API when the block ends."""
        with self._model_to_ourselves():
            self.world.advance(time.time())
            yield self.world
        self._call(self._simulator.sync(reread=False))

    def sync(self) -> None:
        """Let the model learn of every write so far, and the API of everything that the model has done."""
        self._call(self._simulator.sync(reread=True))

    def wait_until(self, holds: Callable[[], T], timeout: float = 60) -> T:
        """Return the first true answer. The model is held still while it is asked."""
        self.sync()
        answer = self._poll(holds, timeout)
        self._call(self._simulator.sync(reread=False))
        return answer

    def _poll(self, holds: Callable[[], T], timeout: float) -> T:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with self._model_to_ourselves():
                if answer := holds():
                    return answer
            time.sleep(_POLL_INTERVAL)
        raise SandboxError("\n".join([f"still waiting after {timeout:g} s", *self._describe()]))

    def _describe(self) -> Iterator[str]:
        for (namespace, name), player in list(self._simulator.players.items()):
            cluster = player.cluster
            state = f"{cluster.phase}; held at {cluster.held_at}; down {cluster.down}; {cluster.managers}"
            yield f"{namespace}/{name}: {state}" + (f"; {player.last_error!r}" if player.last_error else "")

    @contextmanager
    def _model_to_ourselves(self) -> Iterator[None]:
        self._call(self._simulator.lock.acquire())
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
            self._loop.call_soon_threadsafe(self._simulator.lock.release)

    def _call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        if self._paused or self._running.done():
            coroutine.close()
            self._raise_if_stopped()
            raise SandboxError("the sandbox cannot be called from inside paused() or wait_until()")
        return self._result_of(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    def _result_of(self, future: Future[T]) -> T:
        either: list[Future[Any]] = [future, self._running]
        wait(either, _CALL_TIMEOUT, FIRST_COMPLETED)
        self._raise_if_stopped()
        return future.result(0)

    def _raise_if_stopped(self) -> None:
        if self._running.done():
            raise SandboxError("the simulator has stopped") from self._running.exception()

    async def _simulate(self, started: Future[None]) -> None:
        self._loop, self._main = asyncio.get_running_loop(), asyncio.current_task()
        with suppress(asyncio.CancelledError):
            async with aclosing(Client(self.plane.simulator_api)) as client, asyncio.TaskGroup() as tasks:
                self._simulator = Simulator(self.plane, self.world, tasks, client)
                started.set_result(None)
                await self._simulator.run()

    def _stop(self) -> None:
        if self._main and not self._running.done():
            self._loop.call_soon_threadsafe(self._main.cancel)
        self._running.result()
