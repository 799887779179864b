"""What each way out of the stall costs, and what makes one go wrong, as measured on real operators."""

import pytest

from cnpg_unstick.sandbox.model import MEASURED, QUICK, ClusterView, Shape, World

HOUR = 3600


class Stall:
    """pg-3 has been replaced, and pg-1 is the primary. Each action returns the seconds it took."""

    def __init__(self, durations=MEASURED, **shape):
        self.world = World("1.27.0", durations)
        self.cluster = self.world.create_cluster(shape=Shape(**shape), upgraded_from="1.26.1")
        self.history = self.cluster.history
        self.view = ClusterView(self.cluster)

    def evict(self, name):
        assert self.view.may_evict(name)
        self.cluster.delete_pod(name)
        return self._until_back(name)

    def switch_over(self, target):
        former = self.cluster.primary.name
        self.cluster.switch_over(target)
        return self.until_promoted(target) + self._until_back(former)

    def until_promoted(self, name):
        return self.world.run_until(lambda: self.cluster.primary.name == name)

    def _until_back(self, name):
        instance = self.cluster.instances[name]
        return self.world.run_until(lambda: instance.up and instance.streaming)

    def pauses(self):
        return [pause.seconds for pause in self.history.write_pauses]

    def reporting(self, flag):
        return [name for name in self.cluster.instances if self.view.pg_status(name).body[flag]]


def test_the_careful_repair_takes_as_long_as_measured():
    stall = Stall()
    took = stall.evict("pg-2") + stall.switch_over("pg-2") + stall.evict("pg-1")
    took += stall.world.run_until(lambda: stall.cluster.phase == "Cluster in healthy state")
    assert took == pytest.approx(47.5, rel=0.1)
    assert stall.pauses() == [pytest.approx(8.4, rel=0.15)]


@pytest.mark.parametrize("durations", [MEASURED, QUICK], ids=["measured", "quick"])
def test_the_careful_repair_does_no_harm(durations):
    stall = Stall(durations)
    stall.evict("pg-2")
    stall.switch_over("pg-2")
    stall.evict("pg-1")
    stall.world.run(HOUR)
    history = stall.history
    assert stall.cluster.healthy
    assert [(each.pod, each.was_primary, each.gate_open, each.others_down) for each in history.removals] == [
        ("pg-2", False, False, ()),
        ("pg-1", False, False, ()),
    ]
    assert (history.most_down, history.lost_bytes, len(history.write_pauses)) == (1, 0, 1)


def test_deleting_the_old_pods_refuses_connections_for_minutes():
    stall = Stall()
    stall.cluster.delete_pod("pg-1")
    stall.cluster.delete_pod("pg-2")
    targets = set()
    for _ in range(340):
        stall.world.run(0.5)
        targets.add(stall.cluster.target)
    assert targets == {"pending", "pg-1"}
    assert stall.cluster.instances["pg-2"].pod is None

    stall.world.run(HOUR)
    assert stall.cluster.healthy
    assert stall.pauses() == [pytest.approx(194, rel=0.05)]
    assert [each.by for each in stall.history.switchovers] == ["failover"]
    assert [(each.was_primary, each.others_down) for each in stall.history.removals] == [
        (True, ()),
        (False, ("pg-1",)),
    ]


def test_replacing_the_only_required_standby_pauses_writes_again():
    stall = Stall(instances=2, synchronous="required")
    stall.switch_over("pg-2")
    stall.evict("pg-1")
    assert len(stall.pauses()) == 2


def test_a_switchover_alone_leaves_the_gate_shut():
    stall = Stall(update_method="restart")
    stall.evict("pg-2")
    stall.switch_over("pg-2")
    stall.world.run(HOUR)
    assert stall.cluster.stalled
    assert stall.cluster.phase == "Switchover in progress"
    assert stall.cluster.managers["pg-1"] == "1.26.1"


def test_a_new_primary_can_be_evicted_until_its_label_follows():
    stall = Stall()
    assert not stall.view.may_evict("pg-1")
    stall.cluster.switch_over("pg-3")
    stall.until_promoted("pg-3")
    assert stall.world.run_until(lambda: not stall.view.may_evict("pg-3")) >= 4


