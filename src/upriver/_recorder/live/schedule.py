"""When each chain is due for a check."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable

AFTER_ROOT = 1.0  # seconds without an append; a root span may overtake the rest of its batch
QUIET = 10.0  # the same, for a trace whose root span has not come
AT_LATEST = 60.0  # after the first unchecked append, for a trace that is never quiet
_REMEMBERED = 20_000  # traces that have ended, so that a late span is checked soon


class Schedule:
    """Threads may share it. Each method takes constant time, apart from waiting."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._changed = threading.Condition()
        # For each delay, the chains that wait for it and since when, the longest wait first.
        self._waiting = {
            delay: OrderedDict[str, float]() for delay in (AFTER_ROOT, QUIET, AT_LATEST)
        }
        self._ended = OrderedDict[str, None]()
        self._is_closed = False

    def note(self, chain_id: str, *, has_ended: bool) -> None:
        """Notes an append to a chain."""
        with self._changed:
            if has_ended:
                self._ended[chain_id] = None
                if len(self._ended) > _REMEMBERED:
                    self._ended.popitem(last=False)
            for delay in (AFTER_ROOT, QUIET):
                self._waiting[delay].pop(chain_id, None)
            now = self._clock()
            self._waiting[AFTER_ROOT if chain_id in self._ended else QUIET][chain_id] = now
            self._waiting[AT_LATEST].setdefault(chain_id, now)
            self._changed.notify()

    def has_ended(self, chain_id: str) -> bool:
        with self._changed:
            return chain_id in self._ended

    def earliest(self) -> tuple[float, str] | None:
        """The time at which the next chain is due, and that chain."""
        with self._changed:
            firsts = (
                (since + delay, chain_id)
                for delay, chains in self._waiting.items()
                if chains
                for chain_id, since in [next(iter(chains.items()))]
            )
            return min(firsts, default=None)

    def take(self) -> str | None:
        """Waits for the next chain that is due. After `close`, all are; then it returns None."""
        with self._changed:
            while (earliest := self.earliest()) or not self._is_closed:
                if earliest and (self._is_closed or earliest[0] <= self._clock()):
                    for chains in self._waiting.values():
                        chains.pop(earliest[1], None)
                    return earliest[1]
                self._changed.wait(earliest[0] - self._clock() if earliest else None)
            return None

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def clear(self) -> int:
        """Drops the chains that wait, and returns how many there were."""
        with self._changed:
            count = len(self._waiting[AT_LATEST])
            for chains in self._waiting.values():
                chains.clear()
            return count
