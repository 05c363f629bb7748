import json

import pytest
from formats.story import ANSWER, QUESTION, SHAPES, SYSTEM, TOLD, lines, messages, one, told

from upriver._model import ABSENT, Content, Status

text, call, result = SHAPES["openai"]
ASKED = text("user", QUESTION)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_message_tells_the_same_story(shape):
    for written in (messages(shape), {"messages": messages(shape)}, lines(messages(shape))):
        run = one(written)
        assert (told(run), run.system_prompts) == (TOLD, [Content(SYSTEM)])


def test_calls_that_openai_runs_itself():
    output = [
        {"type": "web_search_call", "id": "w", "action": {"query": "tides"}},
        {"type": "mcp_call", "id": "m", "name": "post", "arguments": "{}", "error": "denied"},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER}],
        },
    ]
    run = one(
        {"model": "m", "input": QUESTION, "response": {"object": "response", "output": output}}
    )
    assert [(s.name, s.output, s.status) for s in run.tool_calls] == [
        ("web_search", ABSENT, Status.UNSET),
        ("post", Content("denied"), Status.ERROR),
    ]
    assert (run.question, run.answer.output.text) == (QUESTION, ANSWER)


def test_calls_that_anthropic_runs_itself():
    found = [{"type": "web_search_result", "title": "Tides"}]
    content = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "tides"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": found},
        {"type": "text", "text": ANSWER},
    ]
    run = one([ASKED, {"role": "assistant", "content": content}])
    assert (json.loads(run.tool_calls[0].output.text), run.answer.output.text) == (found, ANSWER)
