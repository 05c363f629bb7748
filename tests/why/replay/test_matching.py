"""Whether a call or an answer is the target."""

import pytest

from upriver.why._replay.matching import is_action, is_answer
from upriver.why._result import Target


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
