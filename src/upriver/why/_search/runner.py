"""Runs replays within a budget, in parallel, and through a cache on disk."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import msgspec

from upriver._errors import UsageError
from upriver._ledger.event import to_json
from upriver._secrets.masker import Masker
from upriver.why._digests import digest
from upriver.why._masking import mask_result
from upriver.why._result import Arm, Replay, StopReason, Tokens
from upriver.why._search.adaptive import ReplaysStopped, Trial

# Stop after this many failures in a row: if no replay has worked yet, and otherwise.
_MAX_FAILURES_AT_START, _MAX_FAILURES = 3, 20


class ReplayCache:
    """Finished replays in a file, one per line. With no path, nothing is cached.

    Failed replays are not written, so they are tried again. A line cut short by a crash is skipped.
    """

    def __init__(self, path: Path | None, masker: Masker) -> None:
        self._masker = masker
        self._path = path
        self._replays: dict[str, Replay] = {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            try:
                key, replay = msgspec.json.decode(line, type=tuple[str, Replay])
            except (msgspec.DecodeError, UnicodeError):
                continue
            self._replays[key] = replay

    def get(self, key: str) -> Replay | None:
        return self._replays.get(key)

    def put(self, key: str, replay: Replay) -> None:
        if self._path and not replay.failed:
            with self._path.open("ab") as file:
                file.write(b"\n" + to_json((key, mask_result(replay, self._masker))))


class LoggedReplay(NamedTuple):
    """A replay, with the test that asked for it and what it removed."""

    test: str
    removed: frozenset[str]
    replay: Replay


class ReplayRunner:
    """Runs and logs all replays of one investigation. The results do not depend on `jobs`."""

    def __init__(
        self,
        cache: ReplayCache,
        budget: int,
        jobs: int,
        *,
        progress: bool,
        cancel: Event | None = None,
    ) -> None:
        self._cancel = cancel
        self.log: list[LoggedReplay] = []
        self._cache = cache
        self._budget = budget
        self._failures = 0
        self._resources = ExitStack()
        self._map: Callable[..., Iterable[Replay]] = map
        self._bar: Any = None
        if jobs > 1:
            # Its threads are daemons, so Ctrl-C does not wait for a slow model.
            from multiprocessing.pool import ThreadPool

            self._map = self._resources.enter_context(ThreadPool(jobs)).imap
        if progress and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = self._resources.enter_context(
                tqdm(total=budget, unit="replay", leave=False)
            )

    def close(self) -> None:
        self._resources.close()

    @property
    def left(self) -> int:
        """The remaining budget. Cached replays count, so resuming does not change the result."""
        return self._budget - len(self.log)

    def run(
        self, test: str, replay: Callable[[frozenset[str], int], Replay], trials: Sequence[Trial]
    ) -> list[bool | None]:
        """Calls `replay` for each trial, and returns whether the action happened in each.

        `test` identifies `replay` in the cache and the log. Raises ReplaysStopped if the budget is
        too small or replays keep failing.
        """
        if len(trials) > self.left:
            raise ReplaysStopped(StopReason.BUDGET)
        if self._bar is not None:
            self._bar.set_description(test.partition(" ")[0])
        self._check_failures()
        outcomes = []
        replays = self._map(partial(self._cached, test, replay), trials)
        for (removed, _), done in zip(trials, replays, strict=True):
            if self._cancel and self._cancel.is_set():
                raise UsageError("the replays were cancelled")
            self.log.append(LoggedReplay(test, removed, done))
            outcomes.append(done.happened)
            if self._bar is not None:
                self._bar.update()
            self._failures = self._failures + 1 if done.failed else 0
            self._check_failures()
        return outcomes

    def _cached(
        self, test: str, replay: Callable[[frozenset[str], int], Replay], trial: Trial
    ) -> Replay:
        key = digest(test, sorted(trial[0]), trial[1])
        if (done := self._cache.get(key)) is None:
            done = replay(*trial)
            self._cache.put(key, done)
        return done

    def _check_failures(self) -> None:
        if self._failures >= (
            _MAX_FAILURES if self._failures < len(self.log) else _MAX_FAILURES_AT_START
        ):
            raise ReplaysStopped(StopReason.UNKNOWN)

    def replays(self, test: str, where: Callable[[frozenset[str]], bool]) -> list[Replay]:
        """The logged replays of `test` whose removed set satisfies `where`."""
        return [each.replay for each in self.log if each.test == test and where(each.removed)]

    @property
    def model_calls(self) -> int:
        return sum(each.replay.model_calls for each in self.log)

    @property
    def tokens(self) -> Tokens:
        return sum((each.replay.tokens for each in self.log), Tokens())

    def unknown_reasons(self) -> Counter[str]:
        return Counter(each.replay.reason for each in self.log if each.replay.happened is None)

    def unknown_notes(self) -> list[str]:
        """A sentence for each of the most frequent reasons for an unknown outcome."""
        return [
            f"{count} replay(s) ended unknown and were left out: {reason}."
            for reason, count in self.unknown_reasons().most_common(3)
        ]


def count_outcomes(replays: Sequence[Replay]) -> Arm:
    unknown = sum(replay.happened is None for replay in replays)
    return Arm(
        happened=sum(bool(replay.happened) for replay in replays),
        known=len(replays) - unknown,
        unknown=unknown,
        fallbacks=sum(replay.fallbacks > 0 for replay in replays),
    )
