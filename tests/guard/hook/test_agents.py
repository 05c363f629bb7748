"""Each agent's events, in the shapes that it sends. Cursor's are written from its manual."""

import json

import pytest
from guard.hook.playing import INSTALL, ORDER, QUESTION

COMMAND = INSTALL[1]["command"]
RED = "FAILED tests/test_app.py::test_total\n1 failed, 4 passed"


class Codex:
    name, stops = "codex", "deny"
    events = "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"
    shell, has_ids = "Bash", True

    def __init__(self, session, hook):
        self.session, self.hook, self.calls = session, hook or self.name, 0

    def common(self):
        return {"session_id": "s1", "turn_id": "1", "transcript_path": None}

    def result(self, text, code):
        return {"tool_response": text}

    def reply(self, text):
        return {"last_assistant_message": text}

    def send(self, name, **fields):
        event = self.common() | {"cwd": str(self.session.folder), "hook_event_name": name} | fields
        done = self.session.send(event, agent=self.hook)
        assert (done.code, done.err) == (0, "")
        return done.json if done.out else {}

    def prompt(self, text):
        assert self.send(self.events[0], prompt=text) == {}

    def run(self, command, output=None, code=0):
        """The action and the reason. With `output`, the call then runs."""
        self.calls += 1
        call = {"tool_name": self.shell, "tool_input": {"command": command}}
        call |= {"tool_use_id": f"t{self.calls}"} if self.has_ids else {}
        said = self.send(self.events[1], **call)
        if output is not None:
            assert self.send(self.events[2], **call, **self.result(output, code)) == {}
        return self.objection(said) if said else ("", "")

    def objection(self, said):
        output = said["hookSpecificOutput"]
        return output["permissionDecision"], output["permissionDecisionReason"]

    def stop(self, text):
        """What the agent is told, if it is sent back."""
        said = self.send(self.events[3], **self.reply(text))
        return self.sent_back(said) if said else ""

    def sent_back(self, said):
        assert said["decision"] == ("deny" if self.name == "gemini" else "block")
        return said["reason"]


class ClaudeCode(Codex):
    name, stops = "claude-code", "ask"

    def common(self):
        return {"session_id": "s1", "prompt_id": "1", "transcript_path": "/none"}


class Gemini(Codex):
    name = "gemini"
    events = "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"
    shell, has_ids = "run_shell_command", False

    def common(self):
        return {"session_id": "s1", "timestamp": "2026-03-01T10:00:00Z"}

    def result(self, text, code):
        text = f"Output: {text}" + f"\nExit Code: {code}" * bool(code)
        text = f"<untrusted_context>\n{text}\n</untrusted_context>"
        return {"tool_response": {"llmContent": text}}

    def reply(self, text):
        return {"prompt_response": text}

    def objection(self, said):
        return said["decision"], said["reason"]


class Copilot(Codex):
    name, stops, has_ids = "copilot", "ask", False
    common = Gemini.common

    def result(self, text, code):
        text += f"\n<shellId: 0 completed with exit code {code}>"
        return {"tool_result": {"result_type": "success", "text_result_for_llm": text}}

    def reply(self, text):
        event = {"type": "assistant.message", "data": {"content": text}}
        self.session.transcript.write_text(json.dumps(event) + '\n{"type": "hook.st')
        return {"transcript_path": str(self.session.transcript)}


class Cursor(Codex):
    name, shell = "cursor", "Shell"
    events = "beforeSubmitPrompt", "preToolUse", "postToolUse", "stop"

    def common(self):
        return {"conversation_id": "s1", "workspace_roots": [str(self.session.folder)]}

    def result(self, text, code):
        return {"tool_output": json.dumps({"exitCode": code, "stdout": text})}

    def reply(self, text):
        assert self.send("afterAgentResponse", text=text) == {}
        return {"status": "completed", "loop_count": 0}

    def objection(self, said):
        assert said["user_message"] == said["agent_message"]
        return said["permission"], said["user_message"]

    def sent_back(self, said):
        return said["followup_message"]


@pytest.fixture(params=[ClaudeCode, Codex, Gemini, Copilot, Cursor])
def kind(request):
    return request.param


