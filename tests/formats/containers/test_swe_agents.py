"""SWE-agent and mini-swe-agent."""

import json

from formats import agents
from formats.agents import mini, outcomes, words
from formats.sessions import QUESTION
from formats.story import one, runs

STEPS = [("ls -F", "a.py"), ("open a.py", "1: x = 1"), ("submit", "diff")]
TRAJECTORY = [{"action": a, "observation": o, "response": f"```\n{a}\n```"} for a, o in STEPS]
EXPECTED = [("bash", "UNSET", "a.py"), ("open", "UNSET", "1: x = 1"), ("submit", "UNSET", "diff")]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def test_actions_in_text_and_a_demonstration():
    history = [said("user", "How to.", is_demo=True), said("user", QUESTION)]
    for action, result in STEPS:
        history += [said("assistant", "Next.", action=action), said("user", result)]
    for left_out in (1, 2):  # the last result, or the whole last step, is only in `trajectory`
        run = one({"trajectory": TRAJECTORY, "history": history[:-left_out]})
        assert (outcomes(run), words(run)) == (EXPECTED, [QUESTION])
        assert json.loads(run.tool_calls[1].arguments.text) == {"path": "a.py"}


def test_a_trajectory_without_its_history():
    assert outcomes(one({"trajectory": TRAJECTORY})) == EXPECTED


def test_each_attempt_is_a_run():
    assert [len(run.tool_calls) for run in runs({"attempts": agents.swe_agent() * 2})] == [2, 2]


def test_commands_in_code_blocks():
    def command(line):
        return said("assistant", f"Next.\n```bash\n{line}\n```")

    rejected = "Command not executed. The user rejected your command with the following message: No"
    messages = [
        *(said("user", QUESTION), command("ls x")),
        said("user", "<returncode>2</returncode>\n<output>\nno x\n</output>"),
        *(command("a\n```\n```bash\nb"), said("user", "Please always provide EXACTLY ONE action")),
        *(command("rm a"), said("user", rejected), command("git diff"), said("user", "diff")),
    ]
    run = one(mini(messages)[0])
    assert outcomes(run) == [
        ("bash", "ERROR", "Exit code 2\nno x"),
        ("bash", "REFUSED", "Command not executed."),
        ("bash", "UNSET", "diff"),
    ]
    assert words(run) == [QUESTION, "No"]


def test_responses_items_and_the_exit_message():
    def response(call_id):
        call = {"type": "function_call", "call_id": call_id, "name": "bash", "arguments": "{}"}
        return {"object": "response", "output": [call], "usage": {"total_tokens": 5}}

    output = {"type": "function_call_output", "call_id": "a", "output": "no"}
    messages = [said("user", QUESTION), response("a"), output | {"extra": {"returncode": 1}}]
    run = one(mini([*messages, response("b"), said("exit", "diff")])[0])
    assert (outcomes(run), run.tokens) == ([("bash", "ERROR", "no"), ("bash", "UNSET", "diff")], 10)


def test_steps_that_the_model_was_asked_to_redo():
    history = [said("user", QUESTION)]
    for action, result in STEPS:
        history += [said("assistant", "Next.", action=action), said("user", result)]
    redone = [("", ""), ("vim a.py", ""), ("edit 1:1", "Not valid")]
    steps = [{"action": action, "observation": result} for action, result in redone]
    run = one({"trajectory": [TRAJECTORY[0], *steps, *TRAJECTORY[1:]], "history": history})
    more = [("bash", "REFUSED", ""), ("edit", "UNSET", "Not valid")]
    assert outcomes(run) == [EXPECTED[0], *more, *EXPECTED[1:]]


def test_a_format_error_before_the_first_reply_is_not_the_users():
    error = said("user", "No tool calls found.", extra={"interrupt_type": "FormatError"})
    assert words(one(mini([said("user", QUESTION), error, said("assistant", "Hi")])[0])) == [
        QUESTION
    ]


def test_the_command_that_submits_has_run_unless_the_user_rejected_it():
    command = {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && rm a"}
    messages = [
        *(said("user", QUESTION), said("assistant", "Done.", extra={"actions": [command]})),
        said("user", "", extra={"returncode": -1, "exception_info": "action was not executed"}),
    ]
    endings = (said("exit", ""), said("user", "Commands not executed. No"))
    statuses = [outcomes(one(mini([*messages, ending])[0]))[0][1] for ending in endings]
    assert statuses == ["UNSET", "REFUSED"]
