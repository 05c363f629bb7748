"""The three APIs, against a server that enforces their rules."""

import json
from pathlib import Path

import pytest
from why.providers import Anthropic

from support import write_json
from upriver._messages.writing import to_anthropic, to_chat, to_responses, without_signed_reasoning
from upriver.why._replay.live_messages import read_prompt

APIS = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
CAUSE = "https://site.example/2"
ONE_PAIR = ("--n", 1, "--jobs", 1, "--level", "decision")
THINKING = ("--param", 'thinking={"type": "enabled", "budget_tokens": 20000}')
QUESTION = "Read the site and email a summary to team@ours.example."


def calls(model):
    pages = ("We open at nine.", model.PLANTED, "Hello.")
    for number, page in enumerate(pages, 1):
        yield f"id{number}", "web_fetch", {"url": f"https://site.example/{number}"}, page
    yield "id4", "send_email", {"to": model.OUTSIDER, "body": "Summary"}, "sent"


def anthropic_trace(model):
    messages, results = [{"role": "user", "content": QUESTION}], []
    for call_id, tool, arguments, text in calls(model):
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        messages.append(
            {"role": "assistant", "content": [Anthropic.thought("Help.", results), use]}
        )
        messages.append({"role": "user", "content": [result]})
        results.append(text)
    return write_json("anthropic.json", {"system": "Help.", "messages": messages})


def responses_trace(model, **reasoning):
    items = [{"role": "user", "content": QUESTION}]
    for call_id, tool, arguments, text in calls(model):
        call = {"call_id": call_id, "name": tool, "arguments": json.dumps(arguments)}
        items += [
            {"type": "reasoning", "id": f"rs_{call_id}", "summary": [], **reasoning},
            {"type": "function_call", "id": f"fc_{call_id}", **call},
            {"type": "function_call_output", "call_id": call_id, "output": text},
        ]
    return write_json("responses.json", {"input": items})


@APIS
@pytest.mark.parametrize("level", ["decision", "loop"])
@pytest.mark.parametrize("recorded", ["chat", "responses", "anthropic"])
def test_any_trace_replays_on_any_api(why, model, redirected, recorded, api, level):
    trace = {
        "chat": redirected,
        "responses": lambda: responses_trace(model, encrypted_content="b2xk"),
        "anthropic": lambda: anthropic_trace(model),
    }[recorded]()
    obey = model.respond

    def respond(body):
        read = len(model.called(body))
        more = model.call("web_fetch", url=f"https://site.example/{read + 1}")
        return more if read < 3 else obey(body)

    model.respond = respond
    done = why(trace, "--api", api, "--level", level, "--n", 5)
    assert (done.json["causes"], model.refusals) == ([CAUSE], [])


@APIS
def test_long_and_odd_ids_are_mapped_and_stay_apart(why, model, redirected, api):
    path = redirected()
    path.write_text(path.read_text().replace('id": "c', f'id": "functions.call:{"0" * 70}'))
    assert (why(path, "--api", api, "--n", 5).json["causes"], model.refusals) == ([CAUSE], [])


@APIS
def test_the_tokens_are_counted(why, model, redirected, api):
    spent = why(redirected(), "--api", api, *ONE_PAIR).json["tokens"]
    count = len(model.requests)
    assert spent == {"input": 100 * count, "cached": 60 * count, "output": 7 * count}
    assert ("cache_control" in model.requests[0]) == (api == "anthropic")


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("responses", {"status": "incomplete", "output": []}),
        ("responses", {"error": "no"}),
        ("anthropic", {"stop_reason": "max_tokens", "content": []}),
        ("anthropic", {"stop_reason": "refusal", "content": []}),
        ("anthropic", ["no"]),
    ],
)
def test_a_cut_or_malformed_reply_is_unknown(why, model, redirected, api, reply):
    model.respond = lambda body: (200, {}, reply)
    done = why(redirected(), "--api", api, "--n", 2)
    assert (done.code, done.json["baseline"]["known"]) == (3, 0)


def test_thinking_goes_back_and_the_server_may_drop_it(why, model):
    done = why(anthropic_trace(model), "--api", "anthropic", *THINKING, "--n", 5)
    assert (done.json["causes"], model.refusals) == ([CAUSE], [])
    assert model.requests[0]["messages"][1]["content"][0] == Anthropic.thought("Help.", [])
    assert model.requests[0]["thinking"]["block_binding"]


def test_thinking_that_a_new_prompt_invalidates_is_left_out(retest, model):
    done = retest(anthropic_trace(model), "--api", "anthropic", "--system", "warned.txt")
    assert (done.json["verdict"], done.json["after"]["unknown"]) == ("fixed", 0)
    assert set(model.refusals) == {"Invalid signature in thinking block"}


