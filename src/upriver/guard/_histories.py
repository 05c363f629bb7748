"""Gives back the messages that a framework has trimmed, summarised or left with the provider."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

_MOST_KEPT = 4096  # replies and conversations


class Histories:
    """The whole conversation up to each recent reply of a model.

    `key` gives what tells a reply from all others, and None for any other message.
    """

    def __init__(self, key: Callable[[Any], Hashable]) -> None:
        self._key = key
        self._lock = threading.Lock()
        self._kept: dict[Hashable, list[Any]] = {}

    def latest(self, name: Hashable) -> list[Any]:
        """The conversation that was last kept under `name`; empty if there is none."""
        return self._kept.get(name, [])

    def whole(self, window: Sequence[Any], earlier: Sequence[Any] = ()) -> list[Any]:
        """`window`, with what was kept in place of all up to its last known reply.

        If it has no such reply, it continues `earlier`.
        """
        last, own = self._to_last_reply(earlier)
        for at in reversed(range(len(window))):
            key = self._key(window[at])
            if key and (start := own if key == last else self._kept.get(key)):
                return [*start, *window[at + 1 :]]
        return [*earlier, *window]

    def keep(self, messages: list[Any], *names: Hashable) -> None:
        """Keeps `messages` under their last reply, and under each of `names` that is not None."""
        key, start = self._to_last_reply(messages)
        with self._lock:
            if key:  # one that two conversations have stands for neither
                self._kept[key] = start if self._kept.get(key, start) == start else []
            for name in filter(None, names):
                self._kept.pop(name, None)
                self._kept[name] = messages
            while len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]

    def _to_last_reply(self, messages: Sequence[Any]) -> tuple[Hashable, list[Any]]:
        """The key of the last reply among `messages`, and the messages up to it."""
        for at in reversed(range(len(messages))):
            if key := self._key(messages[at]):
                return key, list(messages[: at + 1])
        return None, []
