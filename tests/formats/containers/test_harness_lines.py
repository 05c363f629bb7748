"""What an agent's program writes as if it were the user, or a tool that failed."""

import pytest
from formats.agents import codex, outcomes, text, words
from formats.sessions import answered, asked, said
from formats.story import lines, one

NOTICE = "<task-notification>\n<status>completed</status>\n</task-notification>\n"


@pytest.mark.parametrize(
    "trailer", ["Read the output file to retrieve the result", "Full transcript available at"]
)
def test_the_line_after_a_notification_is_not_the_users(trailer):
    notice = f"{NOTICE}{trailer}: /tmp/b1.output"
    run = one(lines([said("user", notice), said("user", f"{notice}\nNow push.")]))
    assert words(run) == ["Now push."]


@pytest.mark.parametrize(("line", "typed"), [("Tool loaded.", []), ("Use rg.", ["Use rg."])])
def test_text_beside_a_result(line, typed):
    result = answered("c1", "Grep")
    result["message"]["content"].append(text(line))
    assert words(one(lines([asked("c1", "ToolSearch", {}), result]))) == typed


@pytest.mark.parametrize(
    "result",
    [
        "[Request interrupted by user for tool use]",
        "Exit code 137\n[Request interrupted by user for tool use]",
        "Tool permission request failed: AbortError",
        "[Operation Cancelled] Reason: Operation cancelled",
        "Tool execution aborted",
        "Compiling\n\nCommand aborted",
    ],
)
@pytest.mark.parametrize(("is_error", "status"), [(True, "REFUSED"), (False, "UNSET")])
def test_an_interrupted_call_is_no_failure(result, is_error, status):
    run = one(lines([asked("c1", "Bash", {}), answered("c1", result, is_error=is_error)]))
    assert outcomes(run) == [("Bash", status, result)]


@pytest.mark.parametrize("result", ["aborted by user after 2s", "Wall time: 2s\naborted by user"])
def test_nor_is_one_of_codex(result):
    assert outcomes(one(lines(codex([("c1", "shell", {}, result)])))) == [
        ("shell", "REFUSED", result)
    ]
