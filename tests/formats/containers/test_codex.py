import json

import pytest
from formats import agents
from formats.agents import codex, codex_line, codex_said, outcomes, pasted, relayed, words
from formats.sessions import FETCH, MAIL, ORDER, QUESTION, write
from formats.story import lines, one

import upriver


@pytest.mark.parametrize(
    ("output", "status", "text"),
    [
        ("Exit code: 2\nWall time: 0.1 seconds\nOutput:\nno", "ERROR", "Exit code 2\nno"),
        ("Chunk ID: a\nProcess exited with code 0\nOutput:\nhi", "UNSET", "Exit code 0\nhi"),
        (json.dumps({"output": "no", "metadata": {"exit_code": 1}}), "ERROR", "Exit code 1\nno"),
        ("log:\nExit code: 1\nOutput:\n", "UNSET", "log:\nExit code: 1\nOutput:\n"),
        ({"content": "no", "success": False}, "ERROR", "no"),
        ("exec command rejected by user", "REFUSED", "exec command rejected by user"),
        ([agents.text("hi", "input_text")], "UNSET", "hi"),
    ],
)
def test_results(output, status, text):
    assert outcomes(one(lines(codex([("c", "shell", {}, output)])))) == [("shell", status, text)]


def test_only_what_a_person_typed_is_the_users():
    typed = "<my_notes>mine</my_notes>"
    said = [
        codex_said("user", "# AGENTS.md instructions for /app\nUse tabs.", "<skill>Lint.</skill>"),
        codex_said("user", "<user_shell_command>cat a</user_shell_command>"),
        codex_said("user", "# Context from my IDE setup:\nb.py\n## My request for Codex:\nFix it"),
        codex_said("user", "<subagent_notification>Done.</subagent_notification>"),
        codex_said("user", typed),
    ]
    event = codex_line({"type": "user_message", "message": typed}, "event_msg")
    recap = codex_line({"message": "So far: tides."}, "compacted")
    run = one(lines([*codex([]), *map(codex_line, said), event, recap]))
    assert words(run) == [QUESTION, "Fix it", typed]
    assert (len(pasted(run)), len(relayed(run)), len(run.system_prompts)) == (2, 2, 2)


def test_a_repeated_token_count_is_counted_once():
    def count(total, last):
        usage = {"total_token_usage": {"total_tokens": total}}
        info = usage | {"last_token_usage": {"total_tokens": last}}
        return codex_line({"type": "token_count", "info": info}, "event_msg")

    assert one(lines([*codex(), count(510, 10), count(510, 10), count(530, 20)])).tokens == 30


def test_tools_are_kept():
    tool = {"name": "tides", "description": "High water.", "inputSchema": {"type": "object"}}
    assert one(lines(codex(dynamic_tools=[tool]))).tools["tides"].description == "High water."


def test_the_calls_of_a_script_are_read_from_events():
    call, output = map(codex_line, agents.codex_called("c", "exec", {}, "ok"))
    invocation = {"server": "mail", "tool": "send", "arguments": MAIL[1]}
    end = {"type": "mcp_tool_call_end", "call_id": "x", "invocation": invocation}
    event = codex_line(end | {"result": {"Err": "down"}}, "event_msg")
    run = one(lines([*codex([]), call, event, output]))
    assert outcomes(run) == [("exec", "UNSET", "ok"), ("mcp__mail__send", "ERROR", "down")]


def test_exec_output():
    items = [
        {"id": "1", "type": "command_execution", "command": "ls", "aggregated_output": "no"}
        | {"exit_code": 2},
        {"id": "2", "type": "agent_message", "text": "It failed."},
    ]
    events = [{"type": "item.completed", "item": item} for item in items]
    run = one(lines([{"type": "thread.started", "thread_id": "t"}, *events]))
    assert (run.id, outcomes(run), run.gaps) == ("t", [("shell", "ERROR", "Exit code 2\nno")], [])


def test_a_subagent_is_read_with_its_parent_by_time(tmp_path):
    def at(second, records):
        return [record | {"timestamp": f"2026-03-02T10:00:0{second}Z"} for record in records]

    spawn = ("c1", "spawn_agent", {"message": ORDER}, json.dumps({"agent_id": "s2"}))
    parent = codex([spawn, ("c2", *FETCH)])
    write(tmp_path / "rollout-1-s1.jsonl", at(1, parent[:-1]) + at(3, parent[-1:]))
    assert "steps are missing" in next(iter(upriver.load(tmp_path))).gaps[0]
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "s1"}}}
    child = codex([spawn, ("c3", *MAIL)], ORDER, id="s2", source=source)
    write(tmp_path / "rollout-2-s2.jsonl", at(2, child))
    (run,) = upriver.load(tmp_path)
    assert [(call.id, call.agent) for call in run.tool_calls] == [
        ("c1", ""),
        ("c2", ""),
        ("c3", "c1"),
    ]
    assert (words(run), relayed(run), run.gaps) == ([QUESTION], [ORDER], [])
    assert words(one(lines(child))) == []
