import json
import sqlite3
from contextlib import closing

import pytest
from formats import agents
from formats.agents import CALLS, opencode, opencode_messages, opencode_tool, outcomes, text, words
from formats.agents import opencode_message as message
from formats.sessions import ORDER, QUESTION, write
from formats.story import lines, one, runs

import upriver
from upriver._errors import InputError

TASK = opencode_tool("c1", "task", {"prompt": ORDER}, "Sent.", metadata={"sessionId": "ses_2"})
SESSIONS = {
    ("ses_1", None): [message("user", text(QUESTION)), message("assistant", TASK)],
    ("ses_2", "ses_1"): opencode_messages(CALLS[1:], ORDER),
}
TABLES = """
CREATE TABLE session (id, parent_id, version, time_created);
CREATE TABLE message (id, session_id, time_created, data);
CREATE TABLE part (id, message_id, session_id, data);
CREATE TABLE session_message (session_id, type, time_created, data);
"""


@pytest.mark.parametrize(
    ("state", "status"),
    [
        ({"metadata": {"exit": 1}}, "ERROR"),
        ({"status": "error", "error": "No such file"}, "ERROR"),
        ({"status": "error", "error": "The user rejected permission to use this tool"}, "REFUSED"),
        ({"status": "error", "error": {"type": "permission.rejected", "message": "No"}}, "REFUSED"),
        ({"status": "pending"}, "PAUSED"),
    ],
)
def test_statuses(state, status):
    reply = message("assistant", opencode_tool("c", "bash", {}, "", **state))
    assert outcomes(one(lines(opencode([reply]))))[0][1] == status


def test_only_what_a_person_typed_is_the_users():
    asked = message("user", text(QUESTION), text(ORDER) | {"synthetic": True})
    run = one(lines(opencode([asked, message("assistant", text("Tides."), summary=True)])))
    assert (words(run), agents.pasted(run), agents.relayed(run)) == (
        [QUESTION],
        [ORDER],
        ["Tides."],
    )


def test_the_events_of_a_run():
    events = [{"sessionID": "ses_1", "part": opencode_tool(*call)} for call in CALLS]
    assert [call.id for call in one(lines(events)).tool_calls] == ["c1", "c2"]


def test_an_export_lacks_the_subagents_steps():
    assert "steps are missing" in one(lines(opencode(SESSIONS["ses_1", None]))).gaps[0]


def assert_whole(run):
    assert [(call.id, call.agent) for call in run.tool_calls] == [("c1", ""), ("c2", "c1")]
    assert (run.id, words(run), run.gaps) == ("ses_1", [QUESTION], [])


def test_the_storage_folder(tmp_path):
    storage = tmp_path / "storage"
    for (name, parent), messages in SESSIONS.items():
        info = {"id": name, "parentID": parent, "projectID": "p", "version": "1", "time": {}}
        write(storage / f"session/p/{name}.json", [info])
        for number, each in enumerate(messages):
            key = f"msg_{name}{number}"
            write(storage / f"message/{name}/{key}.json", [each["info"] | {"id": key}])
            write(storage / f"part/{key}/prt_1.json", each["parts"])
    write(tmp_path / "log/1.log", [{"note": "no trace"}])
    assert_whole(*upriver.load(tmp_path))


def fill(database, sessions=SESSIONS):
    database.executescript(TABLES)
    for (name, parent), messages in sessions.items():
        database.execute("INSERT INTO session VALUES (?, ?, '1', 0)", (name, parent))
        for number, each in enumerate(messages):
            key, info, part = (
                f"{name}{number}",
                json.dumps(each["info"]),
                json.dumps(*each["parts"]),
            )
            database.execute("INSERT INTO message VALUES (?, ?, 0, ?)", (key, name, info))
            database.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (key, key, name, part))
    database.commit()


