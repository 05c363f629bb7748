import pytest

from support import chat, policy_of, run_of
from upriver._errors import UsageError
from upriver._gate.runner import check_run
from upriver._gate.selection import select
from upriver._model import ChainState
from upriver._text.json_values import nanoseconds

KEY = "sk-proj-Zq81mV0aLr7TbX4cNw92HyUe5KdPs3Gf"


def run_at(time, question="Hi", **attributes):
    run = run_of(chat(question, ("look", {}, "fine")))
    run.steps[0].start, run.attributes = nanoseconds(time), attributes
    return run


@pytest.mark.parametrize(
    ("since", "until", "kept"),
    [
        ("2026-03-02", "2026-03-02", True),
        ("2026-03-03", None, False),
        (None, "2026-03-01", False),
        ("2026-03-02T23:30:00Z", "2026-03-02 23:30", True),
        ("2026-03-02T23:30:01", None, False),
        (None, "2026-03-03T00:29:59+01:00", False),
        (None, "2026-03-03T00:30:00+01:00", True),
    ],
)
def test_both_ends_are_included_and_a_date_is_the_whole_day(since, until, kept):
    run = run_at("2026-03-02T23:30:00Z")
    assert select(since, until).keeps(run) is kept
    assert select(since, until).keeps(check_run(run, policy_of())) is kept
    assert select(since, until).keeps(run_at(None))


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["version=1.*"], True),
        (["version=2.*"], False),
        (["version=2.*", "version=1.4"], True),
        (["version=1.4", "user=bo"], False),
        (["session=*"], False),
        (["session="], True),
        (["user="], False),
    ],
)
def test_each_key_must_match_one_of_its_globs(where, kept):
    assert select(where=where).keeps(run_at(None, version="1.4", user="al")) is kept


def test_a_filter_cannot_hide_a_broken_chain():
    run = run_at("2001-01-01")
    run.chain = ChainState(3, "e2", "edited")
    assert select("2026-01-01", where=["user=al"]).keeps(run)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"since": "24h"}, "--since takes a date or a time, not '24h'"),
        ({"until": ""}, "--until takes a date or a time"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "is after"),
        ({"where": ["version"]}, "KEY=GLOB"),
        ({"where": ["verison=1"]}, "did you mean 'version'"),
    ],
)
def test_a_filter_that_makes_no_sense_is_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        select(**flags)


def test_a_result_has_the_time_and_the_masked_attributes():
    question = "The password: Tr0ub4dorXq9"
    run = run_at("2026-03-02T23:30:00.5Z", question, user=KEY, session="s-Tr0ub4dorXq9", model="m")
    result = check_run(run, policy_of())
    assert result.started == "2026-03-02T23:30:00Z"
    assert result.attributes["model"] == "m"
    assert KEY not in str(result)
    assert "Tr0ub4dorXq9" not in str(result)
    assert result in {result}
    assert check_run(run, policy_of(), show_secrets=True).attributes == run.attributes
