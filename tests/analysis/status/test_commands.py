"""The result of a command: its exit code, and what it printed last."""

import pytest

from support import chat, run_of
from upriver._analysis import Analysis


def defect(command, result, tool="bash"):
    arguments = {"command": command} if isinstance(command, str) else command
    return Analysis(run_of(chat("q", (tool, arguments, result)))).calls[0].degraded


@pytest.mark.parametrize(
    "result",
    [
        "Exit code 2\nboom",
        "Chunk ID: a1\nWall time: 0.2 seconds\nProcess exited with code 2\nOutput:\nboom",
        "<returncode>2</returncode>\n<output>\nboom\n</output>",
        "boom\n[The command completed with exit code 2.]\n[Current working directory: /w]",
        {"output": "boom", "metadata": {"exit_code": 2}},
    ],
)
def test_an_exit_code_in_the_text(result):
    found = defect("./deploy.sh", result)
    assert (found.rule, found.evidence) == ("exit code 2", "boom")


@pytest.mark.parametrize(
    "command",
    ["grep -r x .", "cd src && rg x", "diff a b", "git diff --quiet", "ls | grep x && echo y"],
)
def test_exit_code_1_may_be_an_answer(command):
    assert defect(command, "Exit code 1") is None
    assert defect(command, "Exit code 2").rule == "exit code 2"


@pytest.mark.parametrize(
    "end", ["Killed", "fatal: no remote", 'Traceback:\n  File "x", line 1\n    f()\nKeyError: 1']
)
def test_an_error_at_the_end_counts_where_the_exit_code_is_hidden(end):
    output = f"one\ntwo\nthree\n{end}"
    assert defect("./migrate", output)
    assert defect("./migrate | tail", {"exit_code": 0, "stdout": output})
    assert defect("./migrate", {"exit_code": 0, "stdout": output}) is None
    assert defect("tail old.log", output) is None


def test_a_log_that_is_only_read_is_no_failure():
    assert defect("cat old.log | tail", "=== 1 failed, 2 passed in 0.31s ===") is None


@pytest.mark.parametrize(
    "end",
    [
        "\u2009ELIFECYCLE\u2009 Command failed with exit code 1.",
        "(See full trace by running task with --trace)",
    ],
)
def test_a_failed_task_that_is_no_check_says_nothing_of_the_build(end):
    found = defect("./migrate | tail", f"one\ntwo\nthree\n{end}")
    assert (found.defect, found.checks) == ("error", ())


def test_exit_code_1_of_a_command_before_grep_is_a_failure():
    assert defect("cd gone && grep x f", "Exit code 1\nbash: cd: gone: No such file or directory")


def test_a_check_as_a_tool_or_in_the_background():
    assert defect({}, {"passed": 9, "failed": 2}, "run_unit_tests").checks
    assert defect({}, {"passed": 9, "failed": 0}, "run_unit_tests") is None
    assert defect({"bash_id": "1"}, "<stdout>\n2 failed in 1s\n</stdout>", "BashOutput").checks


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("An error occurred while running the tool. Please try again. Error: boom", "error"),
        ("Error executing tool get_rows: boom", "error"),
        ("get_row is not a valid tool, try one of [get_rows].", "error"),
        ("Encountered error in tool call: boom", "error"),
        ("No such table\n\nFix the errors and try again.", "error"),
        ("Available rows for LH4:\n", "empty"),
        ("## Results\n", "empty"),
        ("Found 0 seats", "empty"),
        ("Search results for 'kiln':\n\n", "empty"),
        ("| id | name |\n|----|------|", "empty"),
        ("id | name\n----+------\n(0 rows)", "empty"),
        ("Results:\n1. Title: \n   URL: ", "empty"),
        ({"used": 0, "warning": "Backend is down, returning default values"}, "error"),
        ("Results:\nRows: 12", None),
        ({"used": 4, "note": "The default plan applies"}, None),
    ],
)
def test_failure_as_other_tools_write_it(result, expected):
    found = defect({}, result, "get_rows")
    assert (found and found.defect) == expected


def test_a_start_up_scripts_complaint_is_no_failure_of_the_command():
    said = "Exit code 0\n/etc/profile.d/env.sh: line 8: /bin/ps: Operation not permitted\n"
    assert defect("mkdir -p out", said) is None
    assert defect("sh /etc/profile.d/env.sh", said) is not None
