import pytest
from formats.story import one

from upriver._messages.wrappers import result_of
from upriver._model import Content, Status

CALL = {"toolCallId": "c1", "input": {"q": "tide"}}
OLD = {
    "toolCallId": "c1",
    "toolName": "find",
    "args": {"q": "tide"},
    "state": "result",
    "result": "6",
}


def step_of(**message):
    run = one([{"role": "user", "content": "Look."}, {"role": "assistant", **message}])
    (step,) = (step for step in run.steps if step.kind == "tool")
    assert (step.name, step.arguments.text, run.gaps) == ("find", '{"q":"tide"}', [])
    return step.status, step.output.text


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"state": "output-available", "output": "6"}, (Status.UNSET, "6")),
        ({"state": "output-error", "errorText": "down"}, (Status.ERROR, "down")),
        ({"state": "output-denied", "approval": {"reason": "no"}}, (Status.REFUSED, "no")),
        ({"state": "approval-requested"}, (Status.PAUSED, "")),
    ],
)
@pytest.mark.parametrize(
    "kind", [{"type": "tool-find"}, {"type": "dynamic-tool", "toolName": "find"}]
)
def test_a_tool_part_has_the_call_and_its_outcome(kind, fields, outcome):
    assert step_of(parts=[{"type": "step-start"}, kind | CALL | fields]) == outcome


@pytest.mark.parametrize(
    "message",
    [
        {"parts": [{"type": "tool-invocation", "toolInvocation": OLD}], "toolInvocations": [OLD]},
        {"content": "", "toolInvocations": [OLD]},
        {"content": [OLD | {"type": "tool-call"}]},
    ],
)
def test_older_layouts_have_them_too(message):
    assert step_of(**message) == (Status.UNSET, "6")


BLOCK = "TextContent(type='text', text='a b=c', annotations=None, meta=None)"


@pytest.mark.parametrize(
    ("written", "failed"),
    [
        (f"[{BLOCK}]", False),
        ("type='text' text='a b=c' annotations=None meta=None", False),
        (f"meta=None content=[{BLOCK}] structuredContent=None isError=True", True),
        (f"CallToolResult(content=[{BLOCK}], structured_content=None, is_error=False)", False),
    ],
)
def test_an_mcp_result_is_read_from_its_repr(written, failed):
    assert result_of(written) == (Content("a b=c"), failed)


def test_text_that_only_starts_like_a_repr_is_kept_whole():
    for text in (f"[{BLOCK}] and more", "[TextContent(type='text', text='a', hidden='b')]"):
        assert result_of(text) == (Content(text), False)
