"""Tool calls answered from the record."""

from upriver._model import ABSENT, Content, Kind, Step
from upriver.why._replay.tape import Tape


def step(name, tool, arguments, agent="a", output=None):
    return Step(name, Kind.TOOL, tool, agent, Content(arguments), output or Content(name))


def served(tape, *call):
    found = tape.serve(*call)
    return found and (found.step and found.step.id, found.exact)


def test_the_tape_serves_by_agent_tool_arguments_and_occurrence():
    calls = [step("1", "get", '{"a":1,"b":2}'), step("2", "get", '{"a":1,"b":2}')]
    tape = Tape([step("0", "get", '{"a":1,"b":2}', "other"), *calls], lambda tool: False)
    assert served(tape, "a", "get", '{"b": 2, "a": 1}') == ("1", True)
    assert served(tape, "a", "get", '{"a":1,"b":2}') == ("2", True)
    assert served(tape, "a", "get", '{"a":1,"b":2}') == ("2", False)


def test_the_tape_falls_back_and_then_gives_up():
    calls = [
        step("1", "get", '{"q":1}'),
        step("2", "put", "{}"),
        step("3", "see", "{}", output=ABSENT),
    ]
    tape = Tape(calls, lambda tool: tool == "put")
    assert served(tape, "a", "get", '{"q":2}') == ("1", False)
    assert served(tape, "a", "get", '{"q":3}') is None
    assert served(tape, "a", "put", '{"other":1}') == (None, False)
    assert served(tape, "a", "see", "{}") is None
