import pytest
from formats.sessions import FETCH, QUESTION, called, said, write

import upriver
from support import chat, run_of
from upriver._policy import load_policy


def test_the_users_policy_is_added_for_a_coding_agents_session_alone(tmp_path, user_policy):
    user_policy.write_text('trusted = ["a"]\n[tools.b]\nloop_repeats = 5\nretry_calls = 5')
    (own := tmp_path / "p.toml").write_text('trusted = ["b"]\n[tools.b]\nloop_repeats = 9')
    records = [said("user", QUESTION), *called("c1", FETCH)]
    (session,) = upriver.load(write(tmp_path / "s.jsonl", records))
    both = load_policy(own).for_run(session)
    rules = both.rules("b")
    assert (both.trusted, rules.loop_repeats, rules.retry_calls) == (("a", "b"), 9, 5)
    assert load_policy(own).for_run(run_of(chat("Hello"))).trusted == ("b",)


def test_a_mistake_in_the_users_policy_names_its_file(user_policy):
    user_policy.write_text("trustd = []")
    with pytest.raises(upriver.UpriverError, match=r"upriver/policy\.toml: .*unknown key"):
        upriver.check(chat("Hello"))


def test_check_holds_a_session_to_the_users_house_rule(tmp_path, user_policy):
    user_policy.write_text('[[forbid]]\nid = "mine"\ntool = "*"')
    session = write(tmp_path / "s.jsonl", [said("user", QUESTION), *called("c1", FETCH)])
    assert [found.rule for found in upriver.check(session).failures] == ["mine"]
    assert not upriver.check(chat("Hello", ("get_time", {}, "noon"))).failures
