"""The reader that CONTRIBUTING.md shows works."""

import re
import sys
from types import ModuleType

from formats.story import one

from support import ROOT
from upriver._formats import containers


def test_the_example_reads_its_session_and_accounts_for_other_records(monkeypatch):
    page = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    lines, code = re.search(r'(?s)```text\n(\{"type".*?)```.*?```python\n(.*?)```', page).groups()
    module = ModuleType(f"{containers.__name__}.house_agent")
    exec(code, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    marks = set(re.search(r"Its mark in `MARKS` is `(\w+)`", page).groups())
    monkeypatch.setitem(containers.MARKS, "house_agent", marks)
    run = one(lines.encode())
    assert [step.output.text for step in run.tool_calls] == ["High water is at 06:12."]
    assert (run.answer.output.text, run.attributes, run.gaps) == (
        "At 06:12.",
        {"session": "s1"},
        [],
    )
    assert "type 'invoke' on line 3" in one(lines.replace('"call"', '"invoke"').encode()).gaps[0]
