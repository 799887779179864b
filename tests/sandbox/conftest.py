from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from uuid import uuid4

import pytest

from cnpg_unstick.model.timings import Timings
from cnpg_unstick.sandbox.control_plane import ApiError
from cnpg_unstick.sandbox.simulator import Sandbox
from tests.manifests.admission import apply, eventually
from tests.manifests.rendering import MANIFESTS, kustomize
from tests.plane import AuditedPlane
from tests.sandbox.quick import QUICK
from tests.sandbox.running import Controller

_COLLECTOR_TIMEOUT = 180  # after a restart of the API server, it backs off for a minute or more
_OWNED = (
    "/api/v1/namespaces/{}/pods",
    "/api/v1/namespaces/{}/persistentvolumeclaims",
    "/api/v1/namespaces/{}/serviceaccounts",
    "/apis/policy/v1/namespaces/{}/poddisruptionbudgets",
)


@pytest.fixture(scope="session")
def cli(cli: Callable) -> Callable:
    return partial(cli, timings=QUICK)


@pytest.fixture(scope="module")
def control_plane() -> Iterator[AuditedPlane]:
    """One for each test file, so that no file sees the policies or objects of another."""
    with AuditedPlane() as plane:
        yield plane


@pytest.fixture
def sandbox(control_plane: AuditedPlane) -> Iterator[Sandbox]:
    """Operator 1.27.0 with no Cluster, so `create_cluster(upgraded_from="1.26.1")` is the stall."""
    with Sandbox("1.27.0", plane=control_plane) as simulator:
        yield simulator
        delete_clusters(simulator)


def delete_clusters(sandbox: Sandbox) -> None:
    """And wait until the garbage collector has taken what they owned."""
    doomed = list(sandbox.world.clusters)
    for namespace, name in doomed:
        with suppress(ApiError):  # already gone
            sandbox.api.delete(f"/apis/postgresql.cnpg.io/v1/namespaces/{namespace}/clusters/{name}")
    for (namespace, name), owned in product(doomed, _OWNED):
        path = f"{owned.format(namespace)}?labelSelector=cnpg.io/cluster={name}&limit=1"
        eventually(lambda path=path: not sandbox.api.get(path)["items"], _COLLECTOR_TIMEOUT)


@pytest.fixture
def namespace(control_plane: AuditedPlane) -> str:
    """A new one for each test, since the control plane keeps what earlier tests left."""
    name = f"test-{uuid4().hex[:8]}"
    control_plane.create_namespace(name)
    return name


@pytest.fixture(scope="module")
def installed(control_plane: AuditedPlane) -> Path:
    """The shipped rights and the policies that confine them. Gives the ServiceAccount's kubeconfig."""
    control_plane.create_namespace("cnpg-system")
    apply(control_plane, kustomize(MANIFESTS))
    return control_plane.kubeconfig_for("cnpg-system", "cnpg-unstick")


@pytest.fixture
def start_controller(
    sandbox: Sandbox, installed: Path, tmp_path: Path
) -> Iterator[Callable[..., Controller]]:
    started: list[Controller] = []

    def start(*options: str, kubeconfig: Path = installed, timings: Timings = QUICK) -> Controller:
        log = tmp_path / f"controller-{len(started)}.log"
        options = (f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0", *options)
        started.append(Controller(log, "run", *options, timings=timings))
        return started[-1]

    yield start
    for controller in started:
        controller.kill()
        print(controller.output)  # shown if the test fails
        assert not controller.logs(level="error")
    with suppress(ApiError):  # spares the next test the wait for it to expire
        sandbox.api.delete("/apis/coordination.k8s.io/v1/namespaces/cnpg-system/leases/cnpg-unstick")
