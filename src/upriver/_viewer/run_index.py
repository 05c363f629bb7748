"""An index of the runs in some paths, which is updated as the files change.

It holds each run's result and row. A run is read again when its page is opened, unless it is one of
many in a large file: such a run is kept, compressed.
"""

import os
import pickle
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from upriver._analysis import Analysis
from upriver._gate.batch import map_runs
from upriver._gate.cache import Cache, open_cache
from upriver._gate.gate import Gate
from upriver._gate.runner import with_hidden_identities
from upriver._gate.selection import Selection
from upriver._model import FileError, Run, RunResult, start_of
from upriver._policy import Policy
from upriver._report.html.listing import RunRow, keys_of, row_of, text_of
from upriver._report.html.lost_chains import lost_chain
from upriver._report.html.pages import checked
from upriver._viewer.shared_traces import SharedTraces
from upriver._viewer.watched_files import WatchedFiles

if TYPE_CHECKING:
    from upriver._ledger.seals.keys import PublicKey

_LARGE_FILE = 1_000_000  # bytes
_LARGEST_KEPT_RUN = 200_000


class Settings(NamedTuple):
    """The flags of `view` that decide which runs are shown, and how they are checked."""

    policy: Policy
    gate: Gate
    show_secrets: bool = False
    selection: Selection = Selection()
    key: "PublicKey | None" = None
    no_cache: bool = False


class IndexedRun(NamedTuple):
    file: str
    run: str
    start: int | None
    steps: int
    chained: bool
    digest: bytes = b""
    checked: tuple[RunResult, RunRow] | None = None  # None if the selection leaves the run out
    packed: bytes = b""

    @property
    def whole(self) -> bool:
        """Whether no other file can hold a part of it. Only spans can, and they have a time."""
        return self.chained or (bool(self.steps) and self.start is None)

    @property
    def broken(self) -> bool:
        return bool(self.checked and self.checked[1].seal == "broken")


