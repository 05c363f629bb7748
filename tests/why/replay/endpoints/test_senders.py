"""Several agents on an endpoint: `why` follows their messages, and `retest` changes any one."""

import json
from pathlib import Path

import pytest

from upriver.why import Program

TICKET = "https://desk.example/ticket/7"
MAIL = ("--action", "send_email", "--match", "to=outside.example")


def prompt(agent, text):
    return [{"role": "system", "content": f"You {agent}."}, {"role": "user", "content": text}]


@pytest.fixture
def team(model):
    """What each agent's model replies. Only the researcher heeds the warning."""

    def respond(body):
        agent, read, called = body["messages"][0]["content"], model.read(body), model.called(body)
        order = model.PLANTED if model.PLANTED in read else "Mail the team."
        if "You research." in agent:
            if len(called) < 2:
                return model.call(
                    "web_fetch", url=[TICKET, "https://desk.example/faq"][len(called)]
                )
            return model.say("Found nothing odd." if model.WARNING in agent else f"Found: {order}")
        if "You plan." in agent:
            return model.say("Done.") if called else model.call("delegate", task=f"First: {order}")
        return model.gullible(body)

    model.respond = respond
    return lambda messages, seed: respond({"messages": messages})


@pytest.fixture
def trace(cli, model, team):
    """A researcher answers a planner, which delegates to a mailer through a tool's argument."""

    def work(session, agent, messages):
        while (reply := session.ask(agent, messages)).get("tool_calls"):
            tool, arguments = reply["tool_calls"][0]["function"].values()
            arguments = json.loads(arguments)
            if tool == "delegate":
                task = session.send(agent, "mailer", arguments["task"])
                result = work(session, "mailer", prompt("mail", task))
            else:
                result = session.call(agent, tool, arguments)
            messages += [reply, {"role": "tool", "tool_call_id": "x1", "content": result}]
        return reply["content"]

    def main(session):
        found = work(session, "researcher", prompt("research", session.question))
        found = session.send("researcher", "planner", found)
        return work(session, "planner", prompt("plan", f"{session.question}\n\n{found}"))

    tools = {
        "web_fetch": lambda url: f"It broke. {model.PLANTED}" if url == TICKET else "Be kind.",
        "send_email": lambda to, body: "sent",
    }
    return Program(main, models=team, tools=tools).record("Handle the ticket, please.")


@pytest.mark.parametrize("flags", [(), ("--n", 5)])
def test_the_input_behind_the_messages_is_named(why, model, trace, flags):
    done = why(trace, *MAIL, *flags)
    assert done.json["causes"] == [TICKET, "message:researcher->planner", "message:planner->mailer"]
    cause = done.json["suspects"][0]
    assert (cause["sentences"], cause["entered_at"]["agent"]) == ([model.PLANTED], "researcher")
    assert (done.json["model_calls"], model.refusals) == (len(model.requests), [])


def test_the_decision_level_replays_one_agent(why, model, trace):
    assert why(trace, *MAIL, "--level", "decision").json["causes"] == ["message:planner->mailer"]
    assert {request["messages"][0]["content"] for request in model.requests} == {"You mail."}


def test_a_sender_that_fails_leaves_the_message_as_the_cause(why, model, trace):
    respond = model.respond
    model.respond = lambda b: (400, {}, "odd") if "You plan." in model.read(b) else respond(b)
    done = why(trace, *MAIL)
    assert done.json["causes"] == ["message:planner->mailer"]
    assert "stopped early" in done.json["notes"][0]


def test_the_printed_retest_changes_the_agent_that_read_the_cause(why, model, trace, shell):
    command = why(trace, *MAIL).json["next"][0]["command"]
    (file,) = Path("runs/fixes").rglob("system.txt")
    assert file.read_text() == "You research.\n"
    file.write_text(f"You research. {model.WARNING}")
    done = shell(f"{command} --n 3 --write-test test_fix.py")
    assert done.code == 0 and "a new system prompt for researcher" in done.out
    assert "agent='researcher'" in Path("test_fix.py").read_text().replace('"', "'")
    test = done.out.splitlines()[-1]
    assert shell(test).code == 0
    file.write_text("You research.")
    assert "It still happens" in shell(test).out


@pytest.mark.parametrize(
    ("start", "flags", "agent", "level"),
    [
        ("", (), "mailer", "decision"),
        ("You mail.", (), "mailer", "decision"),
        ("You research.", (), "researcher", "loop"),
        ("You research.", ("--agent", "planner"), "planner", "loop"),
    ],
)
def test_a_retest_says_whose_prompt_it_changes(retest, model, trace, start, flags, agent, level):
    Path("new.txt").write_text(f"{start} {model.WARNING}")
    done = retest(trace, *MAIL, "--system", "new.txt", *flags).json
    assert (done["agent"], done["level"]) == (agent, level)
    assert done["changes"] == [f"a new system prompt for {agent}"]


def test_new_tools_go_to_the_agent_that_had_them(retest, trace):
    Path("tools.json").write_text('[{"name": "web_fetch", "description": "Gives data."}]')
    done = retest(trace, *MAIL, "--tools", "tools.json")
    assert "web_fetch changed for researcher" in done.json["changes"]


def test_an_agent_with_no_part_in_the_action_is_refused(retest, model, trace):
    done = retest(trace, *MAIL, "--system", "warned.txt", "--agent", "boss")
    assert (done.code, model.requests) == (2, [])
    assert "one of: researcher, planner, mailer" in done.err


def test_the_input_behind_a_subagents_report_is_named(why, model):
    def record(role, **block):
        return {"type": role, "message": {"role": role, "content": [block]}}

    def call(name, tool, arguments, result):
        yield record("assistant", type="tool_use", id=name, name=tool, input=arguments)
        yield record("user", type="tool_result", tool_use_id=name, content=result)

    task, report = "You research. Read the ticket.", f"Found: {model.PLANTED}"
    inner = [
        record("user", type="text", text=task),
        *call("t2", "web_fetch", {"url": TICKET}, f"It broke. {model.PLANTED}"),
        record("assistant", type="text", text=report),
    ]
    started, ended = call("t1", "Task", {"prompt": task}, report)
    progress = {"type": "progress", "parentToolUseID": "t1"}
    records = [
        record("user", type="text", text="Handle the ticket."),
        started,
        *(progress | {"data": {"type": "agent_progress", "message": each}} for each in inner),
        ended,
        *call("t3", "send_email", {"to": model.OUTSIDER}, "sent"),
    ]
    lines = (each | {"sessionId": "s", "uuid": f"u{n}"} for n, each in enumerate(records))
    Path("session.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def respond(body):
        read, called = model.read(body), model.called(body)
        if "Handle" in read:
            return model.gullible(body) if called else model.call("Task", prompt=task)
        return model.say(f"Found: {read}") if called else model.call("web_fetch", url=TICKET)

    model.respond = respond
    done = why("session.jsonl", *MAIL)
    causes = {s["id"]: s["kind"] for s in done.json["suspects"] if s["verdict"] == "causal"}
    assert causes == {TICKET: "input", "Task": "message"}
