"""What holds for the files of every coding agent."""

import json

import pytest
from formats import agents
from formats.agents import ANSWER, CALLS, LAYOUTS, outcomes, words
from formats.sessions import QUESTION, write
from formats.story import lines, one

import upriver

each_layout = pytest.mark.parametrize("layout", LAYOUTS)


@each_layout
def test_the_run_is_read(layout):
    run = one(lines(LAYOUTS[layout]))
    assert (words(run), run.gaps, run.steps[-1].output.text) == ([QUESTION], [], ANSWER)
    assert outcomes(run) == [(name, "UNSET", result) for _, name, _, result in CALLS]
    assert [json.loads(call.arguments.text) for call in run.tool_calls] == [c[2] for c in CALLS]
    assert run.container != "chat transcript"


@each_layout
def test_a_file_as_windows_saves_it_is_the_same(layout):
    data = lines(LAYOUTS[layout])
    saved = one(b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"))
    assert (outcomes(saved), words(saved), saved.gaps) == (outcomes(one(data)), [QUESTION], [])


@each_layout
def test_a_file_that_is_being_written_is_read_up_to_its_last_whole_record(layout):
    records = LAYOUTS[layout]
    data = lines(records) if len(records) > 1 else json.dumps(records[0], indent=1).encode()
    run = one(data[: data.rindex(b"06:12")])
    assert [call.name for call in run.tool_calls] == ["web_fetch", "send_email"]
    assert "cut off" in run.gaps[0]


@pytest.mark.parametrize("layout", ["codex", "copilot", "opencode"])
def test_the_session_the_version_and_the_model_are_kept(layout):
    attributes = one(lines(LAYOUTS[layout])).attributes
    assert attributes.pop("session") in ("s1", "ses_1")
    assert attributes == {"version": "1.2", "model": "m"}


@pytest.mark.parametrize(
    ("layout", "session", "others"),
    [
        ("codex", "sessions/2026/03/02/rollout-1-s1.jsonl", "history.jsonl auth.json log/tui.log"),
        ("gemini_lines", "p/chats/session-2026T10-s1.jsonl", "p/logs.json p/tool-outputs/a/b.txt"),
        ("copilot", "session-state/s1/events.jsonl", "session-state/s1/files/notes.json"),
        ("cline_xml", "tasks/1/api_conversation_history.json", "tasks/1/ui_messages.json db/x"),
        ("cline_cli", "s1/s1.messages.json", "s1/s1.json s1/hooks.jsonl s1/s1.compaction.json"),
        ("swe_agent", "a/a.traj", "a/a.trace.log preds.json run_batch.log"),
        ("mini", "a/a.traj.json", "minisweagent.log preds.json"),
    ],
)
def test_a_folder_has_files_that_are_no_conversation(tmp_path, layout, session, others):
    write(tmp_path / session, LAYOUTS[layout])
    for name in others.split():
        write(tmp_path / name, [{"note": "no trace"}])
    assert [len(run.tool_calls) for run in upriver.load(tmp_path)] == [2]


@pytest.mark.parametrize(
    "name", ["logs/a.jsonl", "files/a.jsonl", "history.jsonl", "results.json", "events/1.json"]
)
def test_without_its_agent_beside_it_such_a_file_is_read(tmp_path, name):
    write(tmp_path / "first.jsonl", agents.pi())
    write(tmp_path / name, agents.codex())
    assert len(list(upriver.load(tmp_path))) == 2


def test_the_answers_to_an_agents_questions_are_the_users():
    chosen = {"metadata": {"answers": [["north"]]}}
    question = agents.opencode_message(
        "assistant", agents.opencode_tool("c", "question", {}, "", **chosen)
    )
    for records in (
        agents.codex(
            [("c", "request_user_input", {}, '{"answers": {"q": {"answers": ["north"]}}}')]
        ),
        agents.gemini_lines([("c", "ask_user", {}, '{"answers": {"0": "north"}}')]),
        agents.opencode([*agents.opencode_messages([]), question]),
    ):
        assert words(one(lines(records))) == [QUESTION, "north"]
    assert words(one(lines(agents.codex([("c", "fetch", {}, '{"answers": ["north"]}')])))) == [
        QUESTION
    ]
