"""The same chat, as SDKs, databases and logs lay it out."""

import base64
import json

import pytest
from formats.story import ANSWER, CALLS, PAGE, QUESTION, TOLD, messages, one, span, told

ASKED = {"role": "user", "content": QUESTION}
REPLY = {"role": "assistant", "content": ANSWER}
CHAT, GEMINI, BEDROCK = messages("openai"), messages("gemini")[1:], messages("bedrock")[1:]
ITEMS, VERCEL = messages("responses"), messages("vercel")
ENCODED = base64.b64encode(PAGE.encode()).decode()


def each_call(written):
    return [item for call in CALLS for item in written(*call)]


def ai_sdk(kind, call_id, name, given, got):
    part = {"type": f"tool-{kind}", "toolCallId": call_id, "toolName": name, "input": given}
    return part | {"output": got} if kind == "result" else part


UI_PARTS = [
    *each_call(lambda *c: [ai_sdk("result", *c) | {"type": "dynamic-tool", "state": "done"}]),
    {"type": "text", "text": ANSWER},
]
UNSET = dict.fromkeys(("text", "inline_data", "thought", "thought_signature"))
LAYOUTS = {
    "a row": [{"input": CHAT[:-1], "output": ANSWER}],
    "a row with a completion": {"input": CHAT[:-1], "output": {"choices": [{"message": REPLY}]}},
    "a row with a request": {"input": {"messages": CHAT[:-1]}, "output": REPLY},
    "a row with a graph's state": {"input": {"messages": CHAT[:2]}, "output": {"messages": CHAT}},
    "a batch of one": {"input": [CHAT[:-1]], "output": {"generations": [[{"message": REPLY}]]}},
    "parts in a column": [ASKED, {"role": "assistant", "parts": json.dumps(UI_PARTS)}],
    "mastra": [ASKED, {"role": "assistant", "content": {"format": 2, "parts": UI_PARTS}}],
    "gemini, no first role": {"contents": [{"parts": GEMINI[0]["parts"]}, *GEMINI[1:]]},
    "gemini, a history": {"history": [m | {"parts": [UNSET | m["parts"][0]]} for m in GEMINI]},
    "gemini, automatic calls": {
        "automatic_function_calling_history": GEMINI[:-1],
        "candidates": [{"content": GEMINI[-1]}],
    },
    "gemini, tools that the server ran": [
        GEMINI[0],
        {
            "role": "model",
            "parts": each_call(
                lambda i, name, given, got: [
                    {"toolCall": {"id": i, "toolType": name, "args": given}},
                    {"toolResponse": {"id": i, "response": {"result": got}}},
                ]
            ),
        },
        {"role": "model", "parts": [{"thoughtSignature": "abc"}, {"text": ANSWER}]},
    ],
    "an adk session": {
        "events": [
            *({"author": "desk", "content": m} for m in GEMINI),
            {"author": "desk", "actions": {"stateDelta": {"n": 1}}},
        ]
    },
    "bedrock, guarded and cited": [
        {"role": "user", "content": [{"guardContent": {"text": {"text": QUESTION}}}]},
        *BEDROCK[1:-1],
        REPLY | {"content": [{"citationsContent": {"content": [{"text": ANSWER}]}}]},
    ],
    "bedrock's invocation log": {
        "input": {"inputBodyJson": {"messages": BEDROCK[:-1]}},
        "output": {"outputBodyJson": {"output": {"message": BEDROCK[-1]}}},
    },
    "responses, with bookkeeping": [
        *ITEMS[:2],
        {"type": "compaction", "encrypted_content": "abc"},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        *ITEMS[2:],
    ],
    "the agents sdk for javascript": [
        ASKED,
        *each_call(
            lambda i, name, given, got: [
                {"type": "function_call", "callId": i, "name": name, "arguments": given},
                {"type": "function_call_result", "callId": i, "output": got},
            ]
        ),
        REPLY,
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_transcript(layout):
    run = one(LAYOUTS[layout])
    assert (told(run), run.gaps) == (TOLD, [])


def test_ui_messages_that_are_being_written():
    chat = [
        {"id": "1", "role": "user", "parts": [{"type": "text", "text": QUESTION}]},
        *({"id": name, "role": "assistant", "parts": UI_PARTS} for name in "23"),
    ]
    for saved in (chat, {"messages": chat}):
        run = one(json.dumps(saved, indent=1).encode()[:-30])
        assert (told(run), "cut off" in run.gaps[0]) == (TOLD, True)


STEPS = each_call(lambda *c: [{"content": [ai_sdk("call", *c), ai_sdk("result", *c)]}])
EARLY_STEPS = each_call(
    lambda *c: [{"toolCalls": [ai_sdk("call", *c)], "toolResults": [ai_sdk("result", *c)]}]
)


@pytest.mark.parametrize(
    "output",
    [
        {"content": [ANSWER], "steps": [*STEPS, {"content": [ANSWER]}]},
        {"steps": [*EARLY_STEPS, {"text": ANSWER, "toolCalls": []}]},
        {"text": ANSWER, "response": {"messages": VERCEL[2:]}},
        {"text": ANSWER, "responseMessages": VERCEL[2:]},
    ],
)
def test_one_span_for_all_the_steps_of_the_ai_sdk(output):
    run = one([span(1, {"span.type": "llm", "input": QUESTION, "output": json.dumps(output)})])
    assert (told(run), run.gaps) == (TOLD, [])


def test_an_output_with_calls_in_an_unknown_place_is_a_gap():
    run = one({"input": [ASKED], "output": {"turns": VERCEL[2:]}})
    assert "of type 'output'" in run.gaps[0]


def test_tools_that_were_listed_or_searched_for_are_kept():
    items = [
        {"type": "mcp_list_tools", "tools": [{"name": "a", "description": "Does a."}]},
        {"type": "tool_search_call", "id": "s", "call_id": None, "arguments": {"query": "b"}},
        {"type": "tool_search_output", "id": "t", "tools": [{"name": "b", "description": "B."}]},
    ]
    run = one({"input": [ASKED, *items, REPLY]})
    assert {name: tool.description for name, tool in run.tools.items()} == {
        "a": "Does a.",
        "b": "B.",
    }
    assert ([step.name for step in run.tool_calls], run.gaps) == (["tool_search"], [])


@pytest.mark.parametrize(
    ("part", "is_text"),
    [
        ({"document": {"format": "txt", "source": {"bytes": ENCODED}}}, True),
        ({"inlineData": {"mimeType": "text/plain", "data": ENCODED}}, True),
        ({"type": "file", "url": f"data:text/plain;base64,{ENCODED}"}, True),
        ({"type": "file", "file": {"file_data": f"data:text/csv;base64,{ENCODED}"}}, True),
        ({"type": "file", "mediaType": "text/plain", "data": PAGE}, True),
        ({"type": "file", "mediaType": "text/plain", "url": "https://tides.example/a"}, False),
        ({"inlineData": {"mimeType": "image/png", "data": ENCODED}}, False),
    ],
)
def test_an_attached_text_file_is_a_source(part, is_text):
    run = one([{"role": "user", "content": [part, QUESTION]}])
    assert (run.question, [step.output.text for step in run.steps]) == (QUESTION, [PAGE] * is_text)


def test_the_documents_of_a_request_are_a_source():
    (step,) = one({"messages": [ASKED], "documents": [PAGE]}).steps
    assert (step.output.text, step.history) == (PAGE, True)
