"""`explain` finds another way to the evidence when the usual one is closed."""

from pathlib import Path

import pytest

from e2e.harness.database import Database
from e2e.harness.shapes import SETTING_ADDED, synchronous
from e2e.harness.terminal import Terminal

pytestmark = [
    pytest.mark.parametrize("upgrade", [SETTING_ADDED], ids=str),
    pytest.mark.cluster(synchronous("explain")),
]

ADDED_SETTING = "cnpg.synchronous_standby_names_metadata"


def test_with_the_pod_proxy_forbidden_the_split_is_proven_by_port_forward(
    terminal: Terminal, tmp_path: Path
) -> None:
    with_neither = terminal.as_reader(tmp_path, may_also="pods/log").explain("--stall-after", "1s")
    assert (with_neither["reason"], with_neither["confidence"]) == ("ConfigurationSplit", "likely")

    forwarded = terminal.as_reader(tmp_path, may_also="pods/portforward").explain()
    assert (forwarded["reason"], forwarded["confidence"]) == ("ConfigurationSplit", "proven")
    assert [row["setting"] for row in forwarded["diff"]] == [ADDED_SETTING]


def test_where_the_configuration_cannot_be_rebuilt_the_diff_comes_by_exec(
    database: Database, terminal: Terminal, tmp_path: Path
) -> None:
    # An instance manager that cannot read this Secret stops short of writing its configuration,
    # so the new parameter is in the spec and in no pod.
    search = {
        "baseDN": "dc=example",
        "bindDN": "cn=pg",
        "bindPassword": {"name": "absent", "key": "password"},
    }
    ldap = {"server": "localhost", "bindSearchAuth": search}
    database.edit(postgresql={"ldap": ldap, "parameters": {"work_mem": "5MB"}})

    without_exec = terminal.as_reader(tmp_path, may_also="pods/proxy").explain("--stall-after", "1s")
    assert (without_exec["reason"], without_exec["diff"]) == ("ConfigurationSplit", [])

    with_exec = terminal.explain("--stall-after", "1s")
    assert [row["setting"] for row in with_exec["diff"]] == [ADDED_SETTING]
