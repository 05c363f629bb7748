import pytest
from hypothesis import given
from hypothesis import strategies as st

from upriver.why._result import Arm, CausalVerdict
from upriver.why._search.statistics import compare


@pytest.mark.parametrize(
    ("kept", "removed", "interval"),
    [  # Newcombe (1998), Statistics in Medicine 17, table II, method 10
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
        ((10, 10), (0, 20), (0.6791, 1.0)),
    ],
)
def test_intervals_match_the_published_ones(kept, removed, interval):
    assert compare(Arm(*kept), Arm(*removed)).interval == pytest.approx(interval, abs=1e-4)


def test_nine_of_ten_against_none():
    measure = compare(Arm(9, 10), Arm(0, 10))
    assert measure.effect == 0.9
    assert [round(bound, 2) for bound in measure.interval] == [0.49, 0.98]


@pytest.mark.parametrize(
    ("kept", "removed", "verdict", "primary", "settle_n"),
    [
        ((9, 10), (0, 10), CausalVerdict.CAUSAL, True, None),
        ((11, 25), (0, 25), CausalVerdict.CAUSAL, True, None),
        ((10, 25), (0, 25), CausalVerdict.CAUSAL, False, None),
        ((1, 10), (9, 10), CausalVerdict.SUPPRESSIVE, False, None),
        ((23, 25), (23, 25), CausalVerdict.RULED_OUT, False, None),
        ((9, 10), (9, 10), CausalVerdict.INCONCLUSIVE, False, 25),
        ((24, 25), (22, 25), CausalVerdict.INCONCLUSIVE, False, 50),
        ((9, 10), (0, 0, 10), CausalVerdict.INCONCLUSIVE, False, None),
    ],
)
def test_verdicts(kept, removed, verdict, primary, settle_n):
    measure = compare(Arm(*kept), Arm(*removed))
    assert (measure.verdict, measure.primary, measure.settle_n) == (verdict, primary, settle_n)


arms = st.integers(1, 200).flatmap(lambda n: st.builds(Arm, st.integers(0, n), st.just(n)))


@given(arms, arms)
def test_the_interval_holds_the_effect_and_mirrors(one, other):
    measure, mirrored = compare(one, other), compare(other, one)
    lower, upper = measure.interval
    assert -1 <= lower <= measure.effect <= upper <= 1
    assert mirrored.interval == pytest.approx((-upper, -lower), abs=1e-4)
