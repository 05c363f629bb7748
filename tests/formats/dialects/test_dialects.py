import json

import pytest
from formats import story
from formats.story import (
    CALLS,
    CHAT,
    DIALECTS,
    PAGE,
    QUESTION,
    SHAPES,
    TOLD,
    one,
    otlp,
    span,
    spans,
    told,
)

_, model, tool = DIALECTS["genai"]
text, call, result = SHAPES["genai"]
ASKED = text("user", QUESTION)


@pytest.mark.parametrize("container", [otlp, list])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_tells_the_same_story(dialect, container):
    run = one(container(spans(dialect)))
    assert (told(run), run.tokens, run.gaps) == (TOLD, 300, [])
    assert [step.references for step in run.steps[1:]] == [(step.id,) for step in run.steps[:-1]]


def test_messages_in_span_events():
    written = []
    for n, (prompt, reply) in enumerate(story.exchanges("bedrock")):
        events = [
            (f"gen_ai.{m['role']}.message", {"content": json.dumps(m["content"])}) for m in prompt
        ]
        events.append(("gen_ai.choice", {"message": json.dumps(reply["content"])}))
        written.append(span(n + 1, CHAT, events=[{"name": n, "attributes": a} for n, a in events]))
    assert told(one(otlp(written))) == TOLD


@pytest.mark.parametrize(("cached", "tokens"), [(80, 100), (5000, 5100)])
def test_cached_tokens_are_added_only_if_the_input_cannot_include_them(cached, tokens):
    assert (
        one(otlp([span(1, CHAT | {"gen_ai.usage.cache_read.input_tokens": cached})])).tokens
        == tokens
    )


def test_spans_written_by_hand():
    written = [
        {"span_id": f"{name}-1", "name": name, "attributes": {"input": given, "output": got}}
        for _, name, given, got in CALLS
    ]
    run = one({"spans": written})
    assert (told(run)["calls"], run.steps[0].id) == (TOLD["calls"], "web_fetch-1")


def test_a_reply_whose_json_is_broken_is_not_taken_for_text():
    broken = model([ASKED], call("c", "send_email", {}))
    broken["gen_ai.output.messages"] += "\0"
    assert one(otlp([span(1, broken)])).gaps


def test_preparing_a_request_is_no_model_call():
    preparing = span(8, {"openinference.span.kind": "LLM"}, name="OpenAI._prepare_chat_with_tools")
    assert one(otlp([*spans(), preparing])) == one(otlp(spans()))


@pytest.mark.parametrize("parses", [True, False])
def test_messages_that_are_python_reprs(parses):
    def message(role, part):
        return f"ChatMessage(_role=<ChatRole.X: '{role}'>, _content=[{part}], _meta={{}})"[
            : None if parses else -1
        ]

    asked = f"ToolCall(tool_name='web_fetch', arguments={CALLS[0][2]}, id='c1')"
    prompt = [
        message("user", f"TextContent(text={QUESTION!r})"),
        message("assistant", asked),
        message("tool", f"ToolCallResult(result={PAGE!r}, origin={asked}, error=False)"),
    ]
    roles = story.flat(
        "llm.input_messages", [{"message": {"role": r}} for r in ("user", "assistant", "tool")]
    )
    last = {"openinference.span.kind": "LLM", "input.value": json.dumps({"messages": prompt})}
    run = one(otlp([span(1, model([ASKED], call(*CALLS[0][:3]))), span(2, last | roles)]))
    assert run.question == QUESTION
    assert [s.output.text if s.output.whole else None for s in run.tool_calls] == [
        PAGE if parses else None
    ]


DEFINITION = {"type": "function", "function": {"name": "a", "description": "Does a."}}


@pytest.mark.parametrize(
    "attributes",
    [
        {"span.type": "generation", "input": [{"role": "tool", "content": DEFINITION}]},
        {"openinference.span.kind": "LLM", "llm.invocation_parameters": {"tools": [DEFINITION]}},
    ],
)
def test_definitions_are_kept_wherever_a_tracer_puts_them(attributes):
    assert one([span(1, attributes)]).tools["a"].description == "Does a."
