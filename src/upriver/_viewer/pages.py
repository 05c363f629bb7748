"""The viewer's pages: the indexed runs, together with the stored investigations of them.

Each page has a version. A browser that sends the version which it shows gets a page only if that
is out of date.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from upriver._errors import InputError
from upriver._report.html.listing import RunRow, keys_of, row_without_run
from upriver._report.html.markup import fill
from upriver._report.html.pages import ReplayStatus, list_page
from upriver._report.html.why import why_page
from upriver._viewer.investigations import InvestigationFolder
from upriver._viewer.run_index import RunIndex
from upriver.guard import _objections
from upriver.why import _summary
from upriver.why._result import Investigation


class Page(NamedTuple):
    version: str
    html: str | None  # None if the browser has this version


class ViewerPages:
    def __init__(self, index: RunIndex, folder: InvestigationFolder | None) -> None:
        self._index = index
        self._folder = folder
        self._lock = threading.Lock()  # for the index and the investigations
        self._refreshing = threading.Lock()
        self._list_version = 0
        self._folder_version = 0
        self._by_page: dict[str, list[Investigation]] = {}  # by the key of their page
        self._opened: dict[str, str] = {}  # the file of each run that was opened, by its key
        # Only this first refresh uses a pool: forking is unsafe once the server has threads.
        self._refresh(jobs=None, progress=True)

    def listing(self, known: str = "") -> Page:
        """The list of runs."""
        self._refresh()
        with self._lock:
            status = self._status
            version = format(hash((self._list_version, status)), "x")
            if known == version:
                return Page(version, None)
            errors = [*self._index.errors, *(self._folder.errors if self._folder else ())]
            entries, rows = self._index.entries, list(self._rows())
        results = [entry.checked[0] for entry in entries.values() if entry.checked]
        gate, filtered_out = self._index.settings.gate, len(entries) - len(results)
        page = list_page(rows, results, errors, gate, filtered_out=filtered_out, replays=status)
        return Page(version, page)

    def page(self, key: str, known: str = "", whole: int | None = None) -> Page:
        """The page of the run or investigation with this key. `whole` is as for `describe`."""
        index = self._index
        # To look at every file takes time, so a page is opened without. Its first poll does.
        if known or key in self._by_page or not index.is_fresh(key):
            self._refresh()
        with self._lock:
            key = index.current_key(key)
            entry, investigations = index.entries.get(key), self._by_page.get(key, [])
            file = self._opened[key] = entry.file if entry else self._opened.get(key, "")
            unread = index.error_of(file)
            status = self._status
            stored = (self._folder_version, status) if investigations else None
            objections = tuple(_objections.of_session(entry.run)) if entry else ()
            version = format(hash((key, entry and entry.digest, unread, stored, objections)), "x")
            if known == version:
                return Page(version, None)
            run = index.load(key) if entry and entry.checked else None
        if not (run or investigations):
            filtered = bool(entry and not entry.checked)
            return Page(version, fill("gone.html", file=file, unread=unread, filtered=filtered))
        settings = index.settings
        page = why_page(
            key,
            run,
            [self._folder.located(found) for found in investigations] if self._folder else [],
            settings.policy,
            self._folder.refusal if self._folder else None,
            show_secrets=settings.show_secrets,
            whole=whole,
            unread=unread,
            objections=objections,
            replays=status,
            retests=self._folder.retests if self._folder else (),
        )
        return Page(version, page)

    def replay(self, key: str, investigation: str, suspect: int) -> Page:
        """Runs more replays on one suspect, and returns the updated page."""
        found = next((s for s in self._by_page.get(key, ()) if s.id == investigation), None)
        if not (found and self._folder):
            raise InputError("there is no such investigation here")
        self._folder.replay(found, suspect)
        return self.page(key)

    def cancel(self) -> Page:
        if self._folder:
            self._folder.cancel()
        return Page("", None)

    @property
    def _status(self) -> ReplayStatus:
        return self._folder.status if self._folder else ReplayStatus()

    def _refresh(self, jobs: int | None = 1, *, progress: bool = False) -> None:
        """Takes in what has changed. While it only looks at the files, runs can be opened."""
        index, folder = self._index, self._folder
        with self._refreshing:
            reloaded, errors = bool(folder and folder.refresh()), index.errors
            sources = [(folder.source(found), found) for found in folder.stored] if folder else []
            changed = index.changes([source for source, _ in sources if source])
            if changed or reloaded or errors != index.errors:
                with self._lock:
                    index.reread(changed, jobs, progress=progress)
                    self._list_version += 1
                    self._folder_version += reloaded
                    self._by_page = self._group_by_page(sources)

    def _group_by_page(
        self, sources: list[tuple[str | None, Investigation]]
    ) -> dict[str, list[Investigation]]:
        """The investigations by page key: their run's page, or their own if the run is gone."""
        wanted = {found.run for _, found in sources}
        keys: dict[tuple[str | None, str], str] = {
            (os.path.realpath(entry.file), entry.run): key
            for key, entry in reversed(self._index.entries.items())
            if entry.run in wanted
        }
        investigations = defaultdict(list)
        for source, found in sources:
            key = keys.get((source, found.run))
            if key is None or self._index.entries[key].checked:
                investigations[key or next(keys_of([("", found.id)]))].append(found)
        return dict(investigations)

    def _rows(self) -> Iterator[RunRow]:
        for key, entry in self._index.entries.items():
            if entry.checked:
                yield structs.replace(entry.checked[1], key=key, investigated=key in self._by_page)
        for key, (found, *_) in self._by_page.items():
            if key not in self._index.entries:
                yield row_without_run(key, found.run, found.file, _summary.conclusions(found)[0])
