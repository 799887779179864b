"""The alert rules, run by promtool over made-up series with one sample a minute."""

from collections.abc import Callable

import pytest
import yaml

from tests.manifests.promtool import find_promtool
from tests.manifests.rendering import MANIFESTS, ROOT, run

ALERTS = MANIFESTS / "monitoring/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
PG = 'namespace="shop",cluster="pg"'

Series = dict[str, str]
Check = Callable[..., None]


def during(start: int, end: int, value: int = 1) -> str:
    """Present from one minute up to another, and then gone, as Prometheus marks it."""
    return " ".join(["_"] * start + [f"{value}+0x{end - start - 1}", "stale"])


def state(name: str, reason: str = "", pod: str = "a") -> str:
    return f'cnpg_unstick_cluster_state{{{PG},state="{name}",reason="{reason}",pod="{pod}"}}'


def repair(reason: str, pod: str = "a") -> str:
    return f'cnpg_unstick_repair_state{{{PG},reason="{reason}",pod="{pod}"}}'


def impact(name: str, pod: str = "a") -> str:
    return f'cnpg_unstick_cluster_impact{{{PG},impact="{name}",pod="{pod}"}}'


def risk(reason: str = "NoBackup", pod: str = "a", kind: str = "risk") -> str:
    return f'cnpg_unstick_finding{{{PG},kind="{kind}",reason="{reason}",pod="{pod}"}}'


def leader(pod: str) -> str:
    return f'cnpg_unstick_leader{{pod="{pod}"}}'


def watch_age(pod: str) -> str:
    return f'cnpg_unstick_watch_age_seconds{{resource="pods",pod="{pod}"}}'


@pytest.fixture
def promtool(tmp_path) -> Callable[[Series, dict], None]:
    program = find_promtool() or pytest.skip("promtool is not on PATH, and apt-get cannot download it")

    def test(series: Series, expectations: dict) -> None:
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        case = {"interval": "1m", "input_series": inputs} | expectations
        (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [case]}))
        run(program, "test", "rules", tmp_path / "test.yaml")

    return test