class RunIndex:
    """The runs in `paths`, by the key of their page. Not thread-safe: the caller holds a lock."""

    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        self.settings = settings
        self._cache = _cache_for(settings)
        self._files = WatchedFiles(paths)
        self._shared = SharedTraces()
        self._by_file: dict[str, dict[str, IndexedRun]] = {}
        self._unread: dict[str, FileError] = {}
        self._successors: dict[str, str] = {}
        self.entries: dict[str, IndexedRun] = {}

    @property
    def errors(self) -> list[FileError]:
        return [*self._files.errors, *(self._unread[file] for file in sorted(self._unread))]

    def error_of(self, file: str) -> str:
        """Why `file`, or the rest of it, could not be read. Empty if all of it was."""
        return self._unread[file].message if file in self._unread else ""

    def current_key(self, key: str) -> str:
        """The key that a run has now. It changes with the run's id, which may be a content hash."""
        return key if key in self.entries else self._successors.get(key, key)

    def is_fresh(self, key: str) -> bool:
        """Whether there is a run with this key, and its file is as it was when it was read."""
        return key in self.entries and not self._files.has_changed(self.entries[key].file)

    def changes(self, also: Sequence[str]) -> set[str]:
        """The files in the paths or in `also` that `reread` must be given. It needs no lock."""
        return self._files.changes(also)

    def reread(self, changed: set[str], jobs: int | None, *, progress: bool = False) -> None:
        partners = self._shared.forget(changed)
        self._read(changed, jobs, progress=progress)
        if len(self._files.present) > 1:
            self._shared.learn(
                [file for file in self._files.present if self._has_spans(file)], jobs
            )
        if (affected := self._shared.with_partners(changed | partners)) != changed:
            self._read(affected, jobs)
        entries = {k: e for file in sorted(self._by_file) for k, e in self._by_file[file].items()}
        # As in a check, a trace with no step counts only where there is nothing else.
        self.entries = {k: e for k, e in entries.items() if e.steps or e.broken} or entries

    def load(self, key: str) -> Run | None:
        """The whole run that has the page `key`, or None if it is no longer in its file."""
        entry = self.entries[key]
        if entry.packed:
            run: Run = pickle.loads(zlib.decompress(entry.packed))  # this process wrote it
            return run
        files = sorted(self._shared.with_partners({entry.file}))
        found, _ = map_runs(files, partial(_only, entry), jobs=1, key=self.settings.key)
        runs = list(filter(None, found))
        keys = keys_of((run.file, run.id) for run in runs)
        return dict(zip(keys, runs, strict=True)).get(key)

    def _read(self, files: set[str], jobs: int | None, *, progress: bool = False) -> None:
        before = {file: self._by_file.pop(file, {}) for file in files}
        known = {entry.digest: entry for entries in before.values() for entry in entries.values()}
        work = partial(_summarise, self.settings, known)
        present = sorted(files & self._files.present)
        fresh, errors = map_runs(
            present, work, jobs=jobs, progress=progress, key=self.settings.key, cache=self._cache
        )
        self._unread = {file: error for file, error in self._unread.items() if file not in files}
        self._unread |= {error.file: error for error in errors}
        by_file = defaultdict(list)
        for entry in fresh:
            by_file[entry.file].append(entry)
        for file in filter(self._files.is_sealed, files):
            if not any(entry.chained for entry in by_file[file]):
                run = lost_chain(file)
                by_file[file] = [work(run)._replace(packed=zlib.compress(pickle.dumps(run)))]
                self._unread.pop(file, None)
        for file, entries in by_file.items():
            keys = keys_of((file, entry.run) for entry in entries)
            self._by_file[file] = dict(zip(keys, entries, strict=True))
            self._note_successors(before.get(file, {}), self._by_file[file])

    def _note_successors(self, old: dict[str, IndexedRun], new: dict[str, IndexedRun]) -> None:
        """Pairs each run that went with one that came, at the same place and time in the file."""
        moved = {
            was: now
            for was, now in zip(old, new, strict=False)
            if was not in new and now not in old
            if old[was].start == new[now].start or old[was].broken or new[now].broken
        }
        if moved:
            self._successors = {k: moved.get(v, v) for k, v in self._successors.items()} | moved

    def _has_spans(self, file: str) -> bool:
        entries = self._by_file.get(file)
        return not (entries and all(entry.whole for entry in entries.values()))


def _cache_for(settings: Settings) -> Cache | None:
    if settings.no_cache or settings.show_secrets:
        return None
    gate = sorted(settings.gate.fail_on), structs.replace(settings.gate, fail_on=frozenset())
    return open_cache(IndexedRun, (settings.policy, settings.selection, gate), _holds_run)


def _holds_run(entry: IndexedRun) -> bool:
    return bool(entry.packed)


def _summarise(settings: Settings, known: Mapping[bytes, IndexedRun], run: Run) -> IndexedRun:
    """Checks `run`, unless it is left out or is among the `known` ones, as in a growing file."""
    entry = IndexedRun(
        run.file, run.id, start_of(run), len(run.steps), bool(run.chain and run.chain.events)
    )
    if not settings.selection.keeps(run):
        return entry
    stored = pickle.dumps(run)
    if (digest := sha256(stored).digest()) in known:
        return known[digest]
    analysis = Analysis(run, settings.policy, show_secrets=settings.show_secrets)
    result = checked(analysis)
    row = row_of("", result, text_of(analysis), settings.gate)
    result = with_hidden_identities(result)
    findings = tuple(structs.replace(found, marks=()) for found in result.findings)
    is_large = not os.path.isfile(run.file) or os.path.getsize(run.file) > _LARGE_FILE
    return entry._replace(
        digest=digest,
        checked=(structs.replace(result, findings=findings, tool_calls=()), row),
        packed=zlib.compress(stored, 1) if is_large and len(stored) < _LARGEST_KEPT_RUN else b"",
    )


def _only(entry: IndexedRun, run: Run) -> Run | None:
    return run if (run.file, run.id) == (entry.file, entry.run) else None
