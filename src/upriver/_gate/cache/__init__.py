"""Keeps each file's results between checks, in the user's cache folder.

- An entry is named after `shared_key` and the file's path. It lists all that the reader looked up,
  from the file's own content on, and is used only if each lookup still has the same answer.
- It holds results and no run. A chain's results are never kept, so each check verifies the chain.
- It is JSON behind a checksum, and is replaced by a rename. A damaged entry is a miss.
- A cache that cannot be read or written only makes the check slower.
"""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, structs

from upriver._folders import cache_folder
from upriver._formats.io.side_files import Lookup, Lookups, are_current
from upriver._gate.cache.key import shared_key
from upriver._gate.executors.base import RunOutput, TaskOutput
from upriver._secrets.masker import secrets_in

_MAX_BYTES = 256 * 2**20
_MAX_UNUSED = 30 * 24 * 3600  # seconds
_BLOCK = 4096  # bytes that even the smallest entry takes on the disk

T = TypeVar("T")


class _Entry(Struct, Generic[T]):
    lookups: list[tuple[Lookup, str]]
    runs: tuple[RunOutput[T | None], ...]


class Cache(Struct, frozen=True):
    """The entries for one set of settings. `open_cache` makes it, and workers get a copy."""

    folder: str
    key: str
    result_type: Any
    holds_secret: Callable[[Any], bool] | None  # true of a result that must not be kept

    def get(self, file: str) -> TaskOutput | None:
        path = self._path(file)
        with suppress(OSError, msgspec.DecodeError):
            with open(path, "rb") as stream:
                checksum, data = stream.read(32), stream.read()
            if checksum == sha256(data).digest():
                entry = self._decode(data)
                if are_current(dict(entry.lookups)):
                    os.utime(path)  # for `prune`
                    return TaskOutput(entry.runs)
        return None

    def put(self, file: str, output: TaskOutput, lookups: Lookups) -> None:
        """Keeps `output`, unless it has an error or a chain, or its files have since changed."""
        if output.error or output.has_chain:
            return
        # A trace may choose the name of a side file, and so put a secret there.
        if secrets_in("\n".join(lookup.name for lookup in lookups)) or not are_current(lookups):
            return
        results = (run.result for run in output.runs if not run.blank)
        if self.holds_secret and any(map(self.holds_secret, results)):
            return
        # The result of a blank run is the run itself.
        runs = (structs.replace(run, result=None) if run.blank else run for run in output.runs)
        entry = _Entry(list(lookups.items()), tuple(runs))
        with suppress(OSError, TypeError, UnicodeError, msgspec.MsgspecError):
            data = msgspec.json.encode(entry)
            if self._decode(data) == entry:  # a plug-in's finding may hold anything
                handle, temporary = tempfile.mkstemp(dir=self.folder)
                with open(handle, "wb") as stream:
                    stream.write(sha256(data).digest() + data)
                os.replace(temporary, self._path(file))

    def prune(self) -> None:
        """Deletes the entries that were long unused, and the least recently used past the limit."""
        entries = []
        with suppress(OSError), os.scandir(self.folder) as listing:
            for entry in listing:
                with suppress(OSError):  # another check has just deleted it
                    entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        total = 0
        for used, size, path in sorted(entries, reverse=True):
            total += max(size, _BLOCK)
            if total > _MAX_BYTES or used < time.time() - _MAX_UNUSED:
                with suppress(OSError):
                    os.remove(path)

    def _decode(self, data: bytes) -> _Entry[Any]:
        return msgspec.json.decode(data, type=_Entry[self.result_type])  # type: ignore[name-defined]

    def _path(self, file: str) -> str:
        # A result names its file as it was given, and side files lie beside the real one.
        name = ascii((self.key, self.result_type, file, os.path.realpath(file)))
        return os.path.join(self.folder, sha256(name.encode()).hexdigest())


def open_cache(
    result_type: Any, settings: object, holds_secret: Callable[[Any], bool] | None = None
) -> Cache | None:
    """The cache for results of this type. `repr(settings)` must show all else that decides them.

    None if `UPRIVER_NO_CACHE` is set, or the folder is not the user's alone.
    """
    if os.environ.get("UPRIVER_NO_CACHE", "") not in ("", "0"):
        return None
    folder = os.path.join(cache_folder(), "results")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        status = os.lstat(folder)  # `prune` deletes in it, so it must not be a link
    except OSError:
        return None
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        return None
    return Cache(folder, shared_key(settings), result_type, holds_secret)