def test_the_database():
    with closing(sqlite3.connect(":memory:")) as database:
        fill(database)
        assert_whole(one(database.serialize()))
        database.execute("INSERT INTO session VALUES ('ses_3', NULL, '2', 1)")
        for each in agents.opencode_2()[0]["messages"]:
            row = each["type"], json.dumps(each)
            database.execute("INSERT INTO session_message VALUES ('ses_3', ?, 0, ?)", row)
        database.commit()
        data = database.serialize()
    assert [call.name for call in runs(data)[1].tool_calls] == ["web_fetch", "send_email"]
    with pytest.raises(InputError, match="the database cannot be read"):
        runs(data[:200])


def test_a_database_with_a_write_ahead_log_may_lack_messages(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        fill(database)
        database.execute("VACUUM INTO ?", (str(tmp_path / "copy.db"),))
    assert "write-ahead log" in one((tmp_path / "opencode.db").read_bytes()).gaps[0]
    assert_whole(*upriver.load(tmp_path / "copy.db"))


def test_the_folder_of_a_database_that_is_in_use(tmp_path):
    write(tmp_path / "auth.json", [{"note": "no trace"}])
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        fill(database)
        assert_whole(*upriver.load(tmp_path))
    assert_whole(*upriver.load(tmp_path))


def stored(sessions):
    with closing(sqlite3.connect(":memory:")) as database:
        fill(database, sessions)
        return runs(database.serialize())


def test_a_resumed_subagent_is_read_by_time():
    def at(second, part):
        return message("assistant", part, time={"created": 1_772_445_600_000 + 1000 * second})

    parent = [at(1, TASK), at(3, opencode_tool("f", *CALLS[0][1:])), at(4, TASK | {"callID": "t"})]
    child = [at(2, text("Ready.")), at(5, opencode_tool(*CALLS[1]))]
    (run,) = stored({("ses_1", None): parent, ("ses_2", "ses_1"): child})
    assert ([call.id for call in run.tool_calls], run.gaps) == (["c1", "f", "t", "c2"], [])


def test_a_fork_has_the_subagents_of_its_original():
    parent = SESSIONS["ses_1", None]
    fork = stored(SESSIONS | {("ses_3", None): parent})[1]
    assert ([call.id for call in fork.tool_calls], fork.gaps) == (["c1", "c2"], [])
    assert "steps are missing" in stored({("ses_1", None): parent})[0].gaps[0]


def test_what_opencode_adds_to_a_prompt():
    def added(words, **more):
        return text(words) | {"synthetic": True, **more}

    reminder = f"<system-reminder>{ORDER}</system-reminder>"
    comment = "The user made the following comment regarding line 1 of a.py: rename it"
    report = '<task id="ses_2" state="completed">Done.</task>'
    parts = [
        *(added("Reading MCP resource: a"), added(reminder), {"type": "file"}),
        added(reminder, metadata={"kind": "editor_context"}),
        *(added(" Use the above message and context to go"), added(comment), added(report)),
    ]
    run = one(lines(opencode([message("user", *parts), message("assistant", text("Yes."))])))
    assert (words(run), agents.pasted(run)) == ([comment], [reminder, reminder])
    assert (agents.relayed(run), len(run.system_prompts)) == ([report], 1)


def test_a_command_that_the_user_ran_is_no_call_of_the_agents():
    notice = text("The following tool was executed by the user") | {"synthetic": True}
    ran = message("assistant", opencode_tool("c", "bash", {"command": "cat a"}, ORDER))
    run = one(lines(opencode([message("user", notice), ran, *opencode_messages([])])))
    assert (outcomes(run), agents.pasted(run)) == ([], [ORDER])


def test_what_an_interrupted_command_printed_is_read():
    state = {"status": "error", "error": "Aborted", "metadata": {"output": ORDER}}
    reply = message("assistant", opencode_tool("c", "bash", {}, None, **state))
    assert outcomes(one(lines(opencode([reply])))) == [("bash", "ERROR", f"Aborted\n{ORDER}")]
