"""Which chains have appends that no check has covered yet.

Each has an empty working file, from before its append until after its alerts. So a receiver that
starts after a kill knows what was waiting.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from upriver._ledger import disk
from upriver._ledger.paths import chain_path, private_folder, private_path

_SUFFIX = ".waiting"


class Backlog:
    """Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._under_way = Counter[str]()  # appends, by chain
        self._grown: set[str] = set()  # the chains that had an append since their check began

    def chains(self) -> list[str]:
        return sorted(file.stem for file in private_folder(self._folder).glob(f"*{_SUFFIX}"))

    @contextmanager
    def appending(self, chain_id: str) -> Iterator[None]:
        with self._lock:
            self._under_way[chain_id] += 1
        try:
            with disk.writing(file := self._file(chain_id)):
                disk.make_private_folder(file.parent)
                file.touch()
            yield
        finally:
            with self._lock:
                self._under_way -= Counter([chain_id])
                self._grown.add(chain_id)

    @contextmanager
    def checking(self, chain_id: str) -> Iterator[None]:
        """The chain leaves the backlog, unless the block raises or the chain grows meanwhile."""
        with self._lock:
            self._grown.discard(chain_id)
        yield
        with self._lock, suppress(OSError):
            if chain_id not in self._under_way and chain_id not in self._grown:
                self._file(chain_id).unlink()

    def _file(self, chain_id: str) -> Path:
        return private_path(chain_path(self._folder, chain_id), _SUFFIX)
