"""Where the obvious cure would lose rows or a volume, what `explain` prints and `repair` does loses neither."""

import re
import time
from collections.abc import Iterator

import pytest

from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.judge import Judge
from e2e.harness.kube import CommandError
from e2e.harness.settings import Settings
from e2e.harness.shapes import brisk
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually
from e2e.test_cures import assert_cured, await_verdict, follow

SIZED = Settings.from_environment().sized_class
NO_REUSE = {"inProgress": True, "reusePVC": False}


def fill_the_disk(database: Database, pod: str) -> None:
    """Until the instance finds no room for a WAL file, and the operator has stopped."""
    ballast = "of=/var/lib/postgresql/data/ballast"
    with pytest.raises(CommandError, match="No space left"):
        database.kubectl("exec", pod, "-c", "postgres", "--", "dd", "if=/dev/zero", ballast, "bs=1M")

    # A full standby keeps running. The instance manager looks for room only when it starts.
    database.delete_pod(pod)
    eventually(f"{pod} to run out of space", lambda: database.phase() == "Not enough disk space")


@pytest.mark.skipif(not SIZED, reason="E2E_SIZED_CLASS names no class whose volumes fill and grow")
@pytest.mark.parametrize(
    "run",
    [
        pytest.param(
            run,
            marks=pytest.mark.cluster(
                brisk(f"full-{run}", 2, storage={"size": "400Mi", "storageClass": SIZED})
            ),
        )
        for run in (1, 2, 3)
    ],
)
def test_a_full_standby_and_a_primary_without_a_pod_lose_no_row(
    database: Database,
    terminal: Terminal,
    judge: Judge,
    run: int,
) -> None:
    primary, (standby,) = database.primary(), database.standbys()
    fill_the_disk(database, standby)
    database.edit(storage={"size": "700Mi"})
    row = judge.writer.latest()
    eventually("rows that only the primary holds", lambda: judge.writer.latest() > row + 5)
    database.delete_pod(primary)
    eventually("the primary's pod to go", lambda: primary not in database.pods())

    follow(await_verdict("Stalled", judge, terminal), terminal)

    assert_cured(judge, terminal)
    assert database.primary() == primary


@pytest.fixture
def cordon(database: Database) -> Iterator[list[str]]:
    """Cordons the node of each instance."""
    nodes = sorted({pod.obj["spec"]["nodeName"] for pod in database.pods().values()})
    yield nodes
    database.kubectl("uncordon", *nodes)


def paste_all_that_is_printed(terminal: Terminal) -> list[str]:
    """Also what is left to the owner."""
    lines = re.findall(r"(?:kubectl|cnpg-unstick) .*", terminal.explain()["nextStep"])
    for line in lines:
        terminal.paste(line)
    return lines


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(fault, id=name, marks=pytest.mark.cluster(brisk(f"no-reuse-{name}", instances)))
        for name, fault, instances in (
            ("drain", None, 1),
            ("join", faults.JOIN_BLOCKS_PRIMARY, 1),
            ("standby", faults.reverted(faults.BAD_ENV), 2),
        )
    ],
)
def test_on_a_cordoned_node_with_reuse_off_nothing_costs_a_pvc(
    database: Database,
    terminal: Terminal,
    judge: Judge,
    cordon: list[str],
    fault: faults.Fault | None,
) -> None:
    def pvcs() -> set[str]:
        ready = '{.items[?(@.metadata.annotations.cnpg\\.io/pvcStatus=="ready")].metadata.uid}'
        return set(database.kubectl("get", "pvc", "-o", f"jsonpath={ready}").split())

    before = pvcs()
    if fault:
        fault.cause(database)
    database.edit(nodeMaintenanceWindow=NO_REUSE)
    database.kubectl("cordon", *cordon)
    await_verdict("Stalled", judge, terminal)

    refusal = terminal.run("repair", "--yes", "--allow", "outage")
    assert refusal.returncode == 1
    assert "reusePVC" in " ".join([refusal.stdout, *paste_all_that_is_printed(terminal)])
    paste_all_that_is_printed(terminal)
    time.sleep(30)

    assert before
    assert before <= pvcs()
