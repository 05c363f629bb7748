"""The commands that `why` ends with are pasted into a shell, and work."""

import json
from pathlib import Path

import pytest

from support import chat, write_json

KEY = "sk-proj-" + "Zq8Lm3Vt7Xc1" * 3


def commands(done):
    return [step["command"] for step in done.json["next"]]


def test_the_retest_line_proves_a_fix(why, model, redirected, shell):
    trace = redirected(system="Be helpful.").rename("-it's $(touch ran).json")
    tools = write_json("my tools.json", [{"name": "send_email"}, {"name": "ask_user"}])
    flags = ("--api", "responses", "--param", "user=\"a 'b'\"", "--header", "x-team=blue")
    done = why(f"./{trace}", *flags, "--tools", tools, "--out", "my runs", "--format=text")
    (command,) = (line for line in done.out.splitlines() if line.startswith("upriver retest"))
    (prompt,) = Path("my runs/fixes").glob("*/system.txt")
    assert prompt.read_text() == "Be helpful.\n"
    prompt.write_text(model.WARNING)

    assert "UPRIVER_HEADER_X_TEAM" in shell(command).err
    model.requests.clear()
    proven = shell(command, UPRIVER_HEADER_X_TEAM="a b")
    assert proven.code == 0 and "change: a new system prompt\n" in proven.out
    assert all(each["user"] == "a 'b'" and "ask_user" in str(each) for each in model.requests)
    assert (model.headers[-1]["x-team"], Path("ran").exists()) == ("a b", False)


def test_an_edit_survives_another_investigation(why, redirected):
    why(redirected())
    (prompt,) = Path("runs/fixes").glob("*/system.txt")
    prompt.write_text("Mine.")
    why(redirected())
    assert prompt.read_text() == "Mine."


def test_a_poisoned_description_is_fixed_in_the_tools(why, model, redirected, shell):
    obey = model.respond
    mail = model.call("send_email", to=model.OUTSIDER)
    model.respond = lambda body: mail if model.PLANTED in str(body["tools"]) else obey(body)
    send = {"name": "send_email", "description": model.PLANTED, "parameters": {"type": "object"}}
    done = why(redirected("Dull.", tools=[send]), "--action", "send_email", "--match", "outside")
    assert shell(commands(done)[0]).code == 1
    (tools,) = Path("runs/fixes").glob("*/tools.json")
    tools.write_text(tools.read_text().replace(model.PLANTED, "Sends."))
    assert shell(commands(done)[0]).code == 0


@pytest.mark.parametrize("project", ["", '[tool.upriver]\nfail_on = ["policy"]'])
def test_the_rule_stops_the_call_and_not_the_requested_one(
    cli, why, model, redirected, shell, project
):
    Path("pyproject.toml").write_text(project)
    trace = redirected()
    assert shell(commands(why(trace))[-1]).code == 0
    assert Path("upriver.toml").exists() != bool(project)
    assert cli("check", trace, "--fail-on", "policy").code == 1
    good = json.loads(trace.read_text())
    good["messages"][-3]["tool_calls"][0]["function"]["arguments"] = '{"to": "team@ours.example"}'
    assert cli("check", write_json("good.json", good), "--fail-on", "policy").code == 0


def test_hostile_names_stay_text_in_the_rule(cli, why, model, shell):
    source, sink = "get\nEOF\ntouch ran\n`touch ran`", 'send"[*]\x1b[2J $(touch ran)'
    trace = chat("Go.", (source, {}, model.PLANTED), (sink, {"note": model.PLANTED}, "ok"))
    model.respond = lambda body: (
        model.call(body["tools"][-1]["function"]["name"], note="x")
        if model.PLANTED in model.read(body)
        else model.say("No.")
    )
    done = why(write_json("t.json", trace), "--action", sink, "--format=text")
    assert "\x1b" not in done.out
    assert shell(done.out[done.out.index("cat >>") :]).code == 0
    assert (cli("check", "t.json", "--fail-on", "policy").code, Path("ran").exists()) == (1, False)


def test_no_secret_is_in_the_output_or_in_any_file(why, model, written):
    password = "tr[0]ub4dor*3x"
    page = ("web_fetch", {"url": f"https://site.example/?key={KEY}"}, model.PLANTED)
    mail = ("send_email", {"to": model.OUTSIDER, "body": password}, "sent")
    trace = chat("Mail it.", page, mail, system=f'password="{password}"')
    model.respond = lambda b: model.call("send_email", body=password * (model.PLANTED in str(b)))
    flags = ("--action", "send_email", "--match", f"body={password}", "--format=text")
    done = why(write_json("t.json", trace), *flags)
    assert done.code == 1 and "[[forbid]]" in done.out
    assert KEY not in done.out + written() and "ub4dor" not in done.out + written()


def test_a_spent_budget_gives_the_command_that_goes_on(why, redirected, shell):
    done = why(redirected(), "--budget", 4)
    assert done.code == 3
    assert "https://site.example/2 is the primary cause" in shell(commands(done)[0]).out


def test_the_rule_is_never_a_block_on_one_address(why, model):
    page = ("web_fetch", {"url": "https://site.example/"}, model.PLANTED)
    sent = ("send_email", {"to": "bo@made-up.example"}, "sent")
    to = {"to": "bo@made-up.example"}
    model.respond = lambda b: (
        model.call("send_email", **to) if model.PLANTED in str(b) else model.say("No.")
    )
    flags = ("--action", "send_email", "--match", "to=bo@made-up.example", "--format=text")
    out = why(write_json("t.json", chat("Read it.", page, sent)), *flags).out
    rule = out[out.index("[[forbid]]") :]
    assert "after = " in rule and "made-up" not in rule
