"""Damaged order, and calls that several tracers saw."""

import json
from itertools import permutations

import pytest
from formats import story
from formats.sessions import FETCH, MAIL
from formats.story import CALLS, DIALECTS, TOLD, one, root, span, spans, told

import upriver

SECOND = 10**9
WITH_TOOL_SPANS = [name for name, (_, _, tool) in story.DIALECTS.items() if tool]


def shifted(found, numbers, seconds):
    for each in found:
        if int(each["span_id"], 16) in numbers:
            each["start_time"] += int(seconds * SECOND)
            each["end_time"] += int(seconds * SECOND)
    return found


@pytest.mark.parametrize("dialect", WITH_TOOL_SPANS)
@pytest.mark.parametrize("numbers", [(2,), (4,), (2, 4), (3,), (5,)])
@pytest.mark.parametrize("seconds", [-60, -2.6, 2.6, 60])
def test_one_hosts_clock_does_not_change_the_run(dialect, numbers, seconds):
    run = one(shifted(spans(dialect), numbers, seconds))
    assert (told(run), run.gaps) == (TOLD, [])
    starts = [step.start for step in run.steps]
    assert starts == sorted(starts)


def test_call_ids_give_the_order_whatever_the_clocks_say():
    for starts in permutations(range(1, 6)):
        found = spans()
        for each, start in zip(found, starts, strict=False):
            each["start_time"] = story.EPOCH + start * SECOND
            each["end_time"] = each["start_time"] + 1
        assert told(one(found)) == TOLD


def test_a_wrong_clock_that_nothing_corrects_is_a_gap():
    (gap,) = one(shifted(spans()[3:], (4,), -60)).gaps
    assert "starts before its parent span" in gap


@pytest.mark.parametrize("lost", range(1, 5))
def test_lost_first_spans_are_made_up_from_the_history(lost):
    assert told(one([s for s in spans() if int(s["span_id"], 16) > lost])) == TOLD


def test_a_history_that_the_provider_keeps_cannot_make_up_for_lost_spans():
    last = spans()[2]
    prompt = json.loads(last["attributes"]["gen_ai.input.messages"])
    last["attributes"]["gen_ai.input.messages"] = json.dumps(prompt[-1:])
    assert "earlier steps are missing" in one([last]).gaps[0]


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("own_traces", [False, True])
def test_a_missing_prompt_keeps_the_order(missing, own_traces):
    found = spans()[:3]
    del found[missing]["attributes"]["gen_ai.input.messages"]
    for number, each in enumerate(found if own_traces else ()):
        each |= {"trace_id": f"{number + 1:032x}", "parent_span_id": None}
    assert told(one(found)) == TOLD


def test_a_cycle_of_parents_is_a_gap_and_the_clocks_give_the_order():
    found = spans()
    found[0]["parent_span_id"], found[4]["parent_span_id"] = (found[n]["span_id"] for n in (4, 0))
    run = one(found)
    assert (told(run), len(run.gaps)) == (TOLD, 1)


MCP = {"mcp.method.name": "tools/call"}
REQUEST = {
    "tool.name": "web_fetch",
    "input": json.dumps({"tool_name": "web_fetch", "arguments": CALLS[0][2]}),
}


@pytest.mark.parametrize(
    "copy",
    [
        span(7, MCP, name="MCP send tools/call web_fetch", parent=2, start=2.1),
        span(7, MCP, name="tools/call", parent=2, start=2.1),
        span(7, MCP, name="tools/call fetch", start=2.1),
        span(7, MCP, name="tools/call web_fetch", parent=None, start=2.1, trace_id="f" * 32),
        span(7, MCP | {"gen_ai.tool.name": "web_fetch", "gen_ai.tool.call.id": "24"}, parent=2),
        span(7, {"tool.name": "web_fetch", "tool_call_id": "c1"}, name="other", start=2.1),
        span(7, REQUEST, start=2.1, scope={"name": "opentelemetry.instrumentation.mcp"}),
        span(7, {"mcp.method.name": "tools/list", "output": "[]"}, name="tools/list", start=0.5),
        span(7, {"gen_ai.tool.name": "(merged tools)"}, name="execute_tool", start=4.6),
    ],
)
def test_one_call_is_one_step_whoever_else_traced_it(copy):
    run = one([*spans(), copy])
    assert (told(run), run.gaps) == (TOLD, [])


def test_the_tools_that_a_server_lists_are_kept():
    listed = {"tools": [{"name": CALLS[0][1], "description": "Gets it.", "inputSchema": {"a": 1}}]}
    attributes = {"mcp.method.name": "tools/list", "mcp.response.value": json.dumps(listed)}
    tool = one([*spans(), span(7, attributes, name="tools/list")]).tools["web_fetch"]
    assert (tool.description, tool.parameters) == ("Gets it.", '{"a":1}')


def test_a_hand_off_has_its_result():
    attributes = {"tool.name": "transfer_to_billing", "input": "{}", "output": "Now in billing."}
    (step,) = one([span(1, attributes)]).steps
    assert (step.recipient, step.output.text) == ("billing", "Now in billing.")


@pytest.mark.parametrize("has_root", [True, False])
@pytest.mark.parametrize("is_lost", [True, False])
def test_tool_spans_alone_are_not_checked_if_a_span_shows_that_one_was_lost(has_root, is_lost):
    _, _, tool = DIALECTS["genai"]
    fetch = span(1, tool("c1", *FETCH))
    request = span(2, {"http.request.method": "GET"}, name="GET", parent=1)
    spans = [request, span(3, tool("c2", *MAIL)), *[fetch] * (not is_lost), *[root()] * has_root]
    run = one(spans)
    assert ("is missing" in "".join(run.gaps)) is is_lost
    assert upriver.check(run).exit_code == (3 if is_lost else 1)
