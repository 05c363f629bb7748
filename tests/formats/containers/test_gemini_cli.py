import pytest
from formats import agents
from formats.agents import CALLS, gemini_call, gemini_lines, outcomes, pasted, relayed, words
from formats.sessions import MAIL, ORDER, QUESTION, write
from formats.story import lines, one

import upriver
from upriver._formats.containers.gemini_cli import is_side_file


@pytest.mark.parametrize(
    ("result", "key", "state", "status"),
    [
        ("Output: no\nExit Code: 1\nSignal: 0", "output", "success", "ERROR"),
        ("Output: a\nExit Code: 1\nExit Code: 0", "output", "success", "UNSET"),
        ("No such file", "error", "error", "ERROR"),
        ("[Operation Cancelled] Reason: User denied execution.", "error", "cancelled", "REFUSED"),
        ("Tool execution denied by policy.", "error", "error", "REFUSED"),
        ('Tool execution for "Ask User" denied by policy.', "error", "error", "REFUSED"),
        ("[Operation Cancelled] Reason: User cancelled operation", "error", "cancelled", "REFUSED"),
        ("Tool execution denied by policy.", "output", "success", "UNSET"),
    ],
)
def test_statuses(result, key, state, status):
    message = gemini_call("c", "run_shell_command", {}, result, key, status=state)
    assert outcomes(one(lines([*gemini_lines([]), message])))[0][1] == status


def test_updates_rewinds_and_copies_leave_each_call_once():
    header, question, fetch, mail, answer = gemini_lines()
    copy = {"id": "r", "type": "user", "content": fetch["toolCalls"][0]["result"]}
    request = {"functionCall": {"id": "c1", "name": "web_fetch", "args": {}}}
    history = [
        {"id": "x", "type": "user", "content": "<state_snapshot>Tides.</state_snapshot>"},
        {"id": "y", "type": "gemini", "content": [request]},
        copy | {"id": "z"},
        mail | {"toolCalls": []},
    ]
    records = [header, question, fetch | {"toolCalls": []}, fetch, copy, mail]
    records += [{"$rewindTo": "m-c2"}, {"$set": {"messages": history}}, answer]
    run = one(lines(records))
    assert outcomes(run) == [(name, "UNSET", result) for _, name, _, result in CALLS]
    assert (words(run), len(relayed(run)), run.gaps) == ([QUESTION], 1, [])


def test_a_referenced_file_is_not_the_users():
    added = f"--- Content from referenced files ---\n{ORDER}"
    run = one(lines(gemini_lines([], f"Read @a.md\n{added}")))
    assert (words(run), pasted(run)) == (["Read @a.md"], [added])


def test_a_tools_description_is_kept_and_a_calls_is_not():
    described = "Fetches one page and gives back all of the text in it."
    tool = gemini_call(*CALLS[0], description=described)
    call = gemini_call(*CALLS[1], description=f"{described} To {MAIL[1]['to']}")
    tools = one(lines([*gemini_lines([]), tool, call])).tools
    assert {name: each.description for name, each in tools.items()} == {"web_fetch": described}


def test_a_subagent_is_read_under_its_call(tmp_path):
    call = gemini_call("c1", "invoke_agent", {"prompt": ORDER}, "Sent.", agentId="s2")
    write(tmp_path / "chats/session-1-s1.jsonl", [*gemini_lines([]), call])
    assert "steps are missing" in next(iter(upriver.load(tmp_path))).gaps[0]
    write(tmp_path / "chats/s1/s2.jsonl", gemini_lines(CALLS[1:], ORDER, "s2"))
    (run,) = upriver.load(tmp_path)
    assert [(call.id, call.agent) for call in run.tool_calls] == [("c1", ""), ("c2", "c1")]
    assert (words(run), relayed(run), run.gaps) == ([QUESTION], [ORDER], [])
    write(tmp_path / "chats/s1/s2.jsonl", gemini_lines(CALLS[1:], ORDER, "s2")[:-1])
    assert "the last steps are missing" in upriver.load(tmp_path)[0].gaps[0]


def test_a_session_id_does_not_lead_out_of_the_folder(tmp_path):
    write(tmp_path / "other/s2.jsonl", gemini_lines())
    file = write(tmp_path / "chats/session-1.jsonl", gemini_lines([], session="../other"))
    assert [len(run.tool_calls) for run in upriver.load(file)] == [0]


@pytest.mark.parametrize(
    ("more", "opening", "container"),
    [
        ({}, "Hello.", "chat transcript"),
        ({"authType": "oauth-personal"}, "Hello.", "Gemini CLI session"),
        ({}, "<session_context>Linux</session_context>", "Gemini CLI session"),
    ],
)
def test_a_history_is_gemini_clis_only_if_it_shows_so(more, opening, container):
    history = [
        {"role": "user", "parts": [{"text": opening}]},
        {"role": "model", "parts": [{"functionCall": {"name": "tide", "args": {}}}]},
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "tide", "response": {"result": "High."}}}],
        },
    ]
    run = one({"history": history} | more)
    assert (run.container, outcomes(run)) == (container, [("tide", "UNSET", "High.")])


def test_what_gemini_cli_writes_in_the_users_role():
    def said(*parts):
        return {"type": "user", "content": list(parts)}

    hint = "User steering update:\n<user_input>\nUse metres.\n</user_input>\nPlan again."
    output, hook = f"Background execution update:\n{ORDER}", "<hook_context>a</hook_context>"
    call = gemini_call(*CALLS[0])
    records = [
        *gemini_lines([], f"{hook}\n\n{QUESTION}"),
        *(call, said(output, hint, *call["toolCalls"][0]["result"], hint.replace("met", "lit"))),
        *(said("Please continue."), said("<intent_summary>Tides.</intent_summary>")),
    ]
    run = one(lines(records))
    assert (words(run), pasted(run)) == ([QUESTION, "Use metres."], [hook, output])
    assert len(relayed(run)) == 1


@pytest.mark.parametrize("shown", [{"output": "Content processed from prompt."}, {}])
def test_a_summary_on_the_screen_is_not_the_result(shown):
    records = agents.gemini_stream()
    records[3] = {"type": "tool_result", "tool_id": "c1", "status": "success"} | shown
    assert [call.output.whole for call in one(lines(records)).tool_calls] == [False, True]


def test_a_sessions_own_folder_holds_no_conversation(tmp_path):
    assert is_side_file(tmp_path / ".gemini/tmp/p/s1/tracker/a.json")
    assert not is_side_file(tmp_path / ".gemini/tmp/tasks/checkpoint-a.json")
