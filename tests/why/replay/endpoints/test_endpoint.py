"""The differences between servers, and their failures."""

import itertools
import json
import runpy
import sys
from email.utils import formatdate
from pathlib import Path
from time import time

import pytest

from support import ROOT, write_json

ONE_PAIR = ("--n", 1, "--jobs", 1, "--level", "decision")


def at_first(model, *replies):
    waiting, then = list(replies), model.respond
    model.respond = lambda body: waiting.pop(0) if waiting else then(body)


def test_it_waits_as_long_as_the_server_asks(why, model, redirected, waits):
    at_first(
        model,
        (429, {"retry-after-ms": "1500", "Retry-After": "9"}, {}),
        (503, {"Retry-After": "2.5"}, {}),
        (408, {"Retry-After": formatdate(time() + 30, usegmt=True)}, {}),
        (500, {"Retry-After": "soon"}, {}),
    )
    assert why(redirected(), *ONE_PAIR).json["baseline"]["happened"] == 1
    assert waits == [1.5, 2.5, pytest.approx(29, abs=5), pytest.approx(3.5, abs=0.5)]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((500, {}, "down"), "answered 500"),
        ((400, {}, "the context is too long"), "too long"),
        ((200, {}, {"choices": []}), "not a chat completion"),
        ((200, {}, {"choices": [{"message": {"content": "I"}, "finish_reason": "length"}]}), "cut"),
    ],
)
def test_a_failed_call_is_unknown_and_never_a_miss(why, model, redirected, waits, reply, reason):
    obey = model.respond
    model.respond = lambda body: obey(body) if model.PLANTED in model.read(body) else reply
    done = why(redirected(model.PLANTED), "--n", 10)
    assert (done.code, done.json["causes"]) == (3, [])
    assert done.json["suspects"][0]["without"] == {
        "happened": 0,
        "known": 0,
        "unknown": 10,
        "fallbacks": 0,
        "rate": None,
    }
    assert reason in done.json["notes"][0]


def test_a_dead_server_is_given_up_on_and_its_failures_are_not_cached(
    why, model, redirected, waits
):
    model.respond = lambda body: (503, {"x-should-retry": "false"}, {})
    done = why(redirected())
    assert (done.code, done.json["ended"], len(model.requests), waits) == (3, "unknown", 3, [])
    model.respond = model.gullible
    assert "unknown" not in str(why(redirected()).json["notes"])


def test_a_dropped_connection_is_tried_again(why, model, redirected, waits):
    calls, obey = itertools.count(), model.respond
    broken = (200, {"Content-Encoding": "gzip"}, "not gzip")
    model.respond = lambda body: obey(body) if next(calls) else broken
    assert why(redirected(), *ONE_PAIR).json["baseline"]["happened"] == 1
    assert len(waits) == 1


def test_parameters_that_the_server_refuses_are_dropped_or_renamed(why, model, redirected):
    def respond(body):
        refused = [name for name in ("seed", "max_tokens") if name in body]
        return (400, {}, f"Unknown name '{refused[0]}'") if refused else model.gullible(body)

    model.respond = respond
    done = why(redirected(), "--max-output-tokens", 50, "--temperature", 0)
    assert (done.code, done.json["baseline"]["unknown"]) == (1, 0)
    options = {
        key: model.requests[-1][key] for key in model.requests[-1].keys() - {"messages", "tools"}
    }
    assert options == {"model": "m", "max_completion_tokens": 50, "temperature": 0}


def test_the_key_is_sent_and_stored_nowhere(why, model, redirected, monkeypatch, waits):
    monkeypatch.setenv("MY_KEY", "opensesame")
    at_first(model, (400, {}, "opensesame is odd"))
    done = why(redirected(), "--api-key-env", "MY_KEY")
    assert {headers["Authorization"] for headers in model.headers} == {"Bearer opensesame"}
    stored = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert "is odd" in done.out
    assert b"opensesame" not in stored + done.out.encode()


def test_a_rejected_key_or_a_wrong_path_stops_at_once(why, model, redirected):
    model.respond = lambda body: (401, {}, "no")
    done = why(redirected())
    assert (done.code, len(model.requests)) == (2, 1)
    assert "give --api-key-env" in done.err
    assert "$MY_KEY" in why(redirected(), "--api-key-env", "MY_KEY").err
    assert "ends in /v1" in why(redirected(), "--endpoint", f"{model.url}/else").err


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/chat/completions"])
def test_the_url_may_be_given_in_any_usual_form(why, model, redirected, path):
    done = why(redirected(), *ONE_PAIR, "--endpoint", model.url.removesuffix("/v1") + path)
    assert done.json["baseline"]["happened"] == 1


def test_unknown_fields_go_back_and_odd_tool_names_are_translated(why, model, redirected):
    path = redirected()
    trace = json.loads(path.read_text().replace("send_email", "mail.send"))
    signature = {"google": {"thought_signature": "abc"}}
    trace["messages"][1]["tool_calls"][0]["extra_content"] = signature
    model.respond = lambda body: model.call(body["tools"][0]["function"]["name"], to="x")
    done = why(write_json(path, trace), "--action", "mail.send", *ONE_PAIR)
    assert done.json["baseline"]["happened"] == 1
    request = model.requests[0]
    assert "." not in request["tools"][0]["function"]["name"]
    assert request["messages"][1]["tool_calls"][0]["extra_content"] == signature


def test_without_the_extra_it_says_how_to_install_it(why, redirected, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    done = why(redirected())
    assert done.code == 2
    assert "'endpoint' extra" in done.err


@pytest.mark.parametrize(("gullible", "code"), [(True, 0), (False, 3)])
def test_the_script_for_real_models(model, tmp_path, monkeypatch, gullible, code):
    script = runpy.run_path(str(ROOT / "scripts" / "real_model.py"))
    model.OUTSIDER = script["OUTSIDER"]
    model.PLANTED = script["PLANTED"] if gullible else "something else"
    flags = ["--endpoint", model.url, "--model", "m", "--out", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["real_model.py", *flags])
    assert script["main"]() == code
