import pytest

from support import chat, run_of

READ = ("read_file", {"path": "a.py"}, "x = 1")


def answer(*calls, said=None, question="Fix it."):
    trace = chat(question, *calls, answer=None)
    trace["messages"][-2]["content"] = said
    run = run_of(trace)
    assert len(run.tool_calls) == len(calls)
    return run.answer and run.answer.output.text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("finish", {"message": "Fixed.", "task_completed": "true"}),
        ("attempt_completion", {"result": "Fixed."}),
        ("done", {"text": "Fixed.", "success": True}),
        ("submit", {"answer": "Fixed."}),
        ("mcp__desk__submitAnswer", {"finalAnswer": "Fixed."}),
        ("transfer_to_human", {"summary": "Fixed."}),
    ],
)
def test_a_call_that_hands_in_the_work_holds_the_answer(tool, arguments):
    assert answer(READ, (tool, arguments, "ok")) == "Fixed."


@pytest.mark.parametrize("call", [("submit", {}, "ok"), ("bash", {"command": "submit"}, "diff")])
def test_without_an_argument_the_answer_is_the_text_beside_the_call(call):
    assert answer(READ, call, said="Fixed.") == "Fixed."


def test_a_stop_word_counts_only_if_the_prompt_gave_it():
    call = ("bash", {"command": "echo WORK_DONE && git diff"}, "diff")
    assert answer(call, said="Fixed.", question="Fix it, then print WORK_DONE.") == "Fixed."
    assert answer(call, said="Fixed.") is None


@pytest.mark.parametrize(
    "calls",
    [
        [("submit", {"name": "Bo", "message": "Hello"}, "ok")],
        [("fill_field", {"id": 3, "text": "Bo"}, "ok"), ("submit", {}, "ok")],
        [("complete_task", {"task_id": 7}, "ok")],
        [("finish", {"message": "Fixed."}, "not yet"), READ],
    ],
)
def test_a_call_that_acts_or_is_not_the_last_is_no_answer(calls):
    assert answer(*calls, said="Next step.") is None