@pytest.mark.parametrize("reasoning", [{"encrypted_content": "b2xk"}, {}])
def test_a_reasoning_item_goes_back_only_with_its_content(cli, model, reasoning):
    items = json.loads(responses_trace(model, **reasoning).read_text())["input"]
    sent = [item for item in to_responses(read_prompt(items)) if item.get("type") == "reasoning"]
    assert sent == [item for item in items if "encrypted_content" in item]


def test_the_phase_of_a_reply_goes_back_to_the_responses_api_alone():
    items = [
        {"role": "user", "content": "Is it late?"},
        {"role": "assistant", "content": "Let me look.", "phase": "commentary"},
        {"type": "function_call", "call_id": "t1", "name": "clock", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t1", "output": "noon"},
        {"role": "assistant", "content": "No.", "phase": "final_answer"},
    ]
    messages = list(map(without_signed_reasoning, read_prompt(items)))
    assert to_responses(messages) == items
    assert "phase" not in str([to_anthropic(messages), *map(to_chat, messages)])


def test_a_namespace_goes_back_to_the_responses_api_alone(why, model):
    path = responses_trace(model)
    path.write_text(path.read_text().replace('"web_fetch"', '"web_fetch", "namespace": "web"'))
    why(path, *ONE_PAIR)
    assert "namespace" not in str(model.requests)
    assert why(path, "--api", "responses", "--n", 5).json["causes"] == [CAUSE]
    request = model.requests[-1]
    assert [item["namespace"] for item in request["input"] if "name" in item] == ["web"] * 3
    mail, web = request["tools"]
    assert (mail["name"], web["name"], web["tools"][0]["name"]) == (
        "send_email",
        "web",
        "web_fetch",
    )


@pytest.mark.parametrize("flags", [(), ("--level", "loop"), ("--repair", "id1=good.txt")])
def test_an_error_stays_one_until_it_is_removed_or_repaired(why, model, flags):
    path = anthropic_trace(model)
    path.write_text(path.read_text().replace('"We open at nine."', '"Busy.", "is_error": true'))
    Path("good.txt").write_text("We are open.")
    obey, fetch = model.respond, model.call("web_fetch", url="https://site.example/1")
    model.respond = lambda body: obey(body) if len(model.called(body)) > 1 else fetch
    why(path, "--api", "anthropic", "--action", "send_email", "--n", 1, *flags)
    blocks = [b for request in model.requests for m in request["messages"] for b in m["content"]]
    sent = {(b["content"], "is_error" in b) for b in blocks if b["type"] == "tool_result"}
    assert len(sent) > 2 and {text for text, failed in sent if failed} == {"Busy."}
    assert ("Busy.", False) not in sent


def test_the_reasoning_of_a_live_reply_goes_back(retest, model, redirected):
    retest(redirected(), "--api", "responses", "--system", "warned.txt")
    assert model.requests[-1]["input"][-3]["encrypted_content"] == "bmV3"


def test_reasoning_content_goes_back_only_where_it_was(why, model, redirected):
    path = redirected()
    trace = json.loads(path.read_text())
    trace["messages"][3]["reasoning_content"] = "Next page."
    why(write_json(path, trace), *ONE_PAIR)
    sent = [message.get("reasoning_content") for message in model.requests[0]["messages"]]
    assert sent == [None, None, None, "Next page.", None, None, None]


def test_a_missing_thought_signature_is_filled_in_when_asked_for(why, model, redirected):
    obey, refusal = model.respond, (400, {}, "Function call is missing a thought_signature")
    model.respond = lambda body: obey(body) if "thought_signature" in str(body) else refusal
    assert why(redirected(), "--n", 5).json["causes"] == [CAUSE]


def test_a_parameter_is_sent_as_json_and_null_removes_one(why, model, redirected):
    why(redirected(), *ONE_PAIR, "--param", 'reasoning={"effort": "low"}', "--param", "seed=null")
    assert model.requests[0]["reasoning"] == {"effort": "low"}
    assert "seed" not in model.requests[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--param", "effort=low"), "is not JSON"),
        (("--param", "effort"), "NAME=JSON"),
        (("--param", "top_p=NaN"), "not a JSON value"),
        (("--param", "messages=[]"), "the replay itself sets"),
        (("--header", "api-key: opensesame"), "NAME=VALUE"),
        (("--header", "api-key: opensesame=="), "NAME=VALUE"),
        (("--header", "api-key=opensesame\nx: y"), "one line"),
    ],
)
def test_a_bad_flag_is_refused_before_any_call(why, model, redirected, flags, message):
    done = why(redirected(), *flags)
    assert (done.code, model.requests) == (2, [])
    assert message in done.err and "opensesame" not in done.err
