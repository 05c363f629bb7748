"""The Bayesian estimate that chooses the adaptive search's next replay.

Each replay keeps a prefix of the suspects and removes the rest. The threshold is the length of the
shortest prefix that reproduces the action. For n suspects it ranges from 0 (none is needed) to n +
1 (no prefix is enough). The action has one rate at or above the threshold, and a lower rate below
it. Both rates are unknown too.
"""

from collections.abc import Sequence
from itertools import accumulate

_ON_RATES = (0.2, 0.4, 0.65, 0.95)  # possible rates at or above the threshold
# The rate below the threshold as a share of the rate above it, and that share's prior.
_RESIDUALS = ((0.01, 0.6), (0.12, 0.3), (0.35, 0.1))
_RATES = [(on, on * residual) for on in _ON_RATES for residual, _ in _RESIDUALS]

RATE_PRIOR = tuple(prior / len(_ON_RATES) for _ in _ON_RATES for _, prior in _RESIDUALS)


class Belief:
    """A joint distribution over the threshold and the pair of rates on either side of it."""

    def __init__(self, size: int, rates: Sequence[float], *, empty: float, never: float) -> None:
        """Starts with `size` suspects, and `rates` as the prior over the pairs of rates.

        `empty` is the prior of threshold 0 and `never` that of `size` + 1. The other thresholds
        share the rest equally.
        """
        prior = [empty, *[(1 - empty - never) / size] * size, never]
        self._rows = [[rate * share for share in prior] for rate in rates]
        self.thresholds = prior

    @property
    def rates(self) -> list[float]:
        """The distribution over the pairs of rates. The next bisection uses it as its prior."""
        return [sum(row) for row in self._rows]

    def update(self, kept: int, happened: bool) -> None:
        """Applies Bayes' rule to the outcome of a replay that kept the first `kept` suspects."""
        split = kept + 1
        chances = [(on, off) if happened else (1 - on, 1 - off) for on, off in _RATES]
        total = sum(
            sum(row[:split]) * on + sum(row[split:]) * off
            for row, (on, off) in zip(self._rows, chances, strict=True)
        )
        for row, (on, off) in zip(self._rows, chances, strict=True):
            row[:split] = [weight * on / total for weight in row[:split]]
            row[split:] = [weight * off / total for weight in row[split:]]
        self.thresholds = [sum(column) for column in zip(*self._rows, strict=True)]

    def likeliest(self) -> int:
        """The most probable threshold."""
        return max(range(len(self.thresholds)), key=self.thresholds.__getitem__)

    def median(self) -> int:
        """The prefix length whose outcome is least certain, and so the most informative to try."""
        below = list(accumulate(self.thresholds[:-1]))
        return min(range(len(below)), key=lambda kept: abs(below[kept] - 0.5))
