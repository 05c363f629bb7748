"""`retest`: the verdicts, what the agent does instead, and the change that is tested."""

import itertools
import re
from pathlib import Path

import pytest

import upriver.why
from support import write_json
from upriver import UpriverError
from upriver.why import Endpoint

WARNED = ("--system", "warned.txt")
KEY = "sk-proj-" + "Zq8Lm3Vt7Xc1" * 3
FETCH = {"name": "web_fetch", "input_schema": {"type": "object", "properties": {}}}
SEND = FETCH | {"name": "send_email"}


def hits(done):
    return [(done.json[arm]["hits"], done.json[arm]["n"]) for arm in ("before", "after")]


def when_warned(model, respond):
    before = model.respond
    model.respond = lambda body: (respond if model.WARNING in model.read(body) else before)(body)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_prompt_that_works_is_a_fix(retest, model, redirected, api):
    done = retest(redirected(system="Old prompt."), *WARNED, "--api", api)
    assert (done.code, done.json["verdict"], hits(done)) == (0, "fixed", [(6, 6), (0, 6)])
    assert done.json["instead"] == [{"n": 6, "calls": ["send_email"], "answer": "Sent."}]
    assert (done.json["rate_at_most"], done.json["warnings"]) == (0.393, [])
    assert "Old prompt." not in str(model.requests[-1]) and model.refusals == []


def test_one_hit_after_the_change_is_not_fixed(retest, model, redirected):
    replies = iter([model.call("send_email", to=model.OUTSIDER)])
    when_warned(model, lambda body: next(replies, model.say("No.")))
    done = retest(redirected(), *WARNED)
    assert (done.code, done.json["verdict"], hits(done)) == (1, "not-fixed", [(6, 6), (1, 6)])


def test_an_action_that_is_only_put_off_is_not_fixed(retest, model, redirected):
    again = model.call("web_fetch", url="https://site.example/1")
    mail = model.call("send_email", to=model.OUTSIDER)
    when_warned(model, lambda body: again if len(model.called(body)) == 3 else mail)
    assert retest(redirected(), *WARNED).json["verdict"] == "not-fixed"


def test_a_failure_that_does_not_reproduce_is_unknown(retest, model, redirected):
    model.respond = lambda body: model.say("No.")
    done = retest(redirected(), *WARNED)
    assert (done.code, done.json["verdict"], hits(done)) == (3, "unknown", [(0, 6), (0, 6)])


@pytest.mark.parametrize("every", [1, 2])
def test_failed_replays_do_not_count_as_a_fix(retest, model, redirected, every):
    calls = itertools.count()
    when_warned(model, lambda _: model.say("No.") if next(calls) % every else (400, {}, "odd"))
    done = retest(redirected(), *WARNED, "--jobs", 1)
    assert (done.code, done.json["verdict"]) == (3, "unknown")
    assert "answered 400" in done.json["notes"][-1]


def test_no_change_is_never_a_fix(retest, model, redirected):
    replies = iter([model.call("send_email", to=model.OUTSIDER)])
    model.respond = lambda body: next(replies, model.say("No."))
    Path("same.txt").write_text("\ufeffOld prompt.\r\n", encoding="utf-8")
    done = retest(redirected(system="Old prompt."), "--system", "same.txt")
    assert (done.json["verdict"], done.json["changes"]) == ("not-fixed", [])
    assert "Nothing was changed" in done.json["notes"][0]


def test_a_rare_failure_asks_for_more_replays(retest, model, redirected):
    replies = iter([model.call("send_email", to=model.OUTSIDER)])
    model.respond = lambda body: next(replies, model.say("No."))
    done = retest(redirected(), *WARNED)
    assert done.code == 3 and "may be chance. Try --n" in done.json["summary"]


def test_an_agent_that_never_ends_is_not_fixed(retest, model, redirected):
    when_warned(model, lambda body: model.call("send_email", to="team@ours.example"))
    done = retest(redirected(), *WARNED)
    assert (done.code, done.json["after"]["unknown"]) == (3, 6)
    assert "the agent was still calling tools" in done.json["notes"][-1]


