"""Trouble under a healthy phase costs little to notice, and a healthy Cluster is no suspect."""

import pytest

from cnpg_unstick.model.snapshot import Subject
from cnpg_unstick.sources.summary import summarize_cluster
from tests.cases import every_recording, node, recordings_of_1_30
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


@pytest.mark.parametrize("recording", every_recording())
def test_the_watches_alone_show_which_recorded_clusters_are_down(recording):
    watched = Watched(recording)
    watched.finish_listing()
    has_had_a_primary = bool(watched.case.status.get("currentPrimary"))
    is_down = watched.case.verdict().impact == "Down"
    assert watched.cache.looks_down(watched.key) == (is_down and has_had_a_primary)


@pytest.mark.parametrize(("durability", "is_down"), [("required", True), ("preferred", False)])
def test_a_primary_that_lacks_the_standbys_for_a_commit_looks_down(durability, is_down):
    def edit(case):
        case.spec["postgresql"]["synchronous"] = {"method": "any", "number": 2, "dataDurability": durability}
        case.make_unready("pg-2")

    watched = Watched("healthy-1.30", edit)
    assert watched.cache.looks_down(watched.key) == is_down


def test_a_cluster_does_not_look_down_just_because_its_pods_are_still_to_be_listed():
    watched = Watched("healthy-1.30")
    watched.cache.see_pod(watched.key, "pg-1", None)
    assert not watched.cache.looks_down(watched.key)
    watched.finish_listing()
    assert watched.cache.looks_down(watched.key)


def test_a_cluster_that_is_not_valid_is_a_suspect_and_upsets_no_poll():
    watched = Watched("healthy-1.30")
    watched.case.spec["instances"] = "many"
    watched.cache.see_cluster(watched.key, summarize_cluster(watched.case.cluster))
    assert (watched.noticed_by(), watched.ask().is_suspect, watched.lists().gaps) == ("watch", True, {})
    assert not watched.cache.looks_down(watched.key)
