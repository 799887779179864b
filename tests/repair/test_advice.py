"""No command that changes anything reaches the reader without having met the guards."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnpg_unstick
from cnpg_unstick.cli.output import verdict_as_json
from cnpg_unstick.model.advice import Command, Reads, Vetted, advise
from cnpg_unstick.model.commands import RESUMES_OPERATOR, change
from cnpg_unstick.model.shell import PLAIN_SHELL
from cnpg_unstick.model.step import Action
from cnpg_unstick.model.verdict import GuardName
from cnpg_unstick.repair.guards import table
from cnpg_unstick.repair.guards.context import Refuse
from cnpg_unstick.repair.steps.table import KINDS
from tests.cases import all_recordings, recorded
from tests.edits import annotate, both, spec, status

SOURCE = Path(cnpg_unstick.__file__).parent
MISTAKES = """
from cnpg_unstick.model.advice import Command, advise
from cnpg_unstick.model.commands import logs
from cnpg_unstick.model.shell import PLAIN_SHELL

Command(("kubectl", "delete", "pod", "pg-1"))
"Switch: " + logs("pg-1")
PLAIN_SHELL.lines(advise("Why.", logs("pg-1")))
"""
CHANGES = re.compile(r"kubectl (?:cnpg )?(?!get|describe|logs|wait|status|cnpg)[a-z]+ [^&\n\"]*")
# These only keep something from happening, or ask us to act, and so no guard stands before them.
UNGUARDED = ("reusePVC", "nodeMaintenanceWindow", "cnpg-unstick.io/", "patch pv ", "exec ")


def test_mypy_refuses_a_command_without_an_effect_and_advice_that_is_not_vetted(tmp_path):
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    checked = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--follow-imports=silent",
            "--cache-dir",
            tmp_path,
            tmp_path / "mistakes.py",
        ],
        capture_output=True,
        text=True,
        cwd=SOURCE.parent,
    )
    errors = re.findall(r":(\d+): error: .*\[(.*)\]", checked.stdout)
    assert errors == [("6", "call-arg"), ("7", "operator"), ("8", "arg-type")], checked.stdout


def test_a_command_that_changes_something_cannot_pass_for_a_read():
    with pytest.raises(ValueError, match="delete does more than read"):
        Command(("kubectl", "delete", "pod", "pg-1"), Reads())
    with pytest.raises(ValueError, match="has to be vetted"):
        Vetted.of_reads("shop", advise("Why.", change(RESUMES_OPERATOR, "cnpg", "reload", "pg")))


def test_only_the_vetting_makes_vetted_advice():
    makers = {
        path.name
        for path in SOURCE.rglob("*.py")
        if "Vetted(" in (source := path.read_text())
        for call in ast.walk(ast.parse(source))
        if isinstance(call, ast.Call)
        and getattr(call.func, "id", "") == "Vetted"
        and (call.args or call.keywords)
    }
    assert makers == {"vetting.py"}


def test_every_action_has_a_kind_and_every_guard_a_step():
    assert set(KINDS) == set(Action)
    assert frozenset().union(*(kind.guards for kind in KINDS.values())) == set(GuardName)


def without_a_pod(number):
    def edit(case):
        if pods := case.bundle().pods:
            case.remove_pod(pods[number % len(pods)].name)

    return edit


EDITS = st.lists(
    st.sampled_from(
        [
            *map(without_a_pod, range(3)),
            lambda case: case.without_logs(),
            annotate("repair", "replicas"),
            annotate("cnpg.io/fencedInstances", '["pg-2"]'),
            annotate("cnpg.io/reconciliationLoop", "disabled"),
            spec(primaryUpdateStrategy="supervised"),
            spec(storage={"size": "50Gi"}),
            spec(instances=1),
            status(targetPrimary="pg-2"),
        ]
    ),
    max_size=3,
)


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(all_recordings()), EDITS)
def test_if_every_guard_refuses_no_output_holds_a_command_that_changes_anything(recording, edits):
    case = recorded(recording)
    both(*edits)(case)
    refusing = [table.Guard(guard.name, lambda _: Refuse("No.")) for guard in table.SAFETY]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "SAFETY", refusing)
        printed = repr(verdict_as_json(case.verdict(), PLAIN_SHELL))
    found = [printed[each.start() :][:140] for each in CHANGES.finditer(printed)]
    assert [command for command in found if not any(word in command for word in UNGUARDED)] == []


def test_that_search_does_find_a_command():
    assert CHANGES.search(repr(verdict_as_json(recorded("standby-wal-gone").verdict(), PLAIN_SHELL)))