def test_the_budget_lets_one_standby_go_at_a_time():
    stall = Stall()
    stall.cluster.delete_pod("pg-2")
    assert not stall.view.may_evict("pg-3")
    assert Stall(budgets=False).view.may_evict("pg-1")


def test_fencing_a_standby_opens_the_gate_at_once():
    stall = Stall()
    stall.cluster.fence("pg-3")
    stall.world.run(5)
    assert [(each.pod, each.by, each.gate_open) for each in stall.history.removals] == [
        ("pg-2", "operator", True)
    ]


def test_handing_back_under_restart_has_the_operator_delete_the_primary():
    stall = Stall(update_method="restart")
    stall.world.upgrade_operator("1.27.1")
    stall.evict("pg-3")
    stall.world.run(HOUR)
    assert stall.cluster.healthy
    assert [each.pod for each in stall.history.removals_by("operator") if each.was_primary] == ["pg-1"]
    assert stall.pauses() == [pytest.approx(200, rel=0.05)]


def test_promoting_past_a_standby_that_awaits_a_raised_limit_pauses_its_replay():
    stall = Stall()
    stall.cluster.set_parameter("max_connections", "500")
    stall.world.run(10)
    assert stall.reporting("pendingRestart") == ["pg-1", "pg-2", "pg-3"]
    assert stall.cluster.phase == "Applying configuration"
    stall.evict("pg-2")
    stall.switch_over("pg-2")
    assert stall.reporting("replayPaused") == ["pg-3"]


def test_lowering_a_limit_restarts_the_primary_which_opens_the_gate():
    stall = Stall()
    stall.cluster.set_parameter("max_connections", "50")
    stall.world.run(HOUR)
    assert len(stall.history.removals_by("operator")) == 1
    assert stall.cluster.stalled


def test_promoting_a_standby_that_awaits_a_lowered_limit_pauses_the_others():
    stall = Stall()
    stall.world.stop_operator()  # or it would use the moment in which the primary restarts
    stall.cluster.set_parameter("max_connections", "50")
    stall.world.run(30)
    stall.world.start_operator()
    stall.evict("pg-2")
    stall.switch_over("pg-3")
    assert stall.reporting("replayPaused") == ["pg-1", "pg-2"]


@pytest.mark.parametrize("value", ["50", "500"])
def test_replacing_every_standby_that_awaits_a_restart_avoids_the_pause(value):
    stall = Stall()
    stall.cluster.set_parameter("max_connections", value)
    stall.world.run(60)
    for name in ("pg-2", "pg-3"):
        stall.evict(name)
    stall.switch_over("pg-2")
    assert stall.reporting("replayPaused") == []


def test_a_demoted_primary_cannot_rejoin_until_archiving_works():
    stall = Stall()
    stall.cluster.faults.archiving_fails = True
    stall.cluster.switch_over("pg-3")
    stall.world.run(HOUR)
    assert stall.cluster.down == ("pg-1",)
    assert stall.cluster.condition("ContinuousArchiving")["status"] == "False"
    stall.cluster.faults.archiving_fails = False
    stall.world.run(60)
    assert stall.cluster.down == ()


def test_a_logical_slot_stays_behind_on_the_former_primary():
    stall = Stall(logical_slots=("orders",))
    stall.switch_over("pg-3")
    assert stall.history.promotions[0].lost_slots == ("orders",)
    assert stall.cluster.instances["pg-1"].logical_slots == ("orders",)


def test_promoting_a_standby_that_does_not_stream_loses_acknowledged_writes():
    stall = Stall()
    stall.cluster.instances["pg-3"].faults.disconnected = True
    stall.world.run(60)
    stall.switch_over("pg-3")
    assert stall.history.lost_bytes > 0


def test_promoting_a_lagging_standby_lengthens_the_pause():
    stall = Stall()
    stall.cluster.instances["pg-3"].faults.replay_lag = 2**30
    stall.switch_over("pg-3")
    assert stall.pauses()[0] > 30
