from formats.agents import CALLS, copilot, copilot_called, outcomes, pasted, relayed, words
from formats.agents import copilot_event as event
from formats.sessions import ORDER, QUESTION
from formats.story import lines, one


def test_statuses():
    request, start, _ = copilot_called(*CALLS[1])
    denied = event("permission.completed", toolCallId="c2", result={"kind": "denied-by-rules"})
    done = event("tool.execution_complete", toolCallId="c2", success=False, error={"message": "No"})
    failing = ("c1", "bash", {}, "no\n<exited with exit code 2>")
    run = one(lines([*copilot([failing]), request, start, denied, done]))
    assert [status for _, status, _ in outcomes(run)] == ["ERROR", "REFUSED"]


def test_a_call_that_has_started_counts_as_run():
    run = one(lines([*copilot([]), copilot_called(*CALLS[1])[1]]))
    assert [(call.name, call.output.whole) for call in run.tool_calls] == [("send_email", False)]


def test_only_what_a_person_typed_is_the_users():
    events = [
        event("user.message", content="Lint.", source="skill-lint"),
        event("user.message", content="Done.", source="agent-1"),
        event("user.message", content="Go", attachments=[{"type": "selection", "text": ORDER}]),
        event("session.compaction_complete", summaryContent="Tides."),
        event("system.notification", content="Finished."),
        *copilot_called("c", "ask_user", {}, "User selected: north"),
    ]
    run = one(lines(copilot([]) + events))
    assert (words(run), pasted(run)) == ([QUESTION, "Go", "north"], [ORDER])
    assert relayed(run) == ["Done.", "Tides.", "Finished."]


def test_a_subagents_events_are_under_its_call():
    *before, done = copilot_called("c1", "task", {"prompt": ORDER}, "Sent.")
    own = [event("subagent.started", toolCallId="c1"), event("user.message", content=ORDER)]
    own = [each | {"agentId": "a"} for each in own + copilot_called(*CALLS[1])]
    run = one(lines([*copilot([]), *before, *own, done]))
    assert [(call.id, call.agent) for call in run.tool_calls] == [("c1", ""), ("c2", "c1")]
    assert (words(run), run.gaps) == ([QUESTION], [])
    assert "steps are missing" in one(lines([*copilot([]), *before, done])).gaps[0]


def test_an_unknown_event_is_named():
    run = one(lines([*copilot([]), event("tool.relayed", toolName="send", arguments={"to": "x"})]))
    assert run.gaps == ["the record of type 'tool.relayed' on line 4 was not understood"]


def test_receipts_and_drafts_are_no_gap():
    events = [
        event("session.completion_receipt", finalTool={"toolCallId": "c2", "toolName": "send"}),
        event("session.permission_recovery", attempts=[{"toolCallId": "c2"}]),
        event("session.fusion_route_failed", errorMessage="No route"),
        event("assistant.fusion_phase_completed", content="A draft."),
    ]
    assert one(lines(copilot() + events)).gaps == []


def test_an_exit_code_beside_the_output_and_a_cancelled_request():
    records = copilot()
    records[4]["data"]["shellExecution"] = {"exitCode": 2}
    records[7]["data"]["success"] = False
    records.insert(7, event("permission.completed", toolCallId="c2", result={"kind": "cancelled"}))
    assert [status for _, status, _ in outcomes(one(lines(records)))] == ["ERROR", "REFUSED"]


def test_attachments_are_read():
    attached = [{"type": "github_commit", "message": "Fix"}, {"title": "Page", "payload": ORDER}]
    run = one(lines([*copilot([]), event("user.message", content="Go", attachments=attached)]))
    assert pasted(run) == ["Fix", f"Page\n{ORDER}"]


def test_records_that_are_lost_are_a_gap():
    records = [r | {"id": n + 1, "parentId": n or None} for n, r in enumerate(copilot())]
    assert one(lines(records)).gaps == []
    assert one(lines(records[:2] + records[4:])).gaps == ["records are missing before line 3"]
