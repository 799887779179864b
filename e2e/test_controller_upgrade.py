"""A repair that the last release began is finished by this one."""

import pytest

from e2e.harness import faults
from e2e.harness.database import Database
from e2e.harness.fleet import Fleet
from e2e.harness.repair import Repair
from e2e.harness.settings import Settings
from e2e.harness.shapes import PREFIX, pair

SETTINGS = Settings.from_environment()


@pytest.mark.skipif(
    not (SETTINGS.released_image and SETTINGS.released_manifests),
    reason="needs E2E_RELEASED_IMAGE and E2E_RELEASED_MANIFESTS",
)
@pytest.mark.cluster(pair("upgraded"))
def test_a_controller_upgraded_in_mid_repair_finishes_it_and_repeats_nothing(
    database: Database, repair: Repair, fleet: Fleet
) -> None:
    def state() -> str:
        return database.repair_record().labels[f"{PREFIX}state"]

    (standby,) = database.standbys()
    fleet.controller.deploy_released()
    faults.reverted(faults.BAD_IMAGE).cause(database)
    database.opt_in("replicas")
    repair.await_step("evict")
    fleet.controller.stop()
    assert state() == "active"

    fleet.controller.deploy()
    outcome = repair.finish()

    assert outcome.steps == [("evict", standby)]
    assert state() == "succeeded"
