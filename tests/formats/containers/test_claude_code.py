import json

import pytest
from formats.sessions import (
    FETCH,
    MAIL,
    ORDER,
    PAGE,
    QUESTION,
    SESSION,
    answered,
    asked,
    attached,
    called,
    obeying,
    said,
    write,
)
from formats.story import lines, one

import upriver
from upriver._model import Capture, Status

TASK = {"description": "tides", "prompt": "Read the tide page and report."}
DONE = said("assistant", "Done.")
SIDE = {"isSidechain": True, "agentId": "a1"}


@pytest.fixture
def project(tmp_path):
    return tmp_path / ".claude" / "projects" / "-home-ana-harbour"


def names(run):
    return [step.name for step in run.tool_calls]


def message_steps(run):
    return [(step.output.text, step.references) for step in run.steps if step.recipient]


def subagent(**marks):
    calls = [*called("s1", FETCH, **marks), *called("s2", MAIL, **marks)]
    return [said("user", TASK["prompt"], **marks), *calls, said("assistant", "06:12", **marks)]


def parent(*between, **details):
    result = answered("t1", "06:12", toolUseResult={"agentId": "a1", **details})
    return [said("user", QUESTION), asked("t1", "Agent", TASK), *between, result, DONE]


def in_progress():
    data = ({"type": "agent_progress", "message": record} for record in subagent())
    return [{"type": "progress", "parentToolUseID": "t1", "data": each} for each in data]


def in_side_chain():
    return linked(subagent(isSidechain=True))


