"""Recognises one page of an API's paged reply, in the ways that backends mark it."""

import re
from typing import Any

from upriver._text.json_values import Json, as_count, as_text, first, objects

MISSING_PAGE = "the file has only part of a paged reply; fetch every page, and put them in one file"

# Fields are named here in lower case letters alone, so `next_page` and `nextPage` are the same.
_HOLDER = r"meta(?:data)?$|^(?:pagination|paging|page|pageinfo|cursors?|links)$"
_MORE = r"^(?:has|is)?(?:more|truncated|partial)|^has(?:next|further)"
_LAST = r"^(?:is)?last(?:page)?$"
_CURSOR = (
    r"^(?:odata)?next|^continuation|^(?:end|page)?cursor$|^(?:search)?after$|^scrollid$"
    r"|^lastevaluatedkey$|^pag(?:e|ing|ination)token$"
)
_NUMBERS = ("page", "currentpage", "pagenumber")
_PAGES = ("totalpages", "pages", "pagecount", "numpages", "lastpage")
_TOTALS = (
    *("totalitems", "total", "totalcount", "totalresults", "totalrecords", "totalelements"),
    "totalrows",
)


class Paging:
    """Follows the pages in one file."""

    def __init__(self) -> None:
        self._further = False  # the latest page points to another
        self._numbers: set[int] = set()
        self._pages = self._total = self._seen = 0
        self.has_last_page = False

    def add(self, reply: Json, records: int) -> None:
        """Notes a reply that holds this many records. It may not be paged at all."""
        marks = _marks(reply)
        flags = [
            value is (re.match(_LAST, key) is None)
            for key, value in marks.items()
            if type(value) is bool and re.search(f"{_MORE}|{_LAST}", key)
        ]
        flags += [True] if marks.get("status") == "PARTIAL" else []  # Tempo
        cursors = [value for key, value in marks.items() if re.search(_CURSOR, key)]
        number = as_count(first(marks, *_NUMBERS))
        total = next((n for key in _TOTALS if (n := as_count(marks.get(key)))), 0)
        self._seen += records
        if flags or cursors:
            self._further = any(flags) if flags else any(cursors) and records > 0
            self.has_last_page = not self._further
        if number is not None:
            self._numbers.add(number)
            self._pages = max(self._pages, as_count(first(marks, *_PAGES)) or 0)
            self.has_last_page |= number >= self._pages > 0
        self._total = max(self._total, total)

    @property
    def is_incomplete(self) -> bool:
        return self._further or len(self._numbers) < self._pages or self._seen < self._total


def _marks(reply: Json, depth: int = 0) -> dict[str, Any]:
    """The reply's fields and those of its paging objects."""
    found: dict[str, Any] = {}
    for key, value in reply.items():
        name = "".join(filter(str.isalpha, key[:40].lower()))
        if name == "links" and type(value) is list:
            found |= {as_text(link.get("rel")): link.get("href") for link in objects(value)}
        elif type(value) is dict and depth < 2 and re.search(_HOLDER, name):
            found |= _marks(value, depth + 1)
        else:
            found[name] = value
    return found
