from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnpg_unstick.model.policy import Policy, parse_policy, spell_scopes
from cnpg_unstick.model.units import parse_time
from cnpg_unstick.model.window import parse_window
from cnpg_unstick.repair.guards.table import WAIVABLE

KEYS = ["repair", "method", "pause", "window", "max-lag", "stall-after", "waive", "retry", "allow-no-effect"]


def policy(cluster, namespace=()):
    prefixed = ({f"cnpg-unstick.io/{k}": v for k, v in dict(given).items()} for given in (cluster, namespace))
    return parse_policy(*prefixed, waivable=WAIVABLE)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("repair", " SwitchOver\n", "switchover"),
        ("Repair", "replicas", "replicas"),
        ("repair", "off", "none"),
        ("repair", "False", "none"),
        ("method", "Restart", "restart"),
        ("pause", "false", None),
        ("pause", "2026-12-25t18:00:00+01:00", datetime(2026, 12, 25, 17, tzinfo=UTC)),
        ("window", "Always", None),
        ("max-lag", "1gi", 2**30),
        ("max-lag", "16m", 16_000_000),
        ("max-lag", "0", 0),
        ("stall-after", "1H30m", timedelta(minutes=90)),
        ("waive", " Commits-Continue , no-logical-slots,", {"commits-continue", "no-logical-slots"}),
    ],
)
def test_case_and_surrounding_spaces_do_not_matter(key, text, value):
    parsed = policy({key: text})
    assert (getattr(parsed, key.lower().replace("-", "_")), parsed.problems) == (value, ())


@pytest.mark.parametrize(
    ("key", "text", "hints"),
    [
        ("repair", "swichover", ["did you mean switchover?", "none, or any of replicas, switchover"]),
        ("repair", "true", ["replicas, switchover, outage, supervised, resize, rebuild, with commas"]),
        ("repair", "replicas,outgae", ["did you mean outage?"]),
        ("repair", "outage,none", ["none goes with no other"]),
        ("repair", "outage supervised", ["with commas"]),
        ("repair", "outage,", ["with commas"]),
        ("repiar", "replicas", ["did you mean repair?"]),
        ("pause", "2026-12-25", ["RFC 3339"]),
        ("pause", "2026-13-25T00:00:00Z", ["RFC 3339"]),
        ("max-lag", "16MB", ["did you mean 16Mi?"]),
        ("max-lag", "-1", ["such as 16Mi"]),
        ("stall-after", "5", ["such as 5m"]),
        ("stall-after", "0s", ["above zero"]),
        ("window", "22:00-04:00 Europe/Berln", ["time zone is unknown"]),
        ("window", "22:00-22:00", ["00:00-24:00"]),
        ("waive", "commit-continue", ["did you mean commits-continue?"]),
        ("waive", "not-primary", ["Allowed: commits-continue"]),
    ],
)
def test_a_bad_annotation_is_named_with_what_is_allowed(key, text, hints):
    [problem] = policy({key: text}).problems
    assert all(part in problem for part in (f"cnpg-unstick.io/{key}", *hints))


def test_a_cluster_overrides_its_namespace_key_by_key():
    parsed = policy({"repair": "none"}, {"repair": "switchover", "method": "restart"})
    assert (parsed.repair, parsed.method) == ("none", "restart")


def test_two_spellings_of_a_key_must_agree():
    assert "contradicts" in policy({"repair": "none", "Repair": "switchover"}).problems[0]


def test_other_annotations_are_not_ours_to_judge():
    assert parse_policy({"example.com/repair": "yes", "repair": "yes"}, {}, waivable=WAIVABLE) == Policy()


@given(
    st.sampled_from(KEYS),
    st.text() | st.from_regex(r"[0-9]{1,30}[a-zA-Z:.+-]{0,3}[0-9T:Z-]{0,25}", fullmatch=True),
)
def test_no_value_raises_or_reaches_a_terminal_as_an_escape(key, text):
    assert all(problem.isprintable() for problem in policy({key: text}).problems)


@pytest.mark.parametrize(
    ("window", "moment", "is_open"),
    [
        ("Sat,Sun 22:00-04:00 Europe/Berlin", "2026-12-26T20:59:00Z", False),
        ("Sat,Sun 22:00-04:00 Europe/Berlin", "2026-12-26T21:00:00Z", True),
        ("Sat,Sun 22:00-04:00 Europe/Berlin", "2026-12-26T01:00:00Z", False),  # Friday's night
        ("Sat,Sun 22:00-04:00 Europe/Berlin", "2026-12-28T02:59:00Z", True),  # Sunday's, on Monday
        ("Sat,Sun 22:00-04:00 Europe/Berlin", "2026-12-28T03:00:00Z", False),
        ("sat 22:00-04:00 europe/berlin", "2026-07-04T20:00:00Z", True),  # summer time
        ("Sat 22:00-04:00 Europe/Berlin", "2026-03-29T02:00:00Z", False),  # the night that is an hour short
        ("Sat 22:00-04:00 Europe/Berlin", "2026-10-25T02:59:00Z", True),  # and the one an hour long
        ("02:00-03:00 Europe/Berlin", "2026-10-25T00:30:00Z", True),  # both times that it is 02:30
        ("02:00-03:00 Europe/Berlin", "2026-10-25T01:30:00Z", True),
        ("Fri-Mon 00:00-24:00", "2026-12-28T23:59:59Z", True),
        ("Fri-Mon 00:00-24:00", "2026-12-29T00:00:00Z", False),
    ],
)
def test_a_window_follows_the_wall_clock_of_its_zone(window, moment, is_open):
    assert parse_window(window).contains(parse_time(moment)) == is_open


def test_the_next_opening_is_found_across_a_change_of_the_clocks():
    opening = parse_window("Sun 22:00-23:00 Europe/Berlin").next_opening(parse_time("2026-03-22T22:30:00Z"))
    assert opening == parse_time("2026-03-29T20:00:00Z")


@pytest.mark.parametrize(
    ("text", "repair", "allow", "spelled"),
    [
        ("off", "none", set(), "none"),
        ("outage", "none", {"outage"}, "outage"),
        ("Supervised , replicas", "replicas", {"supervised"}, "replicas,supervised"),
        ("outage,replicas,switchover,outage", "switchover", {"outage"}, "switchover,outage"),
    ],
)
def test_repair_is_a_list(text, repair, allow, spelled):
    parsed = policy({"repair": text})
    assert (parsed.repair, parsed.allow, spell_scopes(parsed.scopes)) == (repair, allow, spelled)


def test_a_clusters_list_replaces_its_namespaces_whole():
    assert policy({"repair": "replicas"}, {"repair": "switchover,outage"}).scopes == {"replicas"}


@pytest.mark.parametrize(
    ("window", "moment", "closes"),
    [
        ("Sun 03:00-04:00", "2026-12-26T12:00:00Z", "2026-12-27T04:00:00Z"),
        ("Sun 03:00-04:00", "2026-12-27T04:00:00Z", "2027-01-03T04:00:00Z"),
        ("Sat 22:00-04:00 Europe/Berlin", "2026-12-27T01:00:00Z", "2026-12-27T03:00:00Z"),
        ("Sat 22:00-04:00 Europe/Berlin", "2026-10-24T12:00:00Z", "2026-10-25T03:00:00Z"),
        ("00:00-24:00", "2026-12-26T12:00:00Z", "2026-12-27T00:00:00Z"),
    ],
)
def test_a_window_next_closes_by_its_wall_clock(window, moment, closes):
    assert policy({"window": window}).window.next_closing(parse_time(moment)) == parse_time(closes)