@pytest.fixture
def check(promtool) -> Check:
    """Asserts that exactly one such alert fires at some minutes, and none at others."""

    def test(alert: str, series: Series, *, firing: tuple = (), quiet: tuple = ()) -> None:
        count = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)'
        counts = dict.fromkeys(firing, 1) | dict.fromkeys(quiet, 0)
        queries = [
            {"expr": count, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": value}]}
            for minute, value in counts.items()
        ]
        promtool(series, {"promql_expr_test": queries})

    return test


def test_a_stall_fires_after_a_quarter_of_an_hour_and_ends_with_the_stall(check):
    series = {state("Stalled"): during(0, 20), state("Progressing"): during(20, 30)}
    check("CNPGRolloutStalled", series, firing=(15, 19), quiet=(14, 20))


@pytest.mark.parametrize("relief", [impact("Degraded"), state("Progressing"), state("Healthy")])
def test_an_outage_that_has_stalled_pages_within_a_minute_and_until_there_is_relief(check, relief):
    series = {state("Stalled"): during(0, 4), impact("Down"): during(0, 4), relief: during(4, 9)}
    check("CNPGStalledAndDown", series, firing=(1, 3), quiet=(0, 4))


@pytest.mark.parametrize(("its_state", "its_impact"), [("Progressing", "Down"), ("Stalled", "Degraded")])
def test_neither_a_failover_nor_a_stall_that_takes_writes_pages(check, its_state, its_impact):
    series = {state(its_state): during(0, 9), impact(its_impact): during(0, 9)}
    check("CNPGStalledAndDown", series, quiet=tuple(range(9)))


def test_a_cluster_that_has_never_been_up_warns_and_does_not_page_even_in_a_hand_over(check):
    series = {
        name: span
        for pod, span in {"a": during(0, 4), "b": during(7, 20)}.items()
        for name in (
            state("Stalled", pod=pod),
            impact("Down", pod),
            f'cnpg_unstick_cluster_never_up{{{PG},pod="{pod}"}}',
        )
    }
    check("CNPGStalledAndDown", series, quiet=tuple(range(26)))
    check("CNPGRolloutStalled", series, firing=(15,))


def test_each_risk_has_an_alert_of_its_own_that_does_not_page_and_ends_with_it(promtool):
    def alert(reason: str) -> dict:
        return {
            "exp_labels": {"severity": "warning", "namespace": "shop", "cluster": "pg", "reason": reason},
            "exp_annotations": {
                "summary": f"Cluster shop/pg is at risk: {reason}",
                "description": "Run cnpg-unstick explain -n shop pg",
                "runbook_url": "docs/monitoring.md#cnpgatrisk",
            },
        }

    series = {risk("One"): during(0, 20), risk("Two"): during(0, 30), state("Stalled"): during(0, 30)}
    series[risk("DiskFull", kind="stall")] = during(0, 30)
    expectations = [
        {"alertname": "CNPGAtRisk", "eval_time": f"{minute}m", "exp_alerts": list(map(alert, reasons))}
        for minute, reasons in {14: [], 19: ["One", "Two"], 20: ["Two"], 35: []}.items()
    ]
    promtool(series, {"alert_rule_test": expectations})


def test_a_hand_over_does_not_end_the_page_for_an_outage(check):
    spans = {"a": during(0, 4), "b": during(7, 12)}
    series = {
        s: span for pod, span in spans.items() for s in (state("Stalled", pod=pod), impact("Down", pod))
    }
    check("CNPGStalledAndDown", series, firing=tuple(range(1, 12)))


def test_one_lost_node_is_one_alert_for_all_its_clusters(check):
    series = {state("Stalled", "NodeLost"): during(0, 20), state("Healthy"): during(20, 30)}
    for cluster in (PG, 'namespace="crm",cluster="pg"'):
        series[f'cnpg_unstick_node_lost{{{cluster},node="node-a"}}'] = during(0, 20)
    check("CNPGNodeLost", series, firing=(5, 19), quiet=(4, 25))
    check("CNPGRolloutStalled", series, quiet=(15, 19))


def test_an_operator_that_is_down_fires_once_though_both_replicas_see_it(check):
    series = {f'cnpg_unstick_operator_up{{namespace="cnpg",pod="{pod}"}}': "1 0+0x8 1" for pod in "ab"}
    check("CNPGOperatorUnavailable", series, firing=(6, 9), quiet=(5, 10))


def test_a_stall_that_is_repaired_in_time_never_fires(check):
    series = {state("Stalled"): during(0, 13), state("Healthy"): during(13, 30)}
    check("CNPGRolloutStalled", series, quiet=tuple(range(20)))


def test_a_deleted_cluster_stops_firing(check):
    check("CNPGRolloutStalled", {state("Stalled"): during(0, 20)}, firing=(19,), quiet=(25,))


def test_a_change_of_reason_does_not_restart_the_clock(check):
    series = {
        state("Stalled", "ConfigurationSplit"): during(0, 8),
        state("Stalled", "DiskFull"): during(8, 20),
    }
    check("CNPGRolloutStalled", series, firing=(15,))


@pytest.mark.parametrize("taken_over", [pytest.param(-2, id="overlap"), pytest.param(3, id="gap")])
@pytest.mark.parametrize(
    ("alert", "series", "due"),
    [
        ("CNPGRolloutStalled", lambda pod: state("Stalled", pod=pod), 15),
        ("CNPGRepairFailed", lambda pod: repair("Failed", pod), 5),
        ("CNPGRolloutWaiting", lambda pod: state("Waiting", "SupervisedSwitchover", pod), 24 * 60),
        ("CNPGAtRisk", lambda pod: risk(pod=pod), 15),
        ("CNPGRolloutUnknown", lambda pod: state("Unknown", pod=pod), 30),
    ],
)
def test_a_hand_over_neither_doubles_nor_resets_an_alert(check, alert, series, due, taken_over):
    hand_over = due + 5
    both = {series("a"): during(0, hand_over), series("b"): during(hand_over + taken_over, due + 20)}
    check(alert, both, firing=tuple(range(due, due + 15)), quiet=(due - 1,))


@pytest.mark.parametrize(
    ("alert", "trouble", "due", "recovery"),
    [
        ("CNPGRepairFailed", repair("Failed"), 5, repair("ReplacingInstance")),
        ("CNPGRepairFailed", repair("Failed"), 5, state("Healthy")),
        ("CNPGRolloutWaiting", state("Waiting", "Fenced"), 24 * 60, state("Progressing")),
        ("CNPGRolloutWaiting", state("Waiting", "Fenced"), 24 * 60, state("Waiting", "Hibernated")),
        ("CNPGRolloutUnknown", state("Unknown"), 30, state("Stalled")),
    ],
)
def test_good_news_ends_an_alert_at_once(check, alert, trouble, due, recovery):
    series = {trouble: during(0, due + 1), recovery: during(due + 1, due + 5)}
    check(alert, series, firing=(due,), quiet=(due + 1,))


FIRING = [
    ("CNPGStalledAndDown", [state("Stalled"), impact("Down")], 1),
    ("CNPGRolloutStalled", [state("Stalled")], 15),
    ("CNPGRepairFailed", [repair("Failed")], 5),
    ("CNPGAtRisk", [risk()], 15),
    ("CNPGSwitchoverOverdue", [f"cnpg_unstick_switchover_due_timestamp_seconds{{{PG}}}"], 6),
    ("CNPGRolloutWaiting", [state("Waiting", "Fenced")], 24 * 60),
]


@pytest.mark.parametrize(
    ("blind", "value"), [(state("Unknown"), 1), (leader("a"), 0)], ids=["unknown", "no leader"]
)
@pytest.mark.parametrize(("alert", "trouble", "due"), FIRING, ids=[each[0] for each in FIRING])
def test_an_alert_fires_on_while_nothing_can_be_read_and_ends_with_good_news(
    check, alert, trouble, due, blind, value
):
    lost, back = due + 2, due + 50
    series = dict.fromkeys(trouble, during(0, lost))
    series |= {blind: during(lost, back, value), state("Healthy"): during(back, back + 5)}
    check(alert, series, firing=(due, lost + 6, back - 1), quiet=(back, back + 20))


def test_a_short_stall_does_not_ripen_into_an_alert_while_nothing_can_be_read(check):
    series = {state("Stalled"): during(0, 5), state("Unknown"): during(5, 40)}
    check("CNPGRolloutStalled", series, quiet=(15, 39))


def test_an_operator_that_was_down_stays_so_until_it_is_seen_again(check):
    series = {'cnpg_unstick_operator_up{namespace="cnpg"}': f"0+0x7 stale {'_ ' * 20}1"}
    check("CNPGOperatorUnavailable", series, firing=(7, 28), quiet=(29,))


def test_a_hibernated_cluster_may_wait_for_ever(check):
    check("CNPGRolloutWaiting", {state("Waiting", "Hibernated"): during(0, 1500)}, quiet=(1499,))


def due_at(minute: int, until: int) -> Series:
    return {f"cnpg_unstick_switchover_due_timestamp_seconds{{{PG}}}": during(0, until, value=60 * minute)}


def test_a_switchover_that_is_held_past_its_window_fires_until_it_is_made(check):
    series = due_at(10, until=30) | {state("Progressing"): during(30, 35)}
    check("CNPGSwitchoverOverdue", series, firing=(16, 29), quiet=(9, 15, 30))


def test_a_switchover_may_wait_for_its_window_for_days(check):
    series = due_at(3000, until=1500) | {state("Waiting", "SupervisedSwitchover"): during(0, 1500)}
    for alert in ("CNPGRolloutWaiting", "CNPGSwitchoverOverdue"):
        check(alert, series, quiet=(1499,))


def test_a_blocked_repair_has_not_failed(check):
    check("CNPGRepairFailed", {repair("Blocked"): during(0, 20)}, quiet=(19,))


@pytest.mark.parametrize(
    "standby", [during(0, 10, value=0), during(0, 30, value=0)], ids=["gone", "not leading"]
)
def test_a_controller_with_no_leader_is_down(check, standby):
    check("CNPGUnstickDown", {leader("a"): during(0, 10), leader("b"): standby}, firing=(15,), quiet=(9, 14))


def test_a_hand_over_is_not_an_outage(check):
    check(
        "CNPGUnstickDown", {leader("a"): during(0, 10), leader("b"): "0+0x11 1+0x20"}, quiet=tuple(range(30))
    )


def test_silent_watches_fire_once_for_both_replicas_and_through_restarts(check):
    restarting = " ".join(["0+60x4"] * 6)
    check("CNPGUnstickBlind", {watch_age("a"): restarting, watch_age("b"): restarting}, firing=(13, 15, 20))


def test_one_slow_watch_is_not_blindness(check):
    check("CNPGUnstickBlind", {watch_age("a"): "0+60x4 140+0x25"}, quiet=tuple(range(30)))


def test_a_stall_names_its_cluster_its_reason_and_the_next_command(promtool):
    alert = {
        "exp_labels": {"severity": "warning", "namespace": "shop", "cluster": "pg"},
        "exp_annotations": {
            "summary": "Cluster shop/pg has stalled: ConfigurationSplit",
            "description": "Run cnpg-unstick explain -n shop pg",
            "runbook_url": "docs/monitoring.md#cnpgrolloutstalled",
        },
    }
    expectation = {"alertname": "CNPGRolloutStalled", "eval_time": "15m", "exp_alerts": [alert]}
    promtool({state("Stalled", "ConfigurationSplit"): during(0, 20)}, {"alert_rule_test": [expectation]})


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_each_alert_links_to_its_own_section_of_the_docs(rule):
    page, anchor = rule["annotations"]["runbook_url"].split("#")
    assert anchor == rule["alert"].lower()
    assert f"### {rule['alert']}\n\n{rule['labels']['severity'].title()}" in (ROOT / page).read_text()
