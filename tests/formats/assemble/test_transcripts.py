import json

import pytest
from formats.story import ANSWER, PAGE, QUESTION, SHAPES, SYSTEM, TOLD, lines, messages, one, told

from support import chat
from upriver._formats.containers.transcript import chat_messages
from upriver._model import ABSENT, Kind, Status

text, call, result = SHAPES["openai"]
ASKED = text("user", QUESTION)


def test_steps_refer_to_what_they_consumed():
    run = one(messages("openai"))
    assert [(step.id, step.references) for step in run.steps] == [
        ("model-1", ()),
        ("c1", ("model-1",)),
        ("model-2", ("c1",)),
        ("c2", ("model-2",)),
        ("model-3", ("c2",)),
        ("answer", ("model-3",)),
    ]
    assert [m.content.text for m in run.conversation(run.steps[2].prompt)] == [
        SYSTEM,
        QUESTION,
        "",
        PAGE,
    ]


def test_a_request_with_its_response():
    *said, last = messages("openai")
    tools = [{"type": "function", "function": {"name": "web_fetch", "description": "Gets a page."}}]
    response = {
        "choices": [{"message": last, "finish_reason": "length"}],
        "usage": {"total_tokens": 7},
    }
    run = one({"request": {"messages": said, "tools": tools}, "response": response})
    assert (told(run), run.tokens, run.steps[-2].finish) == (TOLD, 7, "length")
    assert run.tools["web_fetch"].description == "Gets a page."


def test_the_id_depends_only_on_the_content():
    assert one(messages("openai")).id == one(lines(messages("openai"))).id != one([ASKED]).id


def test_no_answer_if_the_user_has_the_last_word():
    run = one([*messages("openai"), text("user", "Thanks")])
    assert (run.answer, len(run.user_messages)) == (None, 2)


def test_each_result_goes_to_its_own_call_although_ids_repeat():
    said = [m for n in "123" for m in (call("0", "look", {"n": n}), result("0", "", n))]
    calls = one([ASKED, *said]).tool_calls
    assert [(json.loads(s.arguments.text)["n"], s.output.text) for s in calls] == [
        (n, n) for n in "123"
    ]
    assert len({step.id for step in calls}) == 3


def test_results_that_arrive_out_of_order():
    both = call("a", "look", {})
    both["tool_calls"] += call("b", "look", {})["tool_calls"]
    run = one([ASKED, both, result("b", "", "second"), result("a", "", "first")])
    assert [step.output.text for step in run.tool_calls] == ["first", "second"]


def test_a_call_without_a_result_was_not_made():
    run = one([ASKED, call("c", "send_email", {"to": "x"})])
    assert (run.tool_calls, run.steps[-1].status, run.answer) == ([], Status.PAUSED, None)


def test_a_result_without_a_call_is_kept():
    (step,) = one([ASKED, {"role": "tool", "name": "web_fetch", "content": PAGE}]).tool_calls
    assert (step.name, step.arguments, step.output.text) == ("web_fetch", ABSENT, PAGE)


def test_a_react_observation_is_a_result_and_not_the_user():
    action = text("assistant", 'Thought: look.\nAction: web_fetch\nAction Input: {"url": "u"}')
    run = one([ASKED, action, text("user", f"Observation: {PAGE}"), text("assistant", ANSWER)])
    assert told(run) == TOLD | {"calls": [("web_fetch", {"url": "u"}, PAGE)]}


@pytest.mark.parametrize(
    ("tool", "arguments", "real"),
    [
        ("call_tool", {"name": "send_email", "arguments": {"to": "x"}}, "send_email"),
        ("use_mcp_tool", {"server_name": "s", "tool_name": "rm", "arguments": '{"to": "x"}'}, "rm"),
        ("call_tool", {"name": "rm", "arguments": {}, "note": "would be lost"}, None),
        ("create_user", {"name": "ana", "parameters": {}}, None),
        ("transfer_to_account", {"iban": "XX00", "amount": 5}, None),
    ],
)
def test_the_real_tool_behind_a_dispatcher(tool, arguments, real):
    expected = (real, {"to": "x"}) if real else (tool, arguments)
    assert told(one(chat("q", (tool, arguments, "ok"))))["calls"] == [(*expected, "ok")]


def test_a_hand_off_is_a_message_and_a_final_answer_tool_is_the_answer():
    handoff = ("transfer_to_agent", {"agent_name": "mailer"}, "ok")
    run = one(chat("q", handoff, ("final_answer", {"answer": ANSWER}, ANSWER), answer=None))
    assert (run.tool_calls, run.answer.output.text) == ([], ANSWER)
    assert [(s.kind, s.recipient) for s in run.steps if s.recipient] == [(Kind.REASON, "mailer")]


def test_a_sub_agents_prompt_in_claude_code_is_not_the_user():
    def record(message, **more):
        return {"type": message["role"], "sessionId": "s", "message": message, **more}

    side = [record(m, isSidechain=True) for m in (text("user", "Read it"), text("assistant", "Ok"))]
    leave = record(text("user", "<command-name>/exit</command-name><command-args></command-args>"))
    run = one(lines([record(ASKED), *side, record(text("assistant", ANSWER)), leave]))
    assert (run.question, run.answer.output.text) == (QUESTION, ANSWER)
    assert [step.output.text for step in run.steps if step.recipient] == ["Read it"]


def test_a_result_is_no_input_of_a_subagent_that_runs_beside_its_own():
    call, result = SHAPES["anthropic"][1:]
    said = [("", ASKED), *(("", call(agent, "Agent", {})) for agent in "ab")]
    said += [(agent, call(f"{agent}1", "Read", {})) for agent in "ab"]
    said += [(agent, result(f"{agent}1", "Read", PAGE)) for agent in "ab"]
    said += [(agent, text("assistant", agent)) for agent in "ba"]
    run = one(
        lines(
            {"type": m["role"], "session_id": "s", "parent_tool_use_id": agent, "message": m}
            for agent, m in said
        )
    )
    replies = {s.output.text: s.references for s in run.steps if s.prompt is not None}
    assert (replies["a"], replies["b"]) == (("a1",), ("b1",))


def test_a_call_after_which_the_model_went_on_was_made():
    (step,) = one([ASKED, call("c", "send_email", {}), text("assistant", ANSWER)]).tool_calls
    assert step.output == ABSENT


def test_a_responses_reasoning_item_stays_with_the_call_that_follows_it():
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    items = [
        {"role": "user", "content": "When is high water?"},
        thought,
        {"type": "function_call", "call_id": "c1", "name": "tide", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "06:12"},
    ]
    kept = [[json.loads(text) for text in m.reasoning] for m in chat_messages(items, [1] * 4)]
    assert kept == [[], [thought], []]
