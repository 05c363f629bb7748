import json

import pytest
from formats import agents
from formats.agents import codex, codex_line, codex_said, outcomes, pasted, relayed, words
from formats.sessions import FETCH, MAIL, ORDER, QUESTION, write
from formats.story import lines, one

import upriver

MCP = "Wall time: 0.0100 seconds\nOutput:"
DECLINED = "user rejected MCP tool call"


def completed(kind, /, **item):
    return codex_line({"type": "item_completed", "item": {"type": kind, **item}}, "event_msg")


@pytest.mark.parametrize(
    ("output", "status", "text"),
    [
        ("Exit code: 2\nWall time: 0.1 seconds\nOutput:\nno", "ERROR", "Exit code 2\nno"),
        ("Chunk ID: a\nProcess exited with code 0\nOutput:\nhi", "UNSET", "Exit code 0\nhi"),
        (json.dumps({"output": "no", "metadata": {"exit_code": 1}}), "ERROR", "Exit code 1\nno"),
        ("log:\nExit code: 1\nOutput:\n", "UNSET", "log:\nExit code: 1\nOutput:\n"),
        ([agents.text(MCP, "input_text"), agents.text("hi", "input_text")], "UNSET", "hi"),
        (f"{MCP}\n{json.dumps([agents.text(DECLINED)])}", "REFUSED", DECLINED),
        ([agents.text("Script failed\nOutput:", "input_text")], "ERROR", "Script failed\nOutput:"),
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
    assert (len(pasted(run)), len(relayed(run)), len(run.system_prompts)) == (4, 2, 0)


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
    start, _, own = run.tool_calls
    assert (own.line, own.place) == (start.line, "line 6 of rollout-2-s2.jsonl")


@pytest.mark.parametrize(
    "output",
    [
        "Command blocked by PreToolUse hook: no. Command: cat <<E\nhi\nE",
        "This action was rejected due to unacceptable risk.\nReason: it uploads a key",
        "`rm -rf a` rejected: blocked by policy",
        'exec_command failed for `a\nb`: CreateProcess { message: "Rejected(\\"no\\")" }',
    ],
)
def test_refusals(output):
    assert outcomes(one(lines(codex([("c", "shell", {}, output)]))))[0][1] == "REFUSED"


def test_only_an_event_says_that_an_mcp_call_failed():
    call, output = map(codex_line, agents.codex_called("c", "mcp__mail__send", {}, f"{MCP}\nno"))
    event = completed("McpToolCall", id="c", server="mail", tool="send", status="failed")
    run = one(lines([*codex([]), call, event, output]))
    assert outcomes(run) == [("mcp__mail__send", "ERROR", "no")]


def test_an_encrypted_result_cannot_pass():
    hidden = [{"type": "encrypted_content", "encrypted_content": "gAAA"}]
    run = one(lines(codex([("c1", *FETCH[:2], hidden), ("c2", *MAIL)])))
    assert not run.tool_calls[0].output.whole
    assert upriver.check([run]).exit_code != 0


def test_a_script_goes_on_calling_after_its_first_output():
    changes = {"/a/b.sh": {"type": "add", "content": "ls\n"}}
    events = [
        completed("CommandExecution", id="x", command=["ls"], aggregated_output="a"),
        completed("CommandExecution", id="u", command=["pwd"], source="user_shell"),
        completed("FileChange", id="y", changes=changes, status="declined"),
        completed("DynamicToolCall", id="z", tool="book", arguments={}, error="full"),
    ]
    run = one(lines([*codex([("c", "exec", {}, "Script running with cell ID 1")]), *events]))
    assert [each[:2] for each in outcomes(run)[1:]] == [
        ("shell", "UNSET"),
        ("apply_patch", "REFUSED"),
        ("book", "ERROR"),
    ]
    assert "*** Add File: /a/b.sh\\n+ls" in next(s for s in run.steps if s.id == "y").arguments.text


def test_codex_says_which_parts_are_the_users():
    typed, goal = "<my_notes>mine</my_notes>", "<codex_internal_context>Go</codex_internal_context>"
    kinds = {"content_item_kinds": ["board.post", "user.goal"]}
    marked = codex_said("user", ORDER, goal) | {"internal_chat_message_metadata_passthrough": kinds}
    event = completed("UserMessage", content=[agents.text(typed)])
    run = one(lines([*codex([]), codex_line(marked), codex_line(codex_said("user", typed)), event]))
    assert (words(run), pasted(run)) == ([QUESTION, goal, typed], [ORDER])
    assert words(one(lines(codex(source={"internal": "memory_consolidation"})))) == []


def test_bookkeeping_is_no_gap():
    records = [
        codex_line({"type": "transcript_segment", "role": "user", "text": "Hi"}, "realtime_item"),
        codex_line({"type": "additional_tools", "tools": [{"name": "tool", "description": ORDER}]}),
    ]
    assert one(lines([*codex(), *records])).gaps == []


def test_exec_output_with_a_page_a_subagent_and_a_command_that_never_ended():
    page = {"type": "web_search", "query": "", "action": {"url": "https://a.example/"}}
    spawn = {"type": "collab_tool_call", "tool": "spawn_agent", "agents_states": {}}
    run = one(
        lines(
            [
                {"type": "thread.started", "thread_id": "t"},
                {"type": "item.started", "item": page | {"id": "1"}},
                {"type": "item.completed", "item": page | {"id": "1"}},
                {"type": "item.completed", "item": spawn | {"id": "2"}},
                {"type": "item.started", "item": {"id": "3", "command": "sleep 9"}},
            ]
        )
    )
    assert [call.name for call in run.tool_calls] == ["web_search", "spawn_agent", "shell"]
    assert "a.example" in run.tool_calls[0].arguments.text
    assert run.gaps == ["steps are missing of the subagent whose result is on line 4"]


def test_a_fork_is_read_with_its_start(tmp_path):
    start = [record | {"ordinal": at} for at, record in enumerate(codex())]
    base = {"thread_id": "s1", "end_ordinal_exclusive": 5}
    header = codex_line({"id": "s2", "history_base": base}, "session_meta")
    fork = tmp_path / "sessions/2026/03/03/rollout-2-s2.jsonl"
    write(fork, [header, *map(codex_line, agents.codex_called("c3", *MAIL))])
    assert "starts in another rollout" in next(iter(upriver.load(fork))).gaps[0]
    write(tmp_path / "sessions/2026/03/02/rollout-1-s1.jsonl", start)
    (run,) = upriver.load(fork)
    assert (run.id, [call.id for call in run.tool_calls], run.gaps) == ("s2", ["c1", "c3"], [])


def test_subagents_that_write_to_each_other_stay_under_the_calls_that_started_them(tmp_path):
    def activity(call_id, kind, thread):
        return completed("SubAgentActivity", id=call_id, kind=kind, agent_thread_id=thread)

    spawns = [(f"c{n}", "spawn_agent", {}, json.dumps({"task_name": f"/root/{n}"})) for n in "23"]
    started = [activity("c2", "started", "s2"), activity("c3", "started", "s3")]
    report = {"author": "/root/3", "recipient": "/root", "content": "Done."}
    said = codex_line(codex_said("assistant", json.dumps(report, separators=(",", ":"))))
    parent = tmp_path / "sessions/2026/03/02/rollout-1-s1.jsonl"
    write(parent, [*codex(spawns), *started, said])
    second = [*codex([("m", "send_message", {}, "")], id="s2"), activity("m", "interacted", "s3")]
    write(parent.with_name("rollout-2-s2.jsonl"), second)
    base = {"thread_id": "s1", "end_ordinal_exclusive": 3}
    third = codex([("f", *FETCH)], id="s3", history_base=base)
    write(tmp_path / "sessions/2026/03/03/rollout-3-s3.jsonl", third)
    (run,) = upriver.load(parent)
    assert {call.id: call.agent for call in run.tool_calls if call.agent} == {"m": "c2", "f": "c3"}
    assert (run.gaps, "Done." in relayed(run)) == ([], True)
