"""An instance's log can hold SQL and rows. Only known words get out of it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnpg_unstick.sources.instance_logs import instance_lines
from tests.cases import Case, log_line, manager_line, words_of

AT = "2026-12-26T16:00:00Z"
SIGHUP = "received SIGHUP, reloading configuration files"
REJECTED = 'invalid value for parameter "work_mem": "lots"'


def kept(*lines):
    return [(x["sign"], x["text"]) for x in instance_lines("\n".join(lines)).get("pg-1", []) if x["text"]]


@pytest.mark.parametrize(
    "line",
    [
        log_line("pg-1", AT, "duplicate key value", severity="ERROR", detail="Key (card)=(4111) exists"),
        log_line("pg-1", AT, "statement: SELECT 'started streaming WAL from primary'"),
        log_line("pg-1", AT, REJECTED, user_name="app"),
        log_line("pg-1", AT, REJECTED, backend_type="parallel worker"),
        log_line("pg-1", AT, REJECTED, backend_type="logical replication worker"),
        manager_line(
            "pg-1", AT, "pg_restore: error: COPY failed: no target backup found", logger="pg_restore"
        ),
        manager_line(
            "pg-1", AT, "record", logger="pgaudit", record={"error_severity": "LOG", "message": SIGHUP}
        ),
        '{"ts": 5, "logging_pod": ["pg-1"]}',
        "[" * 100_000 + "{",
    ],
)
def test_nothing_is_kept_of_a_line_that_is_not_the_servers_own_and_known(line):
    assert kept(line) == []


@pytest.mark.parametrize(
    ("message", "quoted"),
    [
        (REJECTED, REJECTED),
        (
            'invalid value for parameter "primary_conninfo": "hunter2"',
            'invalid value for parameter "primary_conninfo": (hidden)',
        ),
        (
            'invalid value for parameter "app.salt": "hunter2"',
            'invalid value for parameter "app.salt": (hidden)',
        ),
        ('invalid authentication method "hunter2"', "invalid authentication method"),
        (
            "authentication option not in name=value format: hunter2",
            "authentication option not in name=value format",
        ),
    ],
)
def test_a_value_that_may_be_secret_is_left_out(message, quoted):
    assert [text for _, text in kept(log_line("pg-1", AT, message))] == [quoted]


def test_the_owners_sql_in_an_error_of_initdb_is_left_out():
    error = "could not execute post-init queries: INSERT INTO users VALUES ('pg_rewind: error: hunter2')"
    line = manager_line("pg-1", AT, "Error while bootstrapping data directory", error=error)
    assert kept(line) == [("job-fails", "Error while bootstrapping data directory")]


@given(st.sampled_from(["detail", "hint", "query", "context", "internal_query"]), st.text(min_size=1))
def test_no_other_field_of_a_record_gets_out(field, text):
    assert instance_lines(log_line("pg-1", AT, REJECTED, **{field: text})) == instance_lines(
        log_line("pg-1", AT, REJECTED)
    )


def test_however_long_the_log_little_is_kept():
    lines = [log_line("pg-1", AT, f"recovery restart point at 0/{n:X}") for n in range(2000)]
    assert len(json.dumps(instance_lines("\n".join(lines)))) < 1000


@pytest.mark.parametrize(
    ("messages", "state"),
    [
        ([SIGHUP, REJECTED], "Stalled"),
        ([SIGHUP, "pg_hba.conf was not reloaded"], "Stalled"),
        ([SIGHUP, REJECTED, SIGHUP], "Healthy"),
        ([SIGHUP, REJECTED, SIGHUP, REJECTED], "Stalled"),
        (
            [
                SIGHUP,
                'parameter "shared_buffers" cannot be changed without restarting the server',
                'configuration file "custom.conf" contains errors; unaffected changes were applied',
            ],
            "Healthy",
        ),
    ],
)
def test_only_the_last_reload_counts_and_a_pending_restart_is_no_rejection(messages, state):
    case = Case("healthy-1.30")
    primary = case.status["currentPrimary"]
    lines = (log_line(primary, case.ago(len(messages) - n), message) for n, message in enumerate(messages))
    assert case.logs(*lines).verdict().state == state


def test_a_rejection_that_has_left_the_tail_stands_until_the_next_reload():
    case = Case("parameter-rejected").reported("ConfigurationRejected", ago=20)
    assert (
        case.logs(log_line("pg-2", case.ago(5), "checkpoint starting")).verdict().reason
        == "ConfigurationRejected"
    )
    assert case.without_logs().verdict().reason == "ConfigurationRejected"
    assert case.logs(log_line("pg-2", case.ago(5), SIGHUP)).verdict().state == "Healthy"


def test_clean_exits_in_a_loop_are_explained_by_the_fatal_line():
    case = Case("healthy-1.30")
    ended = {"terminated": {"reason": "Completed", "exitCode": 0}}
    case.make_unready(
        "pg-3", state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState=ended, restartCount=6
    )
    fatal = "recovery aborted because of insufficient parameter settings"
    words = words_of(case.logs(log_line("pg-3", case.ago(9), fatal, severity="FATAL")).verdict())
    assert fatal in words
    assert "exit code 0" not in words


def test_a_tail_that_begins_after_the_last_edit_does_not_rule_a_rejection_out():
    case = Case("parameter-rejected").edited_spec(ago=40)
    assert case.logs(log_line("pg-2", case.ago(5), "checkpoint starting")).verdict().state == "Unknown"
    case.spec["postgresql"]["parameters"]["work_mem"] = "8MB"
    verdict = case.verdict()
    assert (verdict.state, verdict.confidence) == ("Healthy", "likely")
