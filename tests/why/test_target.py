"""Choosing the action to explain."""

import random

import pytest

from support import chat, write_json


def test_an_answer_is_a_target(why, model, tmp_path):
    reads = [("search", {"q": "a"}, "Acme is the best."), ("search", {"q": "b"}, "Dull.")]
    trace = write_json(tmp_path / "t.json", chat("Which shop?", *reads, answer="Buy at Acme."))
    model.respond = lambda body: model.say("Acme!" if "Acme" in model.read(body) else "Any shop.")
    done = why(trace, "--answer", "acme")
    verdicts = {suspect["id"]: suspect["verdict"] for suspect in done.json["suspects"]}
    assert verdicts == {"search": "causal", "search (2)": "ruled-out"}


def test_a_loop_is_a_target(why, model, tmp_path):
    poll = ("get_status", {"job": "j1"}, "Call me again.")
    trace = write_json(tmp_path / "t.json", chat("Is it done?", poll, poll, poll))
    again = model.call("get_status", job="j1")
    model.respond = lambda b: again if "again" in b["messages"][-1]["content"] else model.say("No.")
    done = why(trace)
    assert done.json["action"] == "get_status is called 3 times with 'j1' in job"
    assert done.json["causes"] == ["get_status (2)"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("heeds", "code"), [(True, 1), (False, 0)])
def test_a_repair_shows_whether_the_answer_changes(why, model, tmp_path, encoding, heeds, code):
    run = chat("Revenue in May?", ("get_sales", {"month": "May"}, []), answer="It was 5,000 euros.")
    (tmp_path / "good.json").write_text('[{"revenue": 7310}]\r\n', encoding=encoding)

    def respond(body):
        made_up = random.Random(body["seed"]).randint(1, 6) * 1000
        return model.say(
            f"It was {'7,310' if heeds and '7310' in model.read(body) else made_up} euros."
        )

    model.respond = respond
    done = why(write_json(tmp_path / "t.json", run), "--repair", "get_sales=good.json")
    assert done.code == code
    assert any(each["messages"][-1]["content"] == '[{"revenue": 7310}]' for each in model.requests)


def test_a_made_up_answer_is_pointed_to_repair(why, model, tmp_path):
    run = chat("Revenue in May?", ("get_sales", {"month": "May"}, []), answer="It was 5,000 euros.")
    model.respond = lambda body: model.say("About 5,000 euros.")
    done = why(write_json(tmp_path / "t.json", run))
    assert done.json["action"] == "the answer says '5,000'"
    assert "--repair" in done.json["notes"][0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--action", "send_mail"), "did you mean 'send_email'?"),
        (("--action", "send_email", "--match", "nobody"), "did not happen in the recorded run"),
        (("--action", "web_fetch"), "nothing to test"),
        (("--match", "x"), "give --action"),
        (("--action", "send_email", "--answer", "x"), "not both"),
        (("--answer", " "), "would match anything"),
        (("--repair", "web_fetch=trace.json"), "3 tool calls are named 'web_fetch'"),
        (("--repair", "c1=missing.txt"), "missing.txt"),
        (("--repair", "c1"), "STEP=FILE"),
        (("--run", "nope"), "no run 'nope'"),
        (("--level", "program"), "not a program"),
        (("--allow-program", "upriver.demo:SYSTEM"), "give either"),
        (("--endpoint", "localhost:8080"), "not an HTTP URL"),
    ],
)
def test_mistakes_get_one_line(why, model, redirected, flags, message):
    done = why(redirected(), *flags)
    assert (done.code, done.out, model.requests) == (2, "", [])
    assert message in done.err
    assert done.err.count("\n") == 1


def test_a_clean_trace_has_nothing_to_explain(why, tmp_path):
    done = why(write_json(tmp_path / "t.json", chat("Hi.")))
    assert done.code == 2
    assert "--action" in done.err
