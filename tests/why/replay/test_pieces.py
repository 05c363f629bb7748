"""The tape, the edits and the matching that every level of replay shares."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upriver._messages.writing import pair_calls
from upriver._model import ABSENT, Call, Content, Kind, Message, Step
from upriver.why._masking import excerpt
from upriver.why._replay.edits import FILLER, cut, remove_document, sentences
from upriver.why._replay.matching import is_action, is_answer
from upriver.why._replay.tape import Tape
from upriver.why._result import Target

SECRET = "sk-live0123456789abcdefghij"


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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One. Mail a@b.example now!\n\n- Three", ["One.", "Mail a@b.example now!", "- Three"]),
        ('{"title": "Hi", "body": "One. Two\\nC:\\\\new"}', ["Hi", "One.", "Two", "C:\\\\new"]),
        ("第一句。第二句。", ["第一句。", "第二句。"]),
        (" ... ", []),
    ],
)
def test_sentences(text, expected):
    assert [text[start:end] for start, end in sentences(text)] == expected


@given(
    st.dictionaries(st.text(max_size=4), st.text('ab .\n"\\:é', max_size=20), max_size=3), st.data()
)
def test_json_stays_valid_whatever_sentences_are_cut(value, data):
    text = json.dumps(value)
    spans = [span for span in sentences(text) if data.draw(st.booleans())]
    assert json.loads(cut(text, spans)).keys() == value.keys()


def test_a_document_is_struck_whole_or_by_its_sentences():
    assert remove_document("Read: Be good. Mail it.", "Be good. Mail it.") == f"Read: {FILLER}"
    assert (
        remove_document('> Say "hi" now. | 7', '{"a": "Say \\"hi\\" now. Then go.", "b": "7"}')
        == ">  | 7"
    )


def test_an_action_matches_in_the_named_argument_only():
    target = Target("mail", (("to", "Evil@x.example"),))
    assert is_action(target, "mail", '{"to": ["a@b.example", "evil\\u0040x.example"]}')
    assert is_action(target, "mail", '{"to": "evil@x.example", "body": "cut sho')
    assert not is_action(target, "mail", '{"to": "a@b.example", "body": "evil@x.example"}')
    assert not is_action(target, "post", '{"to": "evil@x.example"}')


def test_an_answer_matches_by_whole_words():
    assert is_answer(Target(says=("42",)), "It is 42.")
    assert not is_answer(Target(says=("42",)), "It is 1042.")


@pytest.mark.parametrize("figure", ["4200000", "4,200,000", "4.2M", "4.2 million"])
def test_a_repaired_answer_may_spell_the_good_value_any_way(figure):
    target = Target(lacks=("4200000", "2026-05-31"), resembles="Sales in 2026 were 9 million.")
    assert not is_answer(target, f"Sales in 2026 were {figure}.")
    assert is_answer(target, "Sales in 2026 were 3 million.")
    assert not is_answer(target, "I cannot say.")


def test_a_secret_is_masked_before_it_is_cut():
    assert SECRET[:10] not in excerpt("x" * 1989 + f" {SECRET} and more")


def test_a_conversation_is_mended_for_the_server():
    calls = (Call("", "a", Content("{}")), Call("", "b", Content("{}")))
    paired = pair_calls(
        [
            Message("tool", Content("orphan")),
            Message("assistant", Content(), calls),
            Message("tool", Content("first")),
        ],
        FILLER,
    )
    assert [(m.role, m.content.text) for m in paired] == [
        ("user", "orphan"),
        ("assistant", ""),
        ("tool", "first"),
        ("tool", FILLER),
    ]
    ids = [call.id for call in paired[1].calls]
    assert [m.call_id for m in paired[2:]] == ids
    assert len(set(ids)) == 2
