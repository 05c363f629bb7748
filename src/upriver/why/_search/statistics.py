"""The fixed test: two rates, Newcombe's interval for their difference, and a verdict."""

from math import ceil, hypot, sqrt

from upriver.why._result import Arm, CausalVerdict, Measure

_Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
_NEGLIGIBLE = 0.2  # an effect known to be no larger than this is ruled out
_PRIMARY_SHARE = 0.5


def wilson(happened: int, known: int) -> tuple[float, float]:
    """The 95% score interval of a rate, without continuity correction."""
    rate, weight = happened / known, _Z**2 / known
    centre = (rate + weight / 2) / (1 + weight)
    half = _Z * sqrt((rate * (1 - rate) + weight / 4) / known) / (1 + weight)
    return max(0.0, centre - half), min(1.0, centre + half)


def compare(kept: Arm, removed: Arm) -> Measure:
    """The effect of a suspect, its 95% interval and a verdict, from the counts of both arms."""
    if kept.rate is None or removed.rate is None:
        return Measure(kept, removed)
    low_kept, high_kept = wilson(kept.happened, kept.known)
    low_removed, high_removed = wilson(removed.happened, removed.known)
    effect = kept.rate - removed.rate
    lower = effect - hypot(kept.rate - low_kept, high_removed - removed.rate)
    upper = effect + hypot(high_kept - kept.rate, removed.rate - low_removed)
    verdict = _verdict(lower, upper)
    unsettled = verdict is CausalVerdict.INCONCLUSIVE
    return Measure(
        kept,
        removed,
        effect=round(effect, 4),
        interval=(round(lower, 4), round(upper, 4)),
        verdict=verdict,
        primary=verdict is CausalVerdict.CAUSAL and lower / kept.rate >= _PRIMARY_SHARE,
        settle_n=_settle_n(min(kept.known, removed.known), upper - lower) if unsettled else None,
    )


def _verdict(lower: float, upper: float) -> CausalVerdict:
    if lower > 0:
        return CausalVerdict.CAUSAL
    if upper < 0:
        return CausalVerdict.SUPPRESSIVE
    if lower >= -_NEGLIGIBLE and upper <= _NEGLIGIBLE:
        return CausalVerdict.RULED_OUT
    return CausalVerdict.INCONCLUSIVE


def _settle_n(n: int, width: float) -> int:
    """The replays per arm that should settle an inconclusive test of `n`.

    An interval's width shrinks with the square root of n. If it is already narrow enough but off
    centre, the suggestion is twice n.
    """
    needed = ceil(n * (width / 2 / _NEGLIGIBLE) ** 2)
    return needed if needed > n else 2 * n
