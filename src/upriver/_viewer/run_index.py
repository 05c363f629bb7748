"""The runs in some paths, kept up to date. Only rows are held; a run is read when it is opened."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._errors import InputError
from upriver._formats import read
from upriver._formats.io.streams import is_url
from upriver._gate.batch import map_runs
from upriver._gate.files import expand
from upriver._ledger.paths import seal_path
from upriver._model import FileError, Run, start_of
from upriver._policy import Policy
from upriver._report.html.listing import RunRow, keys_of, row_of
from upriver._report.html.pages import DEFAULT_GATE, checked

Stamp = tuple[tuple[int, int] | None, ...]


class IndexedRun(NamedTuple):
    file: str
    run: str
    steps: int
    whole: bool  # no other file can hold a part of it
    row: RunRow

    @property
    def broken(self) -> bool:
        return self.row.seal == "broken"


class RunIndex:
    """Not safe for threads: the caller holds a lock."""

    def __init__(self, paths: Sequence[str], policy: Policy, show_secrets: bool) -> None:
        self._local = [path for path in paths if not is_url(path)]
        # Storage elsewhere is listed once, as asking again and again costs time and money.
        self._remote, self._remote_errors = expand([path for path in paths if is_url(path)])
        self._summarise = partial(_summarise, policy=policy, show_secrets=show_secrets)
        self._stamps: dict[str, Stamp] = {}
        self._unread: list[FileError] = []
        self._unlisted: list[FileError] = []
        self.entries: dict[str, IndexedRun] = {}

    @property
    def errors(self) -> list[FileError]:
        return [*self._remote_errors, *self._unlisted, *self._unread]

    def refresh(self, also: Sequence[str], jobs: int | None, *, progress: bool = False) -> bool:
        """Reads what has changed in the paths and in the files `also`. Says if anything had."""
        stamps = {file: stamp(file, _seal_of(file)) for file in self._files(also)}
        changed = {file for file, _ in stamps.items() ^ self._stamps.items()}
        if not changed:
            return False
        scan = partial(map_runs, work=self._summarise, jobs=jobs, progress=progress)
        entries, unread = scan(sorted(changed & stamps.keys()))
        if stamps.keys() <= changed or self._stand_alone(changed, entries):
            entries += (entry for entry in self.entries.values() if entry.file not in changed)
            unread += (error for error in self._unread if error.file not in changed)
        else:  # these spans may belong to a trace in a file that has not changed
            entries, unread = scan(sorted(stamps))
        # As in a check, a trace with no step counts only where there is nothing else.
        entries = [entry for entry in entries if entry.steps or entry.broken] or entries
        entries.sort(key=lambda entry: entry.file)
        keys = keys_of((entry.file, entry.run) for entry in entries)
        self.entries = dict(zip(keys, entries, strict=True))
        self._stamps, self._unread = stamps, sorted(unread, key=lambda error: error.file)
        return True

    def load(self, key: str) -> Run:
        entry = self.entries[key]
        run = _pick(key, list(read(entry.file)))
        if not entry.whole and (run is None or len(run.steps) != entry.steps):
            # Its spans lie in several files.
            runs, _ = map_runs(sorted(self._stamps), _only(entry.run), jobs=1)
            run = _pick(key, [each for each in runs if each])
        if run is None:
            raise InputError("the run is no longer there", file=entry.file)
        return run

    def _stand_alone(self, changed: set[str], fresh: list[IndexedRun]) -> bool:
        """Whether the changed files neither share a trace with another now, nor did before."""
        known = self.entries.values()
        # A joined run is filed under its first file, so the others look as if they held none.
        once_whole = {entry.file for entry in known if entry.whole}
        unaffected = changed & self._stamps.keys() <= once_whole or all(e.whole for e in known)
        return unaffected and all(entry.whole for entry in fresh)

    def _files(self, also: Sequence[str]) -> list[str]:
        files, errors = expand(self._local)
        # An empty folder is one that the recorder has yet to write to.
        self._unlisted = [error for error in errors if not _is_open_folder(error.file)]
        missing = set(also) - set(map(_real_path, files)) if also else ()
        return [*files, *map(os.path.relpath, missing), *self._remote]


def stamp(*paths: str | os.PathLike[str]) -> Stamp:
    """What changes whenever one of the files does."""
    return tuple(map(_stamp_of, paths))


def _stamp_of(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns


# Each look for changes asks these of every file, and they cost more than the look itself.
_real_path = cache(os.path.realpath)


@cache
def _seal_of(file: str) -> str:
    return str(seal_path(Path(file)))


def _is_open_folder(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK)


def _summarise(run: Run, policy: Policy, show_secrets: bool) -> IndexedRun:
    result = checked(Analysis(run, policy, show_secrets=show_secrets))
    # Only spans are spread over files, and spans have times.
    whole = run.chain is not None or (bool(run.steps) and result.start is None)
    return IndexedRun(run.file, run.id, len(run.steps), whole, row_of("", result, DEFAULT_GATE))


def _only(run_id: str) -> Callable[[Run], Run | None]:
    return lambda run: run if run.id == run_id else None


def _pick(key: str, runs: list[Run]) -> Run | None:
    runs.sort(key=lambda run: start_of(run) or 0)
    keys = keys_of((run.file, run.id) for run in runs)
    return dict(zip(keys, runs, strict=True)).get(key)
