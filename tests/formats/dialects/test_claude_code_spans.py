"""Claude Code's own spans."""

import json

import pytest
from formats.agents import outcomes, words
from formats.story import one, otlp, span

LS = {"tool_name": "Bash", "full_command": "ls"}


def own(number, kind, parent, attributes, **more):
    attributes = {"span.type": kind, **attributes}
    return span(number, attributes, name=f"claude_code.{kind}", parent=parent, **more)


def turn(tool, output=None, *children, prompt="Look."):
    events = [{"name": "tool.output", "attributes": output}] if output else []
    spans = [
        own(1, "interaction", None, {"user_prompt": prompt}, end=9),
        own(2, "llm_request", 1, {"input_tokens": 5, "output_tokens": 2, "cache_read_tokens": 10}),
        own(3, "tool", 1, tool, events=events, end=8),
        *(own(4, kind, 3, attributes) for kind, attributes in children),
    ]
    return one(otlp(spans))


@pytest.mark.parametrize(
    ("name", "event", "arguments", "result"),
    [
        ("Bash", {"bash_command": "ls", "output": "a.py"}, {"command": "ls"}, "a.py"),
        ("Read", {"file_path": "a", "content": "x"}, {"file_path": "a"}, "x"),
        ("Write", {"file_path": "a", "content": "x"}, {"file_path": "a", "content": "x"}, ""),
        ("Edit", {"file_path": "a", "diff": "+x"}, {"file_path": "a", "diff": "+x"}, ""),
    ],
)
def test_a_turn_is_read(name, event, arguments, result):
    run = turn({"tool_name": name}, event, ("tool.execution", {"tool_name": name, "success": True}))
    assert (words(run), outcomes(run), run.tokens) == (["Look."], [(name, "UNSET", result)], 17)
    assert json.loads(run.tool_calls[0].arguments.text) == arguments


def test_detailed_tracing_has_the_content_of_any_tool():
    given, result = '[TOOL INPUT: Grep]\n{"pattern": "x"}', "[TOOL RESULT: Grep]\na.py"
    (call,) = turn({"tool_name": "Grep", "tool_input": given, "new_context": result}).tool_calls
    assert (call.arguments.text, call.output.text) == ('{"pattern": "x"}', "a.py")


def test_a_calls_outcome_is_in_the_spans_below_it():
    failed = turn(LS, None, ("tool.execution", {"success": False, "error": "No such folder"}))
    assert outcomes(failed) == [("Bash", "ERROR", "No such folder")]
    refused = turn(LS, None, ("tool.blocked_on_user", {"decision": "reject"}))
    assert outcomes(refused) == [("Bash", "REFUSED", "")]


def test_a_shortened_result_is_not_whole():
    assert not turn(LS, {"output": "a", "output_truncated": True}).tool_calls[0].output.whole


def test_without_content_the_switches_are_named():
    run = turn({"tool_name": "Bash"}, prompt="<REDACTED>")
    (call,) = run.tool_calls
    assert (words(run), call.arguments.whole, call.output.whole) == ([], False, False)
    assert "OTEL_LOG_TOOL_CONTENT=1" in run.capture_hint
