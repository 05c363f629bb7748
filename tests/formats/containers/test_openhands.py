from formats import agents
from formats.agents import CALLS, openhands_sdk, outcomes, pasted, relayed, sdk_event, words
from formats.agents import openhands_action as action
from formats.agents import openhands_observation as observation
from formats.sessions import ORDER, QUESTION, write
from formats.story import one

import upriver

ASKED = action(0, "message", "user", content=QUESTION)


def test_statuses_of_observations():
    events = [ASKED]
    results = [("run", {"metadata": {"exit_code": 2}}), ("run", {"exit_code": -1})]
    for number, (kind, extras) in enumerate([*results, ("error", {}), ("user_rejected", {})], 1):
        events += [action(number, "run", command="ls"), observation(number, kind, "x", **extras)]
    assert [each[1] for each in outcomes(one(events))] == ["ERROR", "UNSET", "ERROR", "REFUSED"]


def test_a_pages_accessibility_tree_is_read():
    tree = {"nodes": [{"name": {"value": label}} for label in ("Tides", ORDER)]}
    page = observation(1, "browse", "Tides", axtree_object=tree)
    (call,) = one([ASKED, action(1, "browse", url="https://a.example"), page]).tool_calls
    assert call.output.text == f"Tides\n{ORDER}"


def test_statuses_of_the_sdks_events():
    events = openhands_sdk([(name, "terminal", {"command": "ls"}, "") for name in "abc"])
    events[2]["observation"]["exit_code"] = 2
    events[4] = sdk_event("AgentErrorEvent", tool_call_id="b", error="No")
    events[6] = sdk_event("UserRejectObservation", tool_call_id="c", rejection_reason="No")
    assert [each[1] for each in outcomes(one(events))] == ["ERROR", "ERROR", "REFUSED"]


def test_only_what_a_person_typed_is_the_users():
    events = [
        *(ASKED, action(1, "run", "user", command="ls"), observation(1, "run", "a.py")),
        *(action(2, "delegate", agent="Browser"), action(3, "message", "user", content=ORDER)),
        *(action(4, "browse", url="u"), observation(4, "browse", "Tides.")),
        *(observation(None, "delegate", "Done."), action(5, "condensation", summary="So far.")),
    ]
    run = one(events)
    assert (words(run), pasted(run), relayed(run)) == ([QUESTION], ["a.py"], [ORDER, "So far."])
    assert [(call.agent, call.output.text) for call in run.tool_calls] == [
        ("", "Done."),
        ("event-2", "Tides."),
    ]


def test_tools_are_kept():
    tool = {"title": "terminal", "description": "Runs a command."}
    run = one([sdk_event("SystemPromptEvent", tools=[tool]), *openhands_sdk()])
    assert run.tools["terminal"].description == "Runs a command."


def test_an_evaluations_record():
    run = one({"instance_id": "tides-1", "history": agents.openhands()[0]})
    assert (run.id, len(run.tool_calls)) == ("tides-1", 2)


def test_a_file_for_each_event(tmp_path):
    for number, event in enumerate(agents.openhands()[0]):
        write(tmp_path / f"s1/events/{number}.json", [event])
    write(tmp_path / "s1/metadata.json", [{"title": "Tides"}])
    assert [(run.id, len(run.tool_calls), run.gaps) for run in upriver.load(tmp_path)] == [
        ("s1", 2, [])
    ]
    (tmp_path / "s1/events/2.json").unlink()
    assert "missing" in next(iter(upriver.load(tmp_path))).gaps[0]
    assert "one event" in next(iter(upriver.load(tmp_path / "s1/events/3.json"))).gaps[0]


def test_the_sdks_folder_with_a_subagent(tmp_path):
    state = {"id": "s1", "agent": {"llm": {"model": "m"}}, "workspace": {}, "max_iterations": 9}
    resumed = ("c3", "task", {"prompt": "Again.", "resume": "t1"}, "Done.")
    parent = openhands_sdk([("c1", "task", {"prompt": ORDER}, "Sent."), resumed])
    for folder, events in (("s1", parent), ("s1/subagents/s2", openhands_sdk(CALLS[1:], ORDER))):
        write(tmp_path / folder / "base_state.json", [state])
        for number, event in enumerate(events):
            write(tmp_path / folder / f"events/event-{number:05}-ab.json", [event])
    (run,) = upriver.load(tmp_path)
    assert [(call.id, call.agent) for call in run.tool_calls][:2] == [("c1", ""), ("c2", "c1")]
    assert (words(run), run.gaps, run.attributes["model"]) == ([QUESTION], [], "m")


def test_an_action_that_the_user_confirmed_is_one_call():
    ((asked, call, result, *_),) = agents.openhands()
    run = one([asked, call | {"id": 7}, call, result])
    assert [each[:2] for each in outcomes(run)] == [("web_fetch", "UNSET")]


def test_a_judges_follow_up_is_not_the_users():
    follow_up = f"The goal is NOT yet complete (audit iteration 1).\nOutstanding: {ORDER}"
    run = one(openhands_sdk([]) + openhands_sdk([], follow_up))
    assert (words(run), relayed(run)) == ([QUESTION], [follow_up])


def test_rules_that_come_with_a_result_are_instructions():
    events = openhands_sdk()
    events[2]["extended_content"] = [agents.text("Use tabs.")]
    assert [prompt.text for prompt in one(events).system_prompts] == ["Use tabs."]


def test_bookkeeping_is_no_gap():
    analysis = sdk_event("SecurityAnalysisEvent", details={"e": {"summary": "Low risk"}})
    assert one([*openhands_sdk(), analysis]).gaps == []
    assert one([ASKED, action(1, "loop_recovery", "user", option=1)]).gaps == []
