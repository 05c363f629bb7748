import pytest
from formats.story import (
    ANSWER,
    CALLS,
    CHAT,
    DIALECTS,
    PAGE,
    QUESTION,
    SHAPES,
    TOLD,
    USAGE,
    messages,
    one,
    otlp,
    root,
    runs,
    span,
    spans,
    told,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from upriver._model import ABSENT, Capture, Kind, Status

_, model, tool = DIALECTS["genai"]
text, call, result = SHAPES["genai"]
ASKED = text("user", QUESTION)
FETCH = tool(*CALLS[0])


def without(attributes, *keys):
    return {key: value for key, value in attributes.items() if not key.endswith(keys)}


@settings(max_examples=40)
@given(st.sampled_from(sorted(DIALECTS)), st.randoms(use_true_random=False))
def test_the_order_of_spans_in_the_file_changes_nothing(dialect, random):
    shuffled = spans(dialect)
    random.shuffle(shuffled)
    assert one(otlp(shuffled)) == one(otlp(spans(dialect)))


def test_a_repeated_history_is_stored_once():
    assert len(one(otlp(spans())).messages) == len(messages("genai"))


def test_prompts_that_hold_only_what_is_new():
    said = messages("genai")
    pairs = [(said[:2], said[2]), (said[3:4], said[4]), (said[5:6], said[6])]
    run = one(otlp([span(n + 1, model(*pair)) for n, pair in enumerate(pairs)]))
    assert told(run) == TOLD
    assert len(run.conversation(run.steps[-2].reply)) == len(said)


def test_calls_that_are_each_a_trace_are_one_run():
    alone = [s | {"trace_id": s["span_id"] * 2, "parent_span_id": None} for s in spans()[:-1]]
    other = span(8, model([text("user", "Hi")], text("assistant", "Hello")), parent=None)
    assert [told(run)["calls"] for run in runs(otlp([*alone, other]))] == [TOLD["calls"], []]


def test_an_earlier_turns_calls_are_history():
    prompt = [*messages("genai"), text("user", "And tomorrow?")]
    run = one(otlp([span(1, model(prompt, text("assistant", "The same.")))]))
    assert [(s.name, s.history, s.turn) for s in run.steps if s.kind is Kind.TOOL] == [
        ("web_fetch", True, 1),
        ("send_email", True, 1),
    ]
    assert (run.tool_calls, run.answer.turn) == ([], 2)


def test_calls_stay_apart_when_every_id_is_the_same():
    said, written = [ASKED], []
    for n in range(3):
        written.append(span(2 * n + 1, model(said, call("0", "poll", {}))))
        written.append(span(2 * n + 2, without(tool("0", "poll", {}, ""), "result")))
        said = [*said, call("0", "poll", {}), result("0", "poll", f"{n}%")]
    written.append(span(7, model(said, text("assistant", ANSWER))))
    assert [step.output.text for step in one(otlp(written)).tool_calls] == ["0%", "1%", "2%"]


def test_parallel_spans_without_ids_are_told_apart_by_their_arguments():
    both = call("a", "look", {"at": "north"})
    both["parts"] += call("b", "look", {"at": "south"})["parts"]
    ran = [
        span(n, without(tool("", "look", {"input": {"at": side}}, side), ".id"))
        for n, side in ((2, "south"), (3, "north"))
    ]
    run = one(otlp([span(1, model([ASKED], both)), *ran]))
    assert told(run)["calls"] == [("look", {"at": side}, side) for side in ("south", "north")]


def test_a_call_that_several_layers_report_counts_once():
    inner_model = span(11, CHAT, name="openai.chat", parent=1, start=1.1)
    twin = span(13, CHAT, name="openai.chat", start=3.1)
    client = span(12, without(FETCH, ".id") | {"error.type": "tool_error"}, parent=2, start=2.1)
    agent = root({"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 300})
    run = one(otlp([*spans()[:-1], inner_model, twin, client, agent]))
    assert (told(run), run.tokens, run.tool_calls[0].status) == (TOLD, 300, Status.ERROR)


def test_an_agents_tokens_count_where_nothing_else_has_any():
    assert (
        one(otlp([span(2, FETCH), root({"gen_ai.operation.name": "invoke_agent", **USAGE})])).tokens
        == 100
    )


def test_a_failed_span_gets_the_text_that_the_model_saw():
    written = spans()
    written[3] = span(2, without(FETCH, "result"), status={"code": 2, "message": "timeout"})
    step = one(otlp(written)).tool_calls[0]
    assert (step.status, step.error, step.output.text) == (Status.ERROR, "timeout", PAGE)


@pytest.mark.parametrize(
    ("message", "status"),
    [("GraphInterrupt((Interrupt(),))", Status.PAUSED), ("404: GraphInterrupt", Status.ERROR)],
)
def test_waiting_for_approval_is_no_failure(message, status):
    waiting = span(12, without(FETCH, "result"), start=1.7, status={"code": 2, "message": message})
    assert one(otlp([*spans(), waiting])).steps[1].status is status


@pytest.mark.parametrize("hidden", [None, "[REDACTED]"])
def test_content_that_was_not_captured_is_absent(hidden):
    written = spans()
    for s in written:
        keys = [key for key in s["attributes"] if key.endswith(("messages", "arguments", "result"))]
        s["attributes"] = s["attributes"] | dict.fromkeys(keys, hidden)
    run = one(otlp(written))
    assert [(s.arguments, s.output) for s in run.tool_calls] == [(ABSENT, ABSENT)] * 2
    assert (run.user_messages, run.answer.output) == ([], ABSENT)
    assert "CAPTURE_MESSAGE_CONTENT" in run.capture_hint


def test_model_spans_alone_without_content_may_hide_calls():
    assert "would show only in the model's messages" in one(otlp([span(1, CHAT)])).gaps[0]


def test_dropped_attributes_are_a_gap():
    assert "dropped 3" in one(otlp([span(2, FETCH, dropped_attributes=3)])).gaps[0]


def test_a_length_limit_marks_what_it_cut():
    written = spans()
    for s in written:
        s["attributes"] = {k: v[:61] if type(v) is str else v for k, v in s["attributes"].items()}
    run = one(otlp(written))
    assert [(s.name, s.arguments.capture, s.output.capture) for s in run.tool_calls] == [
        ("web_fetch", Capture.PRESENT, Capture.CUT),
        ("send_email", Capture.CUT, Capture.PRESENT),
    ]


def test_a_result_of_a_round_length_is_not_cut_for_that():
    assert one(otlp([span(2, tool("c", "read", {}, "x" * 1024))])).tool_calls[0].output.whole


@pytest.mark.parametrize("parent", [2, 99])
def test_the_prompt_for_a_sub_agent_is_not_the_user(parent):
    task = "Find the tide table"
    written = [
        span(1, model([ASKED], call("c", "ask_researcher", {"task": task}))),
        span(2, tool("c", "ask_researcher", {"task": task}, PAGE), end=4),
        span(3, model([text("user", task)], text("assistant", PAGE)), parent=parent),
    ]
    run = one(otlp(written))
    (message,) = [step for step in run.steps if step.recipient]
    assert (run.question, message.output.text) == (QUESTION, task)
    assert message.references == (run.tool_calls[0].id,)


def test_a_page_pasted_into_a_prompt_is_not_the_user():
    prompt = [text("user", f"Use this:\n{PAGE}\nQuestion: {QUESTION}")]
    written = [span(2, FETCH), span(3, model(prompt, text("assistant", ANSWER)))]
    assert one(otlp([*written, root({"input.value": QUESTION})])).question == QUESTION


def test_an_agent_span_gives_the_question_and_the_answer_when_no_model_span_does():
    agent = {"openinference.span.kind": "AGENT", "input.value": QUESTION, "output.value": ANSWER}
    assert told(one(otlp([*spans()[3:5], root(agent)]))) == TOLD


def test_spans_that_are_each_others_parent():
    assert len(one(otlp([span(2, FETCH, parent=4), span(4, tool(*CALLS[1]), parent=2)])).steps) == 2


def test_an_agent_named_by_a_random_id_gets_a_number():
    agent = root({"gen_ai.agent.name": "171105b7-59dd-49c0-9677-0b95395aa46b"})
    assert {step.agent for step in one(otlp([*spans()[:-1], agent])).steps} == {"agent-1"}


def test_a_complete_call_shows_how_a_reply_ended():
    assert [s.finish for s in one(otlp(spans())).steps[:5:2]] == ["tool_call", "tool_call", ""]
