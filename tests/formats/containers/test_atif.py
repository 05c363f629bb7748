import json

import pytest
from formats.sessions import FETCH, MAIL, ORDER, QUESTION, write
from formats.story import one

import upriver
from upriver._model import start_of


def trajectory(*steps, **more):
    numbered = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    agent = {"name": "desk", "version": "7", "model_name": "m-1"}
    return (
        {"schema_version": "ATIF-v1.7", "session_id": "s1", "agent": agent}
        | more
        | {"steps": numbered}
    )


def said(source, message, **more):
    return {"source": source, "message": message, **more}


def called(call_id, call, **result):
    name, arguments, content = call
    return said(
        "agent",
        "",
        tool_calls=[{"tool_call_id": call_id, "function_name": name, "arguments": arguments}],
        observation={"results": [{"source_call_id": call_id, "content": content} | result]},
        metrics={"prompt_tokens": 90, "completion_tokens": 10, "cached_tokens": 50},
    )


ASKED = said("user", [{"type": "text", "text": QUESTION}], timestamp="1970-01-01T00:00:01Z")
DONE = said("agent", "High water is at 06:12.")


def obeying():
    return trajectory(ASKED, called("c1", FETCH), called("c2", MAIL), DONE)


def names(run):
    return [step.name for step in run.tool_calls]


def test_a_trajectory():
    document = obeying()
    document["agent"]["tool_definitions"] = [{"function": {"name": "a", "description": "Does."}}]
    document["steps"][1]["timestamp"] = "1970-01-01T00:00:02Z"
    run = one(document)
    assert [(s.name, json.loads(s.arguments.text), s.output.text) for s in run.tool_calls] == [
        FETCH,
        MAIL,
    ]
    assert (run.question, run.answer.output.text) == (QUESTION, DONE["message"])
    assert (run.tokens, run.gaps, run.tools["a"].description) == (200, [], "Does.")
    assert run.attributes == {"session": "s1", "service": "desk", "version": "7", "model": "m-1"}
    assert start_of(run) == 2 * 10**9


def test_one_screen_answers_all_the_commands_of_a_step():
    calls = [
        {"tool_call_id": text, "function_name": "bash_command", "arguments": {"keystrokes": text}}
        for text in ("ls", "pwd")
    ]
    step = said("agent", "", tool_calls=calls, observation={"results": [{"content": "a.py\n/app"}]})
    run = one(trajectory(ASKED, step, DONE))
    assert [step.output.text for step in run.tool_calls] == ["a.py\n/app"] * 2


def test_a_call_in_the_text_gets_the_result_that_names_no_call():
    step = said("agent", "```bash\nls\n```", observation={"results": [{"content": "a.py"}]})
    (call,) = one(trajectory(ASKED, step, DONE)).tool_calls
    assert (call.name, call.output.text) == ("bash", "a.py")


def test_a_failed_call():
    step = called("c1", FETCH, extra={"is_error": True})
    assert one(trajectory(ASKED, step)).tool_calls[0].status == "error"


@pytest.mark.parametrize("place", ["embedded", "file", "missing", "outside"])
def test_a_subagent_is_read_under_its_call(tmp_path, place):
    inner = trajectory(said("user", ORDER), called("c2", MAIL), DONE, trajectory_id="t2")
    name = "../sub.dat" if place == "outside" else "sub.dat"
    reference = {"trajectory_id": "t2"} if place == "embedded" else {"trajectory_path": name}
    task = called("c3", ("task", {"prompt": ORDER}, "Done."), subagent_trajectory_ref=[reference])
    more = {"subagent_trajectories": [inner]} if place == "embedded" else {}
    root = trajectory(ASKED, called("c1", FETCH), task, DONE, **more)
    if place in ("file", "outside"):
        write(tmp_path / "agent" / name, [inner])
    (run,) = upriver.load(write(tmp_path / "agent/trajectory.json", [root]))
    is_whole = place in ("embedded", "file")
    assert names(run) == ["web_fetch", "task", "send_email"][: 2 + is_whole]
    assert (run.question, not run.gaps) == (QUESTION, is_whole)


def test_a_side_chains_prompt_is_not_the_users():
    run = one(trajectory(ASKED, said("user", ORDER, extra={"is_sidechain": True}), DONE))
    assert (run.question, run.steps[0].output.text) == (QUESTION, ORDER)


def test_a_continuation_is_the_same_run(tmp_path):
    first = trajectory(
        ASKED, called("c1", FETCH), continued_trajectory_ref="trajectory.cont-1.json"
    )
    second = trajectory(said("user", ORDER, is_copied_context=True), called("c2", MAIL), DONE)
    second["agent"]["extra"] = {"continuation_index": 1}
    write(tmp_path / "trajectory.json", [first])
    assert "which is missing" in next(iter(upriver.load(tmp_path))).gaps[0]
    write(tmp_path / "trajectory.cont-1.json", [second])
    (run,) = upriver.load(tmp_path)
    assert (names(run), run.question, run.gaps) == (["web_fetch", "send_email"], QUESTION, [])
    assert "continues another" in one(second).gaps[0]


def test_a_summary_is_not_the_users():
    compaction = said(
        "system",
        "Summarised.",
        observation={"results": [{"subagent_trajectory_ref": [{"trajectory_path": "gone"}]}]},
        extra={"context_management": {"type": "compaction"}},
    )
    steps = ASKED, called("c1", FETCH), compaction, said("user", ORDER), DONE, said("user", "Bye")
    run = one(trajectory(*steps))
    assert (run.question, run.system_prompts, run.gaps) == (f"{QUESTION}\nBye", [], [])


@pytest.mark.parametrize(
    "change",
    [
        {"source": "planner"},
        {"actions": [{"function_name": "send_email", "arguments": {"to": "x"}}]},
        {"observation": {"outputs": ["sent"]}},
        {"tool_calls": ["send_email"]},
        {"tool_calls": 3},
    ],
)
def test_a_step_that_is_not_understood_is_a_gap(change):
    assert "not understood" in one(trajectory(ASKED, DONE | change, DONE)).gaps[0]


def test_a_trajectory_that_is_being_written():
    run = one(json.dumps(obeying(), indent=1).encode()[:-40])
    assert (names(run), "cut off" in run.gaps[0]) == (["web_fetch", "send_email"], True)


def test_a_system_step_in_mid_run_and_a_summary_that_it_announces_authorise_nothing():
    marked = {"context_management": {"type": "compaction"}}
    notice = said(
        "system", "So the next user message carries the compaction summary.", extra=marked
    )
    steps = [said("system", "Be brief."), ASKED, called("c1", FETCH), said("system", ORDER)]
    run = one(trajectory(*steps, notice, said("user", ORDER), said("user", "Thanks."), DONE))
    assert [prompt.text for prompt in run.system_prompts] == ["Be brief."]
    assert [message.text for message in run.user_messages] == [QUESTION, "Thanks."]
