"""The Python that docs/compatibility.md shows keeps working."""

import re
from pathlib import Path
from pkgutil import resolve_name

ROOT = Path(__file__).parents[2]
SHOWN = (ROOT / "docs/compatibility.md").read_text().partition("\n## Python\n")[2].partition("\n## ")[0]


def test_the_example_runs_and_its_verdict_has_the_promised_fields(tmp_path, monkeypatch, capsys):
    (tmp_path / "bundle").symlink_to(ROOT / "tests/data/bundle-v1")
    monkeypatch.chdir(tmp_path)
    [example] = re.findall("```python\n(.*?)```", SHOWN, re.DOTALL)
    names = {}
    exec(example, names)
    assert capsys.readouterr().out == "pg Stalled ConfigurationSplit\n"
    verdict = names["verdict"]
    assert [step.pod for step in verdict.plan] == ["pg-2", "pg-2", "pg-1"]
    assert "opted-in" in [each.guard for each in verdict.blocked_by]
    assert "fleet-budget" in [each.guard for each in verdict.unchecked]


def test_every_promised_function_imports():
    functions = re.findall(r"^\|.*`(cnpg_unstick\.[\w.]+)`", SHOWN, re.MULTILINE)
    assert [resolve_name(name).__name__ for name in functions] == ["main", "load", "diagnose", "decide"]
