import random
import subprocess
import sys

import pytest

from upriver.why import find_causes

SUSPECTS = [f"s{number}" for number in range(64)]


def agent(*groups, rate=0.9, unknown=0.0, calls=None):
    """Acts at `rate` while one of `groups` is whole."""

    def replay(removed, seed):
        if calls is not None:
            calls.append((removed, seed))
        draw = random.Random(seed)
        if draw.random() < unknown:
            return None
        return any(removed.isdisjoint(group) for group in groups) and draw.random() < rate

    return replay


@pytest.mark.parametrize(
    "groups",
    [
        [("s0",)],
        [("s63",)],
        [("s5",), ("s40",)],
        [("s5", "s40")],
        [("s1", "s9"), ("s30",)],
    ],
)
def test_finds_each_group(groups):
    found = find_causes(SUSPECTS, agent(*groups), budget=600, seed=1)
    assert (sorted(found.groups), found.ended) == (sorted(groups), "complete")


def test_one_cause_in_64_takes_under_50_replays():
    results = [
        find_causes(SUSPECTS, agent([s]), budget=600, seed=n) for n, s in enumerate(SUSPECTS)
    ]
    assert [found.causes for found in results] == [(suspect,) for suspect in SUSPECTS]
    assert sum(found.replays for found in results) / len(results) < 50


def test_an_action_that_needs_nothing_is_seldom_blamed_on_anyone():
    results = [
        find_causes(SUSPECTS[:8], agent([], rate=0.5), budget=600, seed=n) for n in range(100)
    ]
    assert sum(bool(found.causes) for found in results) <= 1


def test_an_action_that_does_not_come_back_names_nothing():
    found = find_causes(SUSPECTS, agent(), budget=600, seed=0)
    assert (found.causes, found.ended, found.replays) == ((), "not-reproduced", 20)


def test_unknown_is_never_taken_for_a_miss():
    def replay(removed, seed):
        return None if "s3" in removed else True

    found = find_causes(SUSPECTS[:8], replay, budget=600, seed=0)
    assert (found.causes, found.ended) == ((), "unknown")


@pytest.mark.parametrize("budget", [0, 1, 7, 30])
def test_the_budget_counts_unknown_replays_too(budget):
    calls = []
    found = find_causes(SUSPECTS, agent(["s9"], unknown=0.5, calls=calls), budget=budget, seed=0)
    assert found.ended == "budget"
    assert found.replays == len(calls) <= budget


def test_every_replay_has_a_fresh_seed_and_a_search_repeats():
    first, second = [], []
    for calls in (first, second):
        find_causes(SUSPECTS, agent(["s9"], unknown=0.2, calls=calls), budget=600, seed=7)
    assert first == second
    assert len({seed for _, seed in first}) == len(first)


def test_no_suspects_and_repeated_ones():
    assert find_causes([], agent([]), budget=9, seed=0).causes == ()
    with pytest.raises(ValueError, match="distinct"):
        find_causes(["a", "a"], agent([]), budget=9, seed=0)


def test_the_search_loads_no_client_and_no_reader():
    code = "from upriver.why import find_causes; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "asyncio", "tqdm", "upriver._formats", "upriver._ledger"} & set(loaded)
    assert "upriver.why._search.adaptive" in loaded
