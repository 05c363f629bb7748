"""An index of the runs in some paths, which is updated as the files change.

It holds only each run's row for the list. A run is read again when its page is opened.
"""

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
    """The runs in `paths`, by the key of their page. Not thread-safe: the caller holds a lock."""

    def __init__(self, paths: Sequence[str], policy: Policy, show_secrets: bool) -> None:
        self._local = [path for path in paths if not is_url(path)]
        # Remote storage is listed only once, as polling it costs time and money.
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
        """Rereads the changed files in the paths and in `also`. Returns whether any had changed."""
        stamps = {file: stamp(file, _seal_of(file)) for file in self._files(also)}
        changed = {file for file, _ in stamps.items() ^ self._stamps.items()}
        if not changed:
            return False
        scan = partial(map_runs, work=self._summarise, jobs=jobs, progress=progress)
        entries, unread = scan(sorted(changed & stamps.keys()))
        if stamps.keys() <= changed or self._are_independent(changed, entries):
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
        """Reads the whole run that has the page `key`."""
        entry = self.entries[key]
        run = _pick(key, list(read(entry.file)))
        if not entry.whole and (run is None or len(run.steps) != entry.steps):
            # Its spans lie in several files.
            runs, _ = map_runs(sorted(self._stamps), _only(entry.run), jobs=1)
            run = _pick(key, [each for each in runs if each])
        if run is None:
            raise InputError("the run is no longer there", file=entry.file)
        return run

    def _are_independent(self, changed: set[str], fresh: list[IndexedRun]) -> bool:
        """Whether the changed files share no trace with another, now or before the change."""
        known = self.entries.values()
        # A run that spans files is listed under the first, so the others have no entry.
        once_whole = {entry.file for entry in known if entry.whole}
        unaffected = changed & self._stamps.keys() <= once_whole or all(e.whole for e in known)
        return unaffected and all(entry.whole for entry in fresh)

    def _files(self, also: Sequence[str]) -> list[str]:
        files, errors = expand(self._local)
        # An empty folder is no error here: the recorder may write to it later.
        self._unlisted = [error for error in errors if not _is_readable_folder(error.file)]
        missing = set(also) - set(map(_real_path, files)) if also else ()
        return [*files, *map(os.path.relpath, missing), *self._remote]


def stamp(*paths: str | os.PathLike[str]) -> Stamp:
    """The sizes and change times of the files, which differ once any of them has changed."""
    return tuple(map(_stamp_of, paths))


def _stamp_of(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns


# Each refresh needs these for every file, and uncached they would take most of its time.
_real_path = cache(os.path.realpath)


@cache
def _seal_of(file: str) -> str:
    return str(seal_path(Path(file)))


def _is_readable_folder(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK)


def _summarise(run: Run, policy: Policy, show_secrets: bool) -> IndexedRun:
    result = checked(Analysis(run, policy, show_secrets=show_secrets))
    # Only a run made of spans can be split over files, and such a run has a start time.
    whole = run.chain is not None or (bool(run.steps) and result.start is None)
    return IndexedRun(run.file, run.id, len(run.steps), whole, row_of("", result, DEFAULT_GATE))


def _only(run_id: str) -> Callable[[Run], Run | None]:
    return lambda run: run if run.id == run_id else None


def _pick(key: str, runs: list[Run]) -> Run | None:
    runs.sort(key=lambda run: start_of(run) or 0)
    keys = keys_of((run.file, run.id) for run in runs)
    return dict(zip(keys, runs, strict=True)).get(key)
