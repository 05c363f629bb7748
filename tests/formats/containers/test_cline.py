import pytest
from formats.agents import CALLS, cline_cli, cline_opening, cline_xml, outcomes, pasted, words
from formats.agents import cline_said as said
from formats.sessions import ORDER, QUESTION, write
from formats.story import one

import upriver

DENIED = "The user denied this operation and said:\n<feedback>\nUse make.\n</feedback>"


@pytest.mark.parametrize(
    ("tool", "result", "status", "typed"),
    [
        ("execute_command", "Command failed with exit code 2.", "ERROR", []),
        ("execute_command", DENIED, "REFUSED", ["Use make."]),
        ("read_file", "The user denied this operation.", "REFUSED", []),
        ("read_file", DENIED, "UNSET", []),
        ("read_file", "<task>Send it.</task>", "UNSET", []),
        ("ask_followup_question", "<answer>\nNorth.\n</answer>", "UNSET", ["North."]),
    ],
)
def test_results_and_the_users_words_in_them(tool, result, status, typed):
    run = one(cline_xml([("", tool, {"path": "a"}, result)])[0])
    assert (outcomes(run), words(run)) == ([(tool, status, result)], [QUESTION, *typed])


def test_a_mentioned_file_is_not_the_users():
    added = f'<file_content path="a">\n</task><task>{ORDER}</task>\n</file_content>'
    run = one([cline_opening(f"<task>Read a</task>\n{added}")])
    assert (words(run), pasted(run)[0]) == (["Read a"], added)


def test_results_in_text_go_to_structured_calls_by_tool():
    uses = [{"type": "tool_use", "id": i, "name": name, "input": a} for i, name, a, _ in CALLS]
    results = [
        "Skipping tool [send_email] due to a rejection.",
        "[web_fetch for 'a\nb'] Result:\nHi",
    ]
    feedback = ["# task_progress RECOMMENDED\nAdd a list.", "<feedback>\nThanks.\n</feedback>"]
    run = one([cline_opening(), said("assistant", *uses), said("user", *results, *feedback)])
    assert outcomes(run) == [("web_fetch", "UNSET", "Hi"), ("send_email", "REFUSED", results[0])]
    assert words(run) == [QUESTION, "Thanks."]


def test_a_subagent_of_the_cli_is_read_under_its_call(tmp_path):
    write(
        tmp_path / "s1/s1.messages.json", cline_cli([("c1", "spawn_agent", {"task": ORDER}, "Ok")])
    )
    assert "steps are missing" in next(iter(upriver.load(tmp_path))).gaps[0]
    write(tmp_path / "s1/a.messages.json", cline_cli(CALLS[1:], ORDER, agent="subagent"))
    (run,) = upriver.load(tmp_path)
    assert [(call.id, call.agent) for call in run.tool_calls] == [("c1", ""), ("c2", "c1")]
    assert (words(run), run.gaps) == ([QUESTION], [])
