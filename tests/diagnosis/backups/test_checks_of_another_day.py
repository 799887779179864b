"""Only the first four checks decide the state."""

import pytest

from cnpg_unstick.diagnosis import diagnose
from cnpg_unstick.diagnosis.checks import checks_of
from cnpg_unstick.diagnosis.detectors import unexplained
from cnpg_unstick.model.check import CheckName, failed, unknown
from tests.cases import gist, recorded


@pytest.mark.parametrize("name", [CheckName.RESTORABLE, CheckName.STORAGE, CheckName.CERTIFICATES])
@pytest.mark.parametrize("result", [failed("It fails."), unknown("It was not seen.")])
def test_a_check_about_another_day_leaves_a_working_cluster_healthy(monkeypatch, name, result):
    for module in diagnose, unexplained:
        monkeypatch.setattr(module, "checks_of", lambda snapshot: checks_of(snapshot) | {name: result})
    assert gist(recorded("healthy-1.30").verdict()) == "Healthy None None"
