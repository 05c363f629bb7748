import json

import pytest
from formats.exports import EXPORTS, dumped
from formats.story import TOLD, one, otlp, span, spans, told

TEXT = [name for name in EXPORTS if not name.endswith((".gz", ".pb"))]


def test_a_document_after_a_log_prefix():
    assert told(one(b"12:00:01 INFO export " + EXPORTS["otlp.json"]())) == TOLD


@pytest.mark.parametrize(
    "name", ["otlp.jsonl", "console.txt", "claude-code.jsonl", "langsmith.jsonl"]
)
def test_a_cut_last_record_is_a_gap(name):
    (gap,) = one(EXPORTS[name]()[:-30]).gaps[:1]
    assert "could not be read (the JSON is cut off)" in gap


def test_a_broken_line_in_the_middle_loses_only_itself():
    first, second, *rest = EXPORTS["otlp.jsonl"]().splitlines(keepends=True)
    run = one(first + second[:90] + b"\n" + b"".join(rest))
    assert len(run.tool_calls) == 2
    assert run.gaps[0].startswith("line 2 could not be read")


def test_nan_and_half_a_surrogate_pair():
    data = dumped(otlp(spans())).replace(b'"queued"', b'"queued \\ud83d"')
    assert one(data).tool_calls[1].output.text == "queued \ufffd"
    assert told(one(dumped(spans()).replace(b'"name"', b'"cost": NaN, "name"'))) == TOLD


def test_two_hundred_levels_of_nesting_are_read():
    value = "deep"
    for _ in range(200):
        value = {"in": value}
    (step,) = one([span(1, {"tool.name": "t", "input": {}, "output": value})]).steps
    assert json.loads(step.output.text) == value
