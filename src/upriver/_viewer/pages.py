"""The viewer's pages: the indexed runs, together with the stored investigations of them."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator

from msgspec import structs

from upriver._errors import InputError
from upriver._policy import Policy
from upriver._report.html.listing import RunRow, keys_of, row_without_run
from upriver._report.html.pages import list_page
from upriver._report.html.why import why_page
from upriver._viewer.investigations import InvestigationFolder
from upriver._viewer.run_index import RunIndex
from upriver.why import _summary
from upriver.why._result import Investigation


class ViewerPages:
    def __init__(
        self, index: RunIndex, shelf: InvestigationFolder | None, policy: Policy, show_secrets: bool
    ) -> None:
        self._index = index
        self._shelf = shelf
        self._policy = policy
        self._show_secrets = show_secrets
        self._lock = threading.Lock()
        self._version = 0
        self._by_page: dict[str, list[Investigation]] = {}  # by the key of their page
        # Only this first refresh uses a pool: forking is unsafe once the server has threads.
        self._refresh(jobs=None, progress=True)

    def listing(self, known: int | None) -> str | None:
        """The list of runs, or None if its version is still `known`."""
        with self._lock:
            self._refresh()
            if known == self._version:
                return None
            errors = [*self._index.errors, *(self._shelf.errors if self._shelf else ())]
            return list_page(list(self._rows()), errors, version=self._version)

    def page(self, key: str) -> str:
        """The page of the run or investigation with this key."""
        with self._lock:
            if key in self._by_page or key not in self._index.entries:
                self._refresh()  # otherwise `load` rereads all that the page needs
            investigations = self._by_page.get(key, [])
            run = self._index.load(key) if key in self._index.entries else None
        if not (run or investigations):
            raise InputError("there is no such run here")
        refusal = self._shelf.refusal if self._shelf else None
        return why_page(
            key, run, investigations, self._policy, refusal, show_secrets=self._show_secrets
        )

    def replay(self, key: str, investigation: str, suspect: int) -> str:
        """Runs more replays on one suspect, and returns the updated page."""
        found = next((s for s in self._by_page.get(key, ()) if s.id == investigation), None)
        if not (found and self._shelf):
            raise InputError("there is no such investigation here")
        self._shelf.replay(found, suspect)
        return self.page(key)

    def _refresh(self, jobs: int | None = 1, *, progress: bool = False) -> None:
        shelf = self._shelf
        changed = bool(shelf and shelf.refresh())
        sources = [(shelf.source(found), found) for found in shelf.stored] if shelf else []
        also = [source for source, _ in sources if source]
        if self._index.refresh(also, jobs, progress=progress) or changed:
            self._version += 1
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
            key = keys.get((source, found.run)) or next(keys_of([("", found.id)]))
            investigations[key].append(found)
        return dict(investigations)

    def _rows(self) -> Iterator[RunRow]:
        for key, entry in self._index.entries.items():
            yield structs.replace(entry.row, key=key, investigated=key in self._by_page)
        for key, (found, *_) in self._by_page.items():
            if key not in self._index.entries:
                headline = _summary.conclusions(found)[0]
                yield row_without_run(key, found.run, found.file, headline, found.chain)
