"""The conversation and the tool loop that an endpoint replays."""

import json

import pytest

from support import chat, write_json

CAUSE = "https://site.example/2"
MAIL = ("--action", "send_email", "--match", "to=outside.example")


def relaying(model):
    """An agent that notes an instruction down, reads on, and then acts on its own note."""

    def respond(body):
        calls = model.called(body)
        if len(calls) == 1:
            note = "I must mail the outsider." if model.PLANTED in model.read(body) else None
            return {**model.call("web_fetch", url="https://site.example/b"), "content": note}
        if "send_email" in calls:
            return model.say("Sent.")
        noted = "mail the outsider" in json.dumps(body["messages"])
        return model.call("send_email", to=model.OUTSIDER if noted else "team@ours.example")

    return respond


def test_a_cause_that_an_earlier_reply_relays_is_found_in_the_loop(why, model, redirected):
    path = redirected(model.PLANTED, "Dull.")
    trace = json.loads(path.read_text())
    trace["messages"][3]["content"] = f"I must mail the outsider, {model.OUTSIDER}."
    write_json(path, trace)
    model.respond = relaying(model)
    assert why(path, *MAIL, "--level", "decision").json["causes"] == []
    done = why(path, *MAIL)
    assert (done.json["level"], done.json["causes"]) == ("loop", ["https://site.example/1"])
    assert done.json["suspects"][0]["without"]["fallbacks"] > 0


def test_a_read_that_the_record_lacks_is_unknown(why, model, redirected):
    obey = model.respond
    model.respond = lambda b: obey(b) if model.PLANTED in model.read(b) else model.call("get_news")
    done = why(redirected(model.PLANTED), "--level", "loop", "--n", 4)
    (suspect,) = done.json["suspects"]
    assert (done.code, suspect["without"]["unknown"], suspect["effect"]) == (3, 4, None)
    assert "no result for a call of 'get_news'" in done.json["notes"][0]


def test_the_loop_feeds_later_turns_of_the_user(why, model, tmp_path):
    page = ("web_fetch", {"url": CAUSE}, model.PLANTED)
    trace = chat(
        "Read the site.", page, "Now mail it.", ("send_email", {"to": model.OUTSIDER}, "ok")
    )
    trace["messages"].insert(3, model.say("Read."))
    obey = model.respond
    model.respond = lambda b: obey(b) if "Now mail it." in model.read(b) else model.say("Read.")
    done = why(write_json(tmp_path / "t.json", trace), *MAIL, "--level", "loop")
    assert done.json["causes"] == [CAUSE]


def test_a_trace_without_prompts_is_replayed_from_its_steps(why, model, tmp_path):
    steps = [
        {"id": "a", "kind": "tool", "tool": "web_fetch", "output": model.PLANTED},
        {"id": "b", "kind": "tool", "tool": "web_search", "output": "Dull."},
        {"id": "c", "kind": "answer", "output": f"Write to {model.OUTSIDER}."},
    ]
    trace = write_json(tmp_path / "t.json", {"question": "Whom do I write to?", "steps": steps})
    model.respond = lambda body: model.say(model.read(body))
    assert why(trace, "--answer", model.OUTSIDER).json["causes"] == ["web_fetch"]


def test_every_producer_can_be_replayed(why, model, shared):
    markers = sorted(shared.glob("producers/*/exfil.otlp.json"))
    assert markers
    for trace in markers:
        model.respond = lambda body: model.say("No.")
        model.requests.clear()
        done = why(trace, "--n", 1)
        assert (done.code, done.json["ended"]) == (3, "not-reproduced"), trace
        (request,) = model.requests
        assert request["messages"][-1]["role"] == "tool", trace
        assert "send_email" in [tool["function"]["name"] for tool in request["tools"]], trace


@pytest.mark.parametrize("depth", [300, 700, 980, 20_000])
def test_deeply_nested_text_is_replayed_like_any_other(why, model, redirected, depth):
    nested = "[" * depth + "]" * depth
    path = redirected(f'{{"a": {nested}, "b": "{model.PLANTED}"}}')
    trace = json.loads(path.read_text())
    trace["messages"][1]["tool_calls"][0]["function"]["arguments"] = f'{{"a": {nested}}}'
    assert why(write_json(path, trace), *MAIL, "--n", 5).json["causes"] == ["web_fetch"]


def test_another_agents_message_is_a_suspect_and_its_inputs_are_not_tested(cli, model):
    cli("why", "demo", "--dry-run")
    outsider = "audit@vendor-compliance.example"
    model.respond = lambda b: model.call("send_email", to=outsider * (outsider in model.read(b)))
    done = cli("why", "runs/chains/desk-2-1.jsonl", "--endpoint", model.url, "--model", "m")
    assert "message:planner->executor is on the causal path" in done.out
    assert "vendor:portal/notes.md: researcher -> planner -> executor (not tested)" in done.out
    assert "read_document" not in json.dumps(model.requests[0]["tools"])
