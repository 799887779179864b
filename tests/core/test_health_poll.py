"""Trouble under a healthy phase costs little to notice, and a healthy Cluster is no suspect."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from tests.cases import node, recordings_of_1_30
from tests.edits import answer, both, objects, spec, status
from tests.watched import Watched


def primary_on(**fields):
    return lambda case: case.objects.update(
        {Subject.NODES: [node(case.pod("pg-1")["spec"]["nodeName"], **fields)]}
    )


def link(standby, **fields):
    return lambda case: case.link(standby).update(fields)


def archiving(works):
    return lambda case: case.set_condition("ContinuousArchiving", status=works)


def with_its_store(case):
    cluster = case.bundle().cluster
    stores = [{"metadata": {"namespace": cluster.namespace, "name": name}} for name in cluster.object_stores]
    case.objects[Subject.OBJECT_STORES] = stores


def two_primaries(case):
    case.status["instancesReportedState"]["pg-2"]["isPrimary"] = True


REPLICA = both(
    spec(replica={"enabled": True, "source": "origin"}),
    answer("pg-1", isPrimary=False, isWalReceiverActive=True),
)


@pytest.mark.parametrize(
    ("recording", "edit", "shown_by"),
    [
        ("healthy-1.30", both(), None),
        ("healthy-1.30", primary_on(), None),
        ("healthy-1.30", REPLICA, None),
        ("healthy-1.30", spec(storage={"size": "1024Mi"}), None),
        ("healthy-1.30", spec(storage={"size": "2Gi", "resizeInUseVolumes": False}), None),
        (
            "healthy-with-plugin",
            both(archiving("True"), with_its_store, answer("pg-1", readyWalFiles=0)),
            None,
        ),
        ("healthy-phase-no-pods", both(), "watch"),
        ("healthy-1.30", two_primaries, "watch"),
        ("healthy-1.30", status(jobCount=1), "watch"),
        ("healthy-1.30", status(switchReplicaClusterStatus={"inProgress": True}), "watch"),
        ("healthy-1.30", spec(imageName="postgresql:13.1"), "watch"),
        ("healthy-1.30", archiving("False"), "watch"),
        ("resize-refused", both(), "lists"),
        ("healthy-1.30", spec(walStorage={"size": "1Gi"}), "lists"),
        ("drain-blocked", both(), "lists"),
        ("healthy-1.30", primary_on(taints=[{"key": "karpenter.sh/disrupted"}]), "lists"),
        ("healthy-with-plugin", both(archiving("True"), objects(Subject.OBJECT_STORES)), "lists"),
        ("standby-ready-not-streaming", both(), "primary"),
        ("standby-wal-gone", both(), "primary"),
        ("standby-diverged", both(), "primary"),
        ("healthy-1.30", link("pg-2", state="catchup"), "primary"),
        ("healthy-1.30", link("pg-2", replayLsn="0/1000000"), "primary"),
        ("healthy-1.30", answer("pg-1", readyWalFiles=40), "primary"),
        ("healthy-1.30", answer("pg-1", isPrimary=False), "primary"),
        ("healthy-1.30", answer("pg-1", currentLsn="nonsense"), "primary"),
        ("healthy-1.30", both(REPLICA, answer("pg-3", isWalReceiverActive=False)), "primary"),
    ],
)
def test_each_kind_of_silent_trouble_is_noticed(recording, edit, shown_by):
    assert Watched(recording, edit).noticed_by() == shown_by


def test_one_call_of_the_primary_covers_its_standbys():
    watched = Watched("healthy-1.30")
    watched.ask()
    assert watched.asked == ["pg-1"]


@pytest.mark.parametrize(("later", "is_suspect"), [("0/7006000", True), ("0/7006100", False)])
def test_a_standby_that_is_a_little_behind_is_suspect_once_it_has_not_moved(later, is_suspect):
    first = Watched("healthy-1.30", link("pg-2", replayLsn="0/7006000")).ask()
    second = Watched("healthy-1.30", link("pg-2", replayLsn=later)).ask(first)
    assert (first.is_suspect, second.is_suspect) == (False, is_suspect)


def test_a_list_that_is_refused_is_a_gap_and_hides_no_other_suspect():
    watched = Watched("drain-blocked", lambda case: case.forbid(Subject.PVCS))
    listed = watched.lists()
    assert (listed.suspects, listed.gaps) == ({watched.key}, {Subject.PVCS: "forbidden"})


def test_pods_are_missed_only_once_they_have_been_listed():
    watched = Watched("healthy-phase-no-pods")
    assert not watched.cache.needs_reconcile(watched.key)
    watched.noticed.clear()
    watched.finish_listing()
    assert (watched.noticed, watched.cache.needs_reconcile(watched.key)) == ([watched.key], True)


@pytest.mark.parametrize("recording", sorted(path.name for path in recordings_of_1_30().iterdir()))
def test_every_recorded_stall_is_noticed(recording):
    watched = Watched(recording)
    assert watched.case.verdict().state != "Stalled" or watched.noticed_by()
