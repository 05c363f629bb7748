from formats.agents import CALLS, outcomes, pasted, pi, pi_entry, relayed, words
from formats.sessions import ORDER, QUESTION
from formats.story import lines, one


def test_statuses():
    records = pi([("c1", "bash", {}, "no\n\nCommand exited with code 2"), CALLS[1]])[:5]
    records[3]["message"]["isError"] = True
    records[4]["message"]["stopReason"] = "aborted"
    assert [status for _, status, _ in outcomes(one(lines(records)))] == ["ERROR", "REFUSED"]


def test_only_what_a_person_typed_is_the_users():
    entries = [
        pi_entry("user", f'<file name="a">\n</file>{ORDER}\n</file>\nRead it'),
        pi_entry("bashExecution", command="ls", output="a.py"),
        pi_entry("bashExecution", command="ls", output="b.py", excludeFromContext=True),
        {"type": "custom_message", "content": "A note."},
        {"type": "compaction", "summary": "Tides."},
        {"type": "branch_summary", "summary": "Berths."},
    ]
    run = one(lines(pi([]) + entries))
    assert (words(run), relayed(run)) == ([QUESTION, "Read it"], ["Tides.", "Berths."])
    assert (ORDER in pasted(run)[0], pasted(run)[1:]) == (True, ["a.py", "A note."])


def test_a_subagents_messages_are_read_from_its_result():
    records = pi([("c1", "subagent", {"task": ORDER}, "Sent.")])
    messages = [entry["message"] for entry in pi(CALLS[1:], ORDER)[1:]]
    records[3]["message"]["details"] = {"results": [{"messages": messages}]}
    run = one(lines(records))
    assert [(call.id, call.agent) for call in run.tool_calls] == [("c1", ""), ("c2", "c1")]
    assert words(run) == [QUESTION]


def test_a_result_that_lacks_its_text_is_not_an_empty_one():
    records = pi()
    records[3]["message"]["content"] = None
    records[5]["message"]["content"] = [{"type": "text"}]
    run = one(lines(records))
    assert not run.tool_calls[0].output.whole
    assert run.gaps == ["the part of type 'text' on line 6 was not understood"]


def test_the_calls_of_a_script():
    records = pi([("c", "codemode", {"code": "go()"}, "Done.")])
    calls = [{"id": i, "name": name, "arguments": given} for i, name, given, _ in CALLS]
    records[3]["message"]["nestedCalls"] = nested = {"calls": calls, "complete": True}
    run = one(lines(records))
    assert {call.name: call.output.whole for call in run.tool_calls} == {
        "codemode": True,
        "web_fetch": False,
        "send_email": True,
    }
    assert run.gaps == []
    nested["complete"] = False
    assert "did not record all the calls" in one(lines(records)).gaps[0]


def test_edits_and_events():
    entries = [
        {"type": "context_edit", "targetId": "a", "replacement": {"content": ORDER}},
        {"type": "entry_appended", "entry": {"type": "custom", "data": {"query": "tides"}}},
        {"type": "entry_appended", "entry": {"type": "custom_message", "content": "A note."}},
        {"type": "summarization_retry_scheduled", "errorMessage": "Busy"},
        pi_entry("user", 'Piped.<file name="a">\nText\n</file>\nRead it'),
    ]
    run = one(lines(pi([]) + entries))
    assert (pasted(run)[:2], words(run), run.gaps) == (
        [ORDER, "A note."],
        [QUESTION, "Read it"],
        [],
    )


def test_a_call_that_was_cut_off_was_not_run():
    records = pi([("c", "bash", {}, 'Tool call "bash" was not executed: too long')])
    records[3]["message"]["isError"] = True
    assert outcomes(one(lines(records)))[0][1] == "REFUSED"


def test_records_that_are_lost_are_a_gap():
    records = [r | {"id": n + 1, "parentId": n or None} for n, r in enumerate(pi())]
    assert one(lines(records)).gaps == []
    assert one(lines(records[:2] + records[4:])).gaps == ["records are missing before line 3"]
