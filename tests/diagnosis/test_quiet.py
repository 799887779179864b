"""A Cluster whose summary is quiet gets no live read until the next resync, so a detector has to own up to that."""

import pytest

from cnpg_unstick.cnpg import phases
from cnpg_unstick.diagnosis.causes import DETECTORS
from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.summary import Member, summarize_cluster, summarize_pod
from tests.cases import Case, every_recording
from tests.edits import annotate, answer, both, status

LEFT_HEALTHY = status(phase=phases.HEALTHY)  # as the operator leaves it in most stalls

# Of a healthy Cluster, whose phase stays as it is.
EDITS = {
    "fenced": annotate("cnpg.io/fencedInstances", '["*"]'),
    "hibernating": annotate("cnpg.io/hibernation", "on"),
    "not reconciled": annotate("cnpg.io/reconciliationLoop", "disabled"),
    "switching over": status(targetPrimary="pg-2"),
    "resizing": status(resizingPVC=["pg-2"]),
    "unready": lambda case: case.make_unready("pg-2"),
    "operator down": lambda case: case.deployment["status"].update(availableReplicas=0),
    "replay paused": answer("pg-2", replayPaused=True),
    "drifted": answer("pg-2", loadedConfigurationHash="0" * 64),
}
CASES = {
    **{name: (name, both()) for name in every_recording()},
    **{f"{name}, left healthy": (name, LEFT_HEALTHY) for name in every_recording()},
    **{name: ("healthy", edit) for name, edit in EDITS.items()},
}


def firing_while_quiet(recording, edit):
    case = Case(recording)
    edit(case)
    snapshot, summary = case.snapshot(), summarize_cluster(case.cluster)
    bodies = (body for body in case.objects[Subject.PODS] if snapshot.instance(body["metadata"]["name"]))
    pods = {body["metadata"]["name"]: summarize_pod(body) for body in bodies}
    if not Member(summary, pods).is_quiet(snapshot.operator, case.now):
        return []
    return [detector for detector in DETECTORS if any(detector.detect(snapshot))]


@pytest.mark.parametrize("case", CASES)
def test_no_detector_fires_on_a_quiet_cluster_unless_its_row_says_so(case):
    assert [detector.name for detector in firing_while_quiet(*CASES[case]) if not detector.when_quiet] == []


@pytest.mark.parametrize("case", ["replay paused", "drifted"])
def test_what_only_the_pods_can_tell_does_fire_on_a_quiet_cluster(case):
    assert firing_while_quiet(*CASES[case])
