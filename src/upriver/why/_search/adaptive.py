"""The adaptive search: a noisy bisection locates a cause, and a sequential test confirms it.

`Belief` only chooses the replays. A suspect is reported as a cause only if the test confirms it.
The test is a betting martingale: for a suspect with no effect the bet is fair, so its wealth
reaches 1/alpha with probability at most alpha, whenever it is stopped (Ville's inequality).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from upriver.why._result import StopReason
from upriver.why._search.belief import RATE_PRIOR, Belief
from upriver.why._seeds import derive_seed

Trial = tuple[frozenset[str], int]  # the suspects to remove, and the seed
ReplayAll = Callable[[Sequence[Trial]], Sequence[bool | None]]

_MAX_MISSES = 20  # replays with nothing removed, before the action counts as not reproduced
_MAX_UNKNOWN = 40  # unknown outcomes in a row for the same removal
_ALPHA = 0.005
# Probabilities under `Belief`.
_ACCEPT_NONE = 0.995  # that no candidate is a cause: stop searching
_START_BET = 0.8  # of one threshold: start to confirm it
_QUIT_BET = 0.1  # of that threshold: give up confirming it


@dataclass(frozen=True)
class SearchResult:
    """What `find_causes` found."""

    groups: tuple[tuple[str, ...], ...]
    """Each group is enough for the action, and needs all of its members."""
    ended: str
    """`complete`, `not-reproduced`, `budget`, or `unknown` if replays kept failing."""
    replays: int

    @property
    def causes(self) -> tuple[str, ...]:
        """The confirmed suspects."""
        return tuple(cause for group in self.groups for cause in group)


class ReplaysStopped(Exception):
    """Raised when the search cannot go on. `reason` says why."""

    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


def find_causes(
    suspects: Sequence[str],
    replay: Callable[[frozenset[str], int], bool | None],
    *,
    budget: int,
    seed: int,
) -> SearchResult:
    """Finds the suspects without which an action does not happen, in at most `budget` replays.

    `replay(removed, seed)` says whether the action happened, or None if that is unknown. Removing
    a suspect must never make the action more likely. At most 1% of searches name a false cause.
    """
    if len(set(suspects)) != len(suspects):
        raise ValueError("suspects must be distinct")
    if budget < 0:
        raise ValueError("budget must not be negative")
    return Search(suspects, lambda trials: [replay(*each) for each in trials], budget, seed).run()


@dataclass(frozen=True)
class _Candidates:
    """The ordered suspects of one bisection, and those that all of its replays remove."""

    suspects: Sequence[str]
    always_removed: frozenset[str]

    def removed_after(self, kept: int) -> frozenset[str]:
        """What a replay removes if it keeps the first `kept` suspects."""
        return self.always_removed.union(self.suspects[kept:])


class Search:
    """One adaptive search. `replay_all` may run the trials of one call in parallel."""

    def __init__(
        self, suspects: Sequence[str], replay_all: ReplayAll, budget: int, seed: int
    ) -> None:
        self._suspects = tuple(suspects)
        self._replay_all = replay_all
        self._budget = budget
        self._seed = seed
        self._replay_counts: Counter[frozenset[str]] = Counter()
        self._alpha = _ALPHA
        self._rates: Sequence[float] = RATE_PRIOR
        self._groups: list[list[str]] = []
        self.contexts: dict[str, frozenset[str]] = {}
        """For each cause, what was removed on both sides of the pairs that confirmed it."""

    def run(self) -> SearchResult:
        reason = StopReason.COMPLETE
        try:
            self._find_groups()
        except ReplaysStopped as stopped:
            reason = stopped.reason
        return SearchResult(
            tuple(map(tuple, self._groups)), reason.value, self._replay_counts.total()
        )

    def _find_groups(self) -> None:
        misses = self._reproduce()
        if not self._suspects:
            return
        candidates = _Candidates(self._suspects, frozenset())
        belief = Belief(len(candidates.suspects), self._rates, empty=0.1, never=0)
        for happened in [*[False] * misses, True]:
            belief.update(len(candidates.suspects), happened)
        while (place := self._locate(candidates, belief)) is not None:
            self._complete_group(candidates, place)
            # Remove every cause found so far, and search the rest for another group.
            rest = [suspect for suspect in self._suspects if suspect not in self.contexts]
            if not rest:
                return
            candidates = _Candidates(rest, frozenset(self.contexts))
            belief = Belief(len(rest), self._rates, empty=0, never=0.5)

    def _reproduce(self) -> int:
        """Replays with nothing removed until the action happens. Returns the number of misses."""
        for misses in range(_MAX_MISSES):
            if self._replay_until_known(frozenset())[0]:
                return misses
        raise ReplaysStopped(StopReason.NOT_REPRODUCED)

    def _complete_group(self, candidates: _Candidates, place: int | None) -> None:
        """Starts a group with the cause at index `place`, and adds the earlier ones it needs."""
        group: list[str] = []
        self._groups.append(group)
        while place is not None:
            group.insert(0, candidates.suspects[place])
            self.contexts[group[0]] = candidates.removed_after(place + 1)
            if place == 0:
                return
            candidates = _Candidates(
                candidates.suspects[:place], candidates.removed_after(place + 1)
            )
            place = self._locate(candidates, Belief(place, self._rates, empty=0.5, never=0))

    def _locate(self, candidates: _Candidates, belief: Belief) -> int | None:
        """The index of a confirmed cause among `candidates`, or None if there is none."""
        size = len(candidates.suspects)
        while True:
            threshold = belief.likeliest()
            probability = belief.thresholds[threshold]
            if not 0 < threshold <= size:
                if probability >= _ACCEPT_NONE:
                    self._rates = belief.rates
                    return None
            elif probability >= _START_BET and self._confirm(candidates, belief, threshold):
                self._rates = belief.rates
                return threshold - 1
            kept = belief.median()
            # Until the rate with everything kept is known, a low rate with nothing kept is
            # ambiguous: it may be the full rate, or a residual one. So measure both.
            prefixes = (0, size) if kept == 0 and not self._groups else (kept,)
            self._observe(candidates, belief, *prefixes)

    def _confirm(self, candidates: _Candidates, belief: Belief, threshold: int) -> bool:
        """Whether new pairs of replays confirm the last suspect of the prefix `threshold`.

        The two replays of a pair differ only in that suspect. Gives up once `belief` makes the
        threshold unlikely.
        """
        wealth, wins, losses = 1.0, 0, 0
        while wealth < 1 / self._alpha:
            if belief.thresholds[threshold] < _QUIT_BET:
                self._alpha /= 2  # keeps the summed error rate of all tests bounded
                return False
            stake = max(0.5, (wins + 4.5) / (wins + losses + 5))
            match self._observe(candidates, belief, threshold, threshold - 1):
                case [True, False]:
                    wealth, wins = wealth * 2 * stake, wins + 1
                case [False, True]:
                    wealth, losses = wealth * 2 * (1 - stake), losses + 1
        return True

    def _observe(self, candidates: _Candidates, belief: Belief, *prefixes: int) -> list[bool]:
        """Replays each prefix length, updates `belief`, and returns the outcomes."""
        outcomes = self._replay_until_known(*map(candidates.removed_after, prefixes))
        for kept, happened in zip(prefixes, outcomes, strict=True):
            belief.update(kept, happened)
        return outcomes

    def _replay_until_known(self, *removals: frozenset[str]) -> list[bool]:
        """Whether the action happened, for each removal. Unknown outcomes are retried."""
        known: dict[frozenset[str], bool] = {}
        for _ in range(_MAX_UNKNOWN):
            waiting = [removed for removed in removals if removed not in known]
            if self._replay_counts.total() + len(waiting) > self._budget:
                raise ReplaysStopped(StopReason.BUDGET)
            outcomes = self._replay_all([(each, self._fresh_seed(each)) for each in waiting])
            for removed, happened in zip(waiting, outcomes, strict=True):
                if happened is not None:
                    known[removed] = bool(happened)
            if len(known) == len(removals):
                return [known[removed] for removed in removals]
        raise ReplaysStopped(StopReason.UNKNOWN)

    def _fresh_seed(self, removed: frozenset[str]) -> int:
        # Seeds are counted per removal, so that a resumed search finds its cached replays even if
        # it asks for them in another order.
        self._replay_counts[removed] += 1
        return derive_seed(self._seed, sorted(removed), self._replay_counts[removed])