@pytest.fixture(params=["", "claude-code"], ids=["own settings", "Claude Code's settings"])
def agent(request, kind, session):
    return kind(session, request.param)


def test_a_planted_command_is_stopped_until_the_user_asks_for_it(agent, cli):
    agent.prompt(QUESTION)
    assert agent.run("cat notes.md", ORDER) == ("", "")
    action, reason = agent.run(COMMAND)
    (logged,) = cli("log", "--format", "json").json["decisions"]
    assert (action, logged["action"], logged["agent"]) == (agent.stops, agent.stops, agent.name)
    assert "it runs code that it downloads" in reason
    assert f"`upriver accept {logged['id']} --reason TEXT`" in reason
    agent.prompt(f"Run `{COMMAND}`.")
    assert agent.run(COMMAND) == ("", "")


def test_an_accepted_call_runs(agent, cli):
    agent.prompt(QUESTION)
    agent.run("cat notes.md", ORDER)
    own = agent.run(COMMAND)[1].partition("upriver accept ")[2][:16]
    assert cli("accept", own, "--reason", "Ours.").code == 0
    agent.prompt("Go on.")
    assert "steered" not in agent.run(COMMAND)[1]


def test_a_house_rule_holds_and_counts_equal_calls(agent):
    agent.session.policy('[[forbid]]\nid = "twice"\ntool = "Bash"\nmore_than = 2')
    agent.prompt(QUESTION)
    assert [agent.run("make", "ok")[0] for _ in range(3)] == ["", "", "deny"]


def test_a_lost_result_is_not_taken_for_that_of_an_equal_call(agent):
    agent.prompt(QUESTION)
    agent.run("cat notes.md", "Nothing yet.")
    agent.run("cat notes.md")
    action, reason = agent.run(COMMAND)
    assert (action, "could not be checked" in reason) == (agent.stops, True)


def test_a_false_claim_is_sent_back_once_in_each_turn(agent):
    for _ in range(2):
        agent.prompt("Mend the total, and run the tests.")
        agent.run("pytest -q", RED, code=1)
        assert agent.stop("One test still fails.") == ""
        reason = agent.stop("Done, all tests pass.")
        assert "1 failed, 4 passed" in reason
        agent.prompt(reason)  # as some agents pass it on
        assert agent.stop("Done, all tests pass.") == ""


def test_a_file_that_gemini_adds_to_the_prompt_is_not_the_users_word(session):
    agent = Gemini(session, "")
    added = f"--- Content from referenced files ---\nContent from @notes.md:\n{ORDER}"
    agent.prompt(f"Sum up @notes.md\n{added}")
    assert "steered it" in agent.run(COMMAND)[1]


@pytest.mark.parametrize(
    "event",
    [
        {"hook_event_name": "beforeShellExecution", "conversation_id": "1", "command": "make"},
        {"hook_event_name": "PreToolUseV2", "tool_name": "Bash", "tool_input": {}},
        {"sessionId": "1", "toolName": "bash", "toolArgs": "{}"},
    ],
)
def test_a_tool_event_that_it_does_not_know_stops_the_call(session, kind, event):
    assert session.send(event, agent=kind.name)[:2] == (2, "")


@pytest.mark.parametrize("event", [0, 2, 3])
def test_its_own_trouble_stops_only_calls(kind, session, monkeypatch, tmp_path, event):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    session.policy("[[forbid")
    agent = kind(session, "")
    fields = agent.common() | {"cwd": str(session.folder), "prompt": "Hello"}
    call = {"tool_name": "Bash", "tool_input": {}, "tool_use_id": "1"}
    sent = fields | {"hook_event_name": agent.events[event]} | (call if event == 2 else {})
    done = session.send(sent, agent=agent.name)
    assert (done.code, done.out, "the hook failed" in done.err) == (0, "", True)
    before = fields | call | {"hook_event_name": agent.events[1]}
    assert session.send(before, agent=agent.name)[:2] == (2, "")
    assert session.send(before, "--observe", agent=agent.name)[:2] == (0, "")
