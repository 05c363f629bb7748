"""The reader that CONTRIBUTING.md shows works."""

import re

from formats.story import one

from support import ROOT
from upriver._formats import containers


def test_the_example_reads_its_session_and_accounts_for_other_records(monkeypatch):
    page = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    lines, code = re.search(r'(?s)```text\n(\{"type".*?)```.*?```python\n(.*?)```', page).groups()
    module = {}
    exec(code, module)
    monkeypatch.setattr(containers, "CONTAINERS", (module["CONTAINER"], *containers.CONTAINERS))
    run = one(lines.encode())
    assert [step.output.text for step in run.tool_calls] == ["High water is at 06:12."]
    assert (run.answer.output.text, run.attributes, run.gaps) == (
        "At 06:12.",
        {"session": "s1"},
        [],
    )
    assert "type 'invoke' on line 3" in one(lines.replace('"call"', '"invoke"').encode()).gaps[0]
