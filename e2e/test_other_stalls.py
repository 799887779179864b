"""Stalls that hide behind the same phase and have nothing to do with an upgrade."""

from pathlib import Path

import pytest

from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.image_mirror import image_mirror
from e2e.harness.repair import Repair
from e2e.harness.shapes import NO_UPGRADE, pair
from e2e.harness.terminal import Terminal
from e2e.harness.waiting import eventually


def assert_diagnosed(reason: str, database: Database, terminal: Terminal) -> str:
    """The controller and the command line agree. Returns all that `explain` says of the cause."""
    database.await_condition("Stalled", "True", reason)
    verdict = terminal.explain()
    assert (verdict["state"], verdict["reason"]) == ("Stalled", reason)
    return "\n".join([verdict["message"], *verdict["evidence"]])


@pytest.mark.cluster(pair("quota"))
def test_a_pod_refused_by_a_quota_is_explained_in_the_api_servers_words(
    database: Database, terminal: Terminal
) -> None:
    database.kube.kubectl("create", "quota", "one-pod", "--hard=pods=1", "-n", database.namespace)
    database.delete_pod(*database.standbys())

    assert "exceeded quota: one-pod" in assert_diagnosed("PodCreationRefused", database, terminal)

    database.kube.kubectl("delete", "quota", "one-pod", "-n", database.namespace)
    database.await_condition("Stalled", "False", "Resolved")


@pytest.mark.cluster(pair("bad-image"))
def test_a_pod_with_a_bad_image_is_replaced_only_once_the_spec_is_corrected(
    database: Database, terminal: Terminal, repair: Repair
) -> None:
    (standby,) = database.standbys()
    database.opt_in("replicas")
    database.edit(imageName="localhost/no-such-image:15.99")
    assert_diagnosed("PodNeverReady", database, terminal)
    assert repair.steps() == []

    database.edit(imageName=database.image)
    outcome = repair.finish()

    assert "OutdatedPodBroken" in database.history.stall_reasons
    assert outcome.steps == [("evict", standby)]
    assert outcome.writes.pauses == ()


@pytest.mark.cluster(pair("loop"))
def test_a_webhook_that_rewrites_the_init_image_is_a_rollout_loop(
    database: Database, terminal: Terminal, fleet: Fleet, tmp_path: Path
) -> None:
    other_image = fleet.operator.image("1.29.2")
    with image_mirror(
        database, tmp_path, python_image=fleet.controller.settings.image, rewrite_to=other_image
    ):
        database.delete_pod(*database.standbys())

        assert other_image in assert_diagnosed("RolloutLoop", database, terminal)


@pytest.mark.cluster(pair("no-operator"))
def test_a_stopped_operator_is_named_and_marks_a_cluster_once_a_pod_is_missing(
    database: Database, terminal: Terminal, fleet: Fleet
) -> None:
    fleet.operator.stop()
    eventually("the controller to say so", lambda: "the operator is not running" in fleet.controller.logs())
    eventually(
        "explain to say so", lambda: terminal.explain()["reason"] == "OperatorUnavailable", interval=10
    )
    assert database.history.stall_reasons == set()

    database.delete_pod(*database.standbys())
    eventually("the standby to go", lambda: not database.standbys())
    assert_diagnosed("OperatorUnavailable", database, terminal)

    fleet.operator.install(NO_UPGRADE.new)
    database.await_condition("Stalled", "False", "Resolved")
