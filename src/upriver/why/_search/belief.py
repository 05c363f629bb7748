"""A belief about where in a line of suspects the action comes back, and at what rates.

The threshold is the length of the shortest prefix that brings the action back, with the rest
removed. For n suspects it runs from 0 (none is needed) to n + 1 (no prefix is enough).
"""

from collections.abc import Sequence
from itertools import accumulate

_ON_RATES = (0.2, 0.4, 0.65, 0.95)
_RESIDUALS = (
    (0.01, 0.6),
    (0.12, 0.3),
    (0.35, 0.1),
)  # the share of that rate left below it; its prior
_RATES = [(on, on * residual) for on in _ON_RATES for residual, _ in _RESIDUALS]

RATE_PRIOR = tuple(prior / len(_ON_RATES) for _ in _ON_RATES for _, prior in _RESIDUALS)


class Belief:
    """A joint distribution over the threshold and the pair of rates on either side of it."""

    def __init__(self, size: int, rates: Sequence[float], *, empty: float, never: float) -> None:
        """`empty` and `never` are the priors of the two ends; the other lengths share the rest."""
        prior = [empty, *[(1 - empty - never) / size] * size, never]
        self._rows = [[rate * share for share in prior] for rate in rates]
        self.thresholds = prior

    @property
    def rates(self) -> list[float]:
        """The belief about the rates alone, which holds for the next line of suspects too."""
        return [sum(row) for row in self._rows]

    def update(self, kept: int, happened: bool) -> None:
        """Bayes' rule, after a replay of the first `kept` suspects."""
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
        return max(range(len(self.thresholds)), key=self.thresholds.__getitem__)

    def median(self) -> int:
        """The prefix whose outcome is hardest to foretell, and so teaches the most."""
        below = list(accumulate(self.thresholds[:-1]))
        return min(range(len(below)), key=lambda kept: abs(below[kept] - 0.5))