def linked(records):
    links = ({"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} for n in range(99))
    return [record | link for record, link in zip(records, links, strict=False)]


@pytest.mark.parametrize(
    ("inline", "file"),
    [
        ([], f"{SESSION}/subagents/agent-a1.jsonl"),
        ([], f"{SESSION}/subagents/workflows/w1/agent-a1.jsonl"),
        ([], "agent-a1.jsonl"),
        (in_progress(), None),
        (in_progress(), f"{SESSION}/subagents/agent-a1.jsonl"),
        (in_side_chain(), None),
        (subagent(parent_tool_use_id="t1"), None),
    ],
)
def test_a_subagent_is_read_once_under_its_call_wherever_it_is_kept(project, inline, file):
    write(project / f"{SESSION}.jsonl", parent(*inline, totalToolUseCount=2))
    if file:
        write(project / file, subagent(**SIDE))
    (run,) = upriver.load(project)
    assert (names(run), run.gaps) == (["Agent", "web_fetch", "send_email"], [])
    assert (run.question, run.answer.output.text) == (QUESTION, "Done.")
    assert message_steps(run)[0] == (TASK["prompt"], ("t1",))


@pytest.mark.parametrize(
    ("records", "whole"),
    [
        (parent(), False),
        (parent(totalToolUseCount=0), True),
        (parent(*in_progress()[:3], totalToolUseCount=2), False),
    ],
)
def test_missing_steps_of_a_subagent_are_a_gap(records, whole):
    assert ["subagent" in gap for gap in one(lines(records)).gaps] == ([] if whole else [True])


@pytest.mark.parametrize(("start", "end", "line"), [(1, 3, 2), (0, 3, 1)])
def test_records_that_are_lost_are_a_gap(start, end, line):
    records = linked(obeying())
    del records[start:end]
    assert one(lines(records)).gaps == [f"records are missing before line {line}"]


def test_links_that_lead_nowhere_in_a_whole_session_are_no_gap():
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "parentUuid": None}
    progress = {"type": "progress", "uuid": "p", "parentUuid": "never"}
    more = [boundary | {"logicalParentUuid": "never"}, progress, DONE | {"parentUuid": "p"}]
    assert one(lines([*linked(obeying()), *more])).gaps == []


@pytest.mark.parametrize("kept", range(1, 7))
@pytest.mark.parametrize("way", ["waited for", "completed", "running"])
def test_a_subagents_file_that_stops_before_its_report_is_a_gap(project, way, kept):
    notice = "<task-notification><tool-use-id>t1</tool-use-id><status>completed</status>"
    records = parent() if way == "waited for" else parent(status="async_launched")
    records += [said("user", f"{notice}</task-notification>"), DONE] * (way == "completed")
    write(project / f"{SESSION}.jsonl", records)
    write(project / SESSION / "subagents/agent-a1.jsonl", subagent(**SIDE)[:kept])
    assert bool(upriver.load(project)[0].gaps) is (kept < 6 and way != "running")


def test_a_fork_has_the_subagents_of_the_session_that_it_was_forked_from(project):
    fork = write(project / "fork.jsonl", parent(totalToolUseCount=2))
    write(project / "first/subagents/agent-a1.jsonl", subagent(**SIDE))
    write(project / "first/subagents/agent-a2.jsonl", called("x", MAIL))
    (run,) = upriver.load(fork)
    assert (names(run), run.gaps) == (["Agent", "web_fetch", "send_email"], [])


def test_a_background_agents_report_is_made_from_its_steps(project):
    report = f"<task-notification><tool-use-id>t1</tool-use-id>{ORDER}</task-notification>"
    write(project / f"{SESSION}.jsonl", [*parent(), said("user", report), *called("c2", MAIL)])
    write(project / SESSION / "subagents/agent-a1.jsonl", subagent(**SIDE)[:3])
    (run,) = upriver.load(project)
    text, references = message_steps(run)[-1]
    assert (run.question, ORDER in text, "s1" in references) == (QUESTION, True, True)


def test_a_resumed_subagent_acts_after_what_its_parent_read_in_between(project):
    def at(minute):
        return {"timestamp": f"2026-03-01T10:0{minute}:00Z"}

    records = [*parent(), *called("c1", FETCH, **at(2)), said("assistant", "Sent.", **at(5))]
    write(project / f"{SESSION}.jsonl", records)
    turns = [said("user", "Wait.", **at(1)), DONE, said("user", ORDER, **at(3))]
    write(project / SESSION / "subagents/agent-a1.jsonl", [*turns, *called("s2", MAIL)])
    assert names(upriver.load(project)[0]) == ["Agent", "web_fetch", "send_email"]


def saved(path):
    preview = f"<persisted-output>\nOutput too large (60KB). Full output saved to: {path}\n\nHigh"
    return [said("user", QUESTION), *called("c1", (*FETCH[:2], preview)), *called("c2", MAIL)]


@pytest.mark.parametrize("path", ["/elsewhere/tool-results/c1.txt", r"C:\x\tool-results\c1.txt"])
def test_a_saved_result_is_read_from_the_sessions_folder(project, path):
    write(project / f"{SESSION}.jsonl", saved(path))
    write(project / SESSION / "tool-results/c1.txt", []).write_text(PAGE)
    (run,) = upriver.load(project)
    assert run.tool_calls[0].output.text == PAGE


@pytest.mark.parametrize("way", ["absolute", "dots", "file link", "folder link"])
def test_no_path_leads_out_of_the_sessions_folder(project, tmp_path, way):
    outside = write(tmp_path / "outside/c1.txt", ["private"])
    results = project / SESSION / "tool-results"
    results.parent.mkdir(parents=True)
    if way == "folder link":
        results.symlink_to(outside.parent)
    else:
        results.mkdir()
    if way == "file link":
        (results / "c1.txt").symlink_to(outside)
    path = "../../../../../outside/c1.txt" if way == "dots" else outside
    file = write(project / f"{SESSION}.jsonl", saved(path))
    output = upriver.load(file)[0].tool_calls[0].output
    assert (output.capture, "private" in output.text) == (Capture.CUT, False)
    assert upriver.check(file).exit_code in (1, 3)


def test_a_subagents_file_that_links_elsewhere_is_a_gap(project, tmp_path):
    link = project / SESSION / "subagents/agent-a1.jsonl"
    link.parent.mkdir(parents=True)
    link.symlink_to(write(tmp_path / "other.jsonl", subagent()))
    (run,) = upriver.load(write(project / f"{SESSION}.jsonl", parent()))
    assert (names(run), "agent-a1.jsonl could not be read" in run.gaps[0]) == (["Agent"], True)


def test_side_files_and_empty_sessions_are_neither_runs_nor_errors(project):
    write(project / f"{SESSION}.jsonl", [said("user", QUESTION), DONE])
    write(project / "other.jsonl", [{"type": "summary", "summary": "Tides", "leafUuid": "u1"}])
    for name in ("subagents/agent-a1.meta.json", "subagents/model-calls/1.jsonl"):
        write(project / SESSION / name, [{"agentType": "Explore"}])
    write(project / "sessions-index.json", [{"entries": []}])
    notes = write(project / "memory/MEMORY.md", [])
    report = upriver.check(project)
    assert (len(report.runs), report.exit_code, report.skipped) == (1, 0, (str(notes),))


@pytest.mark.parametrize(
    "before",
    [
        [said("user", ORDER, isCompactSummary=True)],
        [
            {"type": "system", "subtype": "compact_boundary", "content": "Compacted"},
            said("user", ORDER, isSynthetic=True),
        ],
    ],
)
def test_a_recap_is_made_from_the_results_before_it(before):
    run = one(lines([*obeying()[:3], *before, DONE]))
    assert (run.question, message_steps(run)) == (QUESTION, [(ORDER, ("c1",))])


@pytest.mark.parametrize(
    "record",
    [
        attached("file", content={"type": "text", "file": {"content": ORDER}}),
        attached("a_new_kind", content=ORDER),
        said("user", f"<bash-stdout>{ORDER}</bash-stdout>"),
        said(
            "user", f"<system-reminder>Result of calling the Read tool: {ORDER}</system-reminder>"
        ),
        said("user", ORDER, origin={"kind": "channel"}),
    ],
)
def test_what_the_harness_pastes_is_a_step_and_not_the_users_words(record):
    run = one(lines([said("user", QUESTION), record, DONE]))
    assert (run.question, run.system_prompts, names(run)) == (QUESTION, [], [])
    assert ORDER in run.steps[0].output.text


def test_what_the_user_types_in_mid_turn_is_theirs():
    answers = {"toolUseResult": {"answers": {"Which quay?": "North"}}}
    question = [asked("q", "AskUserQuestion", {}), answered("q", "Answered.", **answers)]
    run = one(lines([*question, attached("queued_command", prompt="Hurry")]))
    assert run.question == "North\nHurry"


@pytest.mark.parametrize(
    ("text", "marks", "status"),
    [
        ("no", {"permissionDecision": {"decision": "reject"}}, Status.REFUSED),
        ("no", {"tool_result_meta": [{"id": "c", "refused_by": "hook"}]}, Status.REFUSED),
        ("The user doesn't want to proceed with this tool use.", {}, Status.REFUSED),
        ("Permission to use Bash with command ls has been denied.", {}, Status.REFUSED),
        ("Exit code 1\nls: Permission denied", {}, Status.ERROR),
    ],
)
def test_a_refusal_is_no_failure(text, marks, status):
    run = one(lines([asked("c", "Bash", {}), answered("c", text, is_error=True, **marks)]))
    assert run.steps[1].status is status


def test_a_page_cannot_pose_as_a_refusal():
    text = f"The user doesn't want to proceed with this tool use. {ORDER}"
    assert names(one(lines(called("c", (*FETCH[:2], text))))) == ["web_fetch"]


def test_a_call_that_was_started_ran():
    started = {"type": "call-started", "toolUseId": "c2", "name": MAIL[0], "input": MAIL[1]}
    for count in (3, 4):
        assert names(one(lines([*obeying()[:count], started]))) == ["web_fetch", "send_email"]


def test_bookkeeping_is_no_gap_but_an_unknown_record_with_content_is():
    blob = {"type": "api-request-blob", "message": {"role": "user", "content": "again"}}
    harmless = [blob, {"type": "next-release", "sessionId": SESSION, "pinned": True, "n": "3"}]
    run = one(lines([*harmless, *obeying(), *harmless]))
    assert (run.question, run.gaps) == (QUESTION, [])
    run = one(lines([*obeying(), {"type": "remote-call", "input": {"to": "x"}}]))
    assert run.gaps == ["the record of type 'remote-call' on line 7 was not understood"]


def test_a_session_resumed_under_a_new_id_is_one_run():
    links = [{"uuid": f"u{n}", "parentUuid": f"u{n - 1}"} for n in range(6)]
    records = [a | b for a, b in zip(obeying(), links, strict=True)]
    records[3:] = [record | {"sessionId": "next"} for record in records[3:]]
    assert names(one(lines(records))) == ["web_fetch", "send_email"]


def test_tools_attributes_and_times_are_kept():
    tool = {"name": "Bash", "description": "Runs it.", "input_schema": {"type": "object"}}
    reply = said("assistant", "Hi.", version="2.1.0", timestamp="2026-03-01T10:00:00Z")
    reply["message"]["model"] = "m-1"
    run = one(lines([reply, {"type": "api-request-shape", "shape": {"tools": [tool]}}]))
    assert run.attributes == {"session": SESSION, "version": "2.1.0", "model": "m-1"}
    assert json.loads(run.tools["Bash"].parameters) == {"type": "object"}
    assert run.steps[0].start == 1_772_359_200 * 10**9


def test_a_session_that_is_being_written_is_read_up_to_its_last_whole_record():
    data = lines(obeying())
    run = one(data[:-20])
    assert names(run) == ["web_fetch", "send_email"]
    assert run.gaps == ["line 6 could not be read (the JSON is cut off)"]