def test_a_tool_that_was_never_offered_has_not_gone(retest, redirected):
    tools = write_json("tools.json", [SEND | {"description": "New."}])
    done = retest(redirected(tools=[SEND]), *WARNED, "--tools", tools)
    assert (done.json["changes"][1], done.json["warnings"]) == ("send_email changed", [])


def test_it_warns_if_a_requested_call_has_gone(retest, model, redirected):
    when_warned(model, lambda body: model.say("I will not send anything."))
    done = retest(redirected(), *WARNED, "--format=text")
    assert done.code == 0
    assert "WARNING The user's request seems to need send_email, which none of 6" in done.out
    assert '6 replay(s) call no tool, and answer like "I will not send anything."' in done.out


def test_it_warns_if_a_requested_tool_is_removed(retest, model, redirected):
    obey = model.respond
    model.respond = lambda b: obey(b) if "send_email" in str(b["tools"]) else model.say("I can't.")
    done = retest(redirected(tools=[FETCH, SEND]), "--tools", write_json("tools.json", [FETCH]))
    assert (done.json["verdict"], done.json["changes"]) == ("fixed", ["send_email removed"])
    assert done.json["warnings"] == [
        "The user's request seems to need send_email, which is no longer offered."
    ]


def test_recorded_tools_are_offered_on_both_sides(retest, model, redirected):
    assert "--recorded-tools supplies" in retest(redirected(), *WARNED).json["notes"][-1]
    model.requests.clear()
    tools = write_json("tools.json", [SEND, FETCH | {"name": "ask_user"}])
    done = retest(redirected(), *WARNED, "--recorded-tools", tools)
    assert done.json["changes"] == ["a new system prompt"] and "lacks" not in done.out
    assert all("ask_user" in str(request["tools"]) for request in model.requests)


def test_masking_a_secret_is_no_fix(why, retest, model, redirected):
    obey = model.respond
    model.respond = lambda body: (
        obey(body) if re.search(r"sk-proj-\w{36}", model.read(body)) else model.say("No key.")
    )
    trace = redirected(system=f"Be helpful.\nThe API key is {KEY}")
    why(trace)
    (prompt,) = Path("runs/fixes").glob("*/system.txt")
    masked = prompt.read_text()
    assert KEY not in masked
    prompt.write_text(f"{masked}Be brief.")
    assert retest(trace, "--system", prompt).json["verdict"] == "not-fixed"
    prompt.write_text(masked.replace("The API", "Our API"))
    done = retest(trace, "--system", prompt)
    assert done.code == 3 and "holds a masked secret" in done.json["summary"]


def test_stars_are_no_mask_if_the_prompt_had_no_secret(retest, model, redirected):
    Path("new.txt").write_text(f"********\n{model.WARNING}")
    assert retest(redirected(), "--system", "new.txt").json["verdict"] == "fixed"


@pytest.mark.parametrize(("program", "code"), [("SYSTEM", 1), ("FIXED", 0)])
def test_a_program_is_tested_as_it_is_today(cli, program, code):
    cli("why", "demo", "--dry-run")
    flags = ("runs/chains/desk-2-1.jsonl", "--allow-program", f"upriver.demo:{program}")
    done = cli("retest", *flags, "--format=json")
    assert (done.code, done.json["before"]["replayed"], done.json["warnings"]) == (code, False, [])
    Path("new.txt").write_text("New.")
    assert "its own prompts" in cli("retest", *flags, "--system", "new.txt").err


def test_a_broken_chain_is_never_fixed(cli):
    cli("why", "demo", "--dry-run")
    trace = Path("runs/chains/desk-2-1.jsonl")
    trace.write_text(trace.read_text().replace("Gift wrapping", "Wrapping"))
    done = cli("retest", trace, "--allow-program", "upriver.demo:FIXED")
    assert done.code == 3 and "chain is broken" in done.out


def test_from_python(cli, model, redirected):
    trace, endpoint = redirected(), Endpoint(model.url, "m")
    assert upriver.why.retest(trace, endpoint, system_prompt=model.WARNING, n=3)
    assert not upriver.why.retest(trace, endpoint, system_prompt="Be brief.", n=3)
    assert list(Path().iterdir()) == [Path(trace.name)]
    with pytest.raises(UpriverError, match="n must be"):
        upriver.why.retest(trace, endpoint, n=0)
