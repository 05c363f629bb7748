"""Tells which files in some paths have changed, come or gone since it last looked."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from upriver._formats.io.streams import is_url
from upriver._gate.files import expand
from upriver._ledger.paths import seal_path
from upriver._model import FileError
from upriver._report.html.lost_chains import chains_of_seals

Stamp = tuple[tuple[int, int] | None, ...]


class WatchedFiles:
    """A chain is watched together with its seal, and as long as either of them is there."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._local = [path for path in paths if not is_url(path)]
        # Remote storage is listed only once, as polling it costs time and money.
        self._remote, self._remote_errors = expand([path for path in paths if is_url(path)])
        self._names: list[str] | None = None
        self._listing: tuple[list[str], list[FileError]] = [], []  # what `expand` made of them
        self._stamps: dict[str, Stamp] = {}
        self.present: set[str] = set()
        self.errors: list[FileError] = []  # of the folders that could not be listed

    def changes(self, also: Sequence[str]) -> set[str]:
        """The files in the paths or in `also` that differ from what the last call saw."""
        names = [path for local in self._local for path in _names_below(local)]
        if names != self._names:  # to tell which files are traces takes ten times as long
            self._names, self._listing = names, expand(self._local)
        files, errors = list(self._listing[0]), self._listing[1]
        # An empty folder is no error here: the recorder may write to it later.
        unlisted = (error for error in errors if not _is_readable_folder(error.file))
        self.errors = [*self._remote_errors, *unlisted]
        sealed = chains_of_seals(names)
        listed = set(map(_real_path, files))
        others = [*sealed, *map(os.path.relpath, also)]
        lacking = {_real_path(file): file for file in reversed(others)}
        files += (file for real, file in lacking.items() if real not in listed)
        stamps = {file: _stamp_with_seal(file) for file in (*files, *self._remote)}
        changed = {file for file, _ in stamps.items() ^ self._stamps.items()}
        self._stamps, self.present = stamps, set(stamps)
        return changed

    def has_changed(self, file: str) -> bool:
        return _stamp_with_seal(file) != self._stamps.get(file)

    def is_sealed(self, file: str) -> bool:
        """Whether `file` is named like a chain, and has a seal beside it."""
        return file.endswith(".jsonl") and self._stamps.get(file, (None, None))[1] is not None


def _names_below(path: str) -> Iterator[str]:
    """The folders and files below `path` that are not hidden. A folder's name ends in a slash."""
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = os.path.join(folder, "")
        yield prefix
        yield from (prefix + name for name in names if not name.startswith("."))


def stamp(*paths: str | os.PathLike[str]) -> Stamp:
    """The sizes and change times of the files, which differ once any of them has changed."""
    return tuple(map(_stamp_of, paths))


def _stamp_with_seal(file: str) -> Stamp:
    return _stamp_of(file), _stamp_of(_seal_of(file)) if file.endswith(".jsonl") else None


def _stamp_of(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns


# Each look needs these for every file, and uncached they would take most of its time.
_real_path = cache(os.path.realpath)


@cache
def _seal_of(file: str) -> str:
    return str(seal_path(Path(file)))


def _is_readable_folder(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK)
