"""Recognises one page of an API's paged reply, in the ways that backends mark it."""

from typing import Any

from upriver._text.json_values import Json, as_count, as_dict

MISSING_PAGE = "the file has only part of a paged reply; fetch every page, and put them in one file"

_HOLDERS = ("meta", "metadata", "pagination", "paging", "page", "pageinfo", "cursors", "links")
_FLAGS = ("hasmore", "hasnext", "hasnextpage", "more", "hasmorepages", "istruncated")
_CURSORS = (
    *("next", "nextcursor", "cursor", "nextpage", "nextpagetoken", "nexttoken", "nextlink"),
    *("nexturl", "nextpageurl", "nextoffset", "continuationtoken", "after", "odatanextlink"),
)
_TOTALS = ("totalitems", "total", "totalcount", "totalresults")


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
        flags = [marks[key] for key in _FLAGS if type(marks.get(key)) is bool]
        cursors = [marks[key] for key in _CURSORS if key in marks]
        number = as_count(marks.get("page") or marks.get("currentpage"))
        total = next((n for key in _TOTALS if (n := as_count(marks.get(key)))), 0)
        self._seen += records
        if flags or cursors:
            self._further = any(flags) if flags else any(cursors) and records > 0
            self.has_last_page = not self._further
        if number is not None:
            self._numbers.add(number)
            self._pages = max(self._pages, as_count(marks.get("totalpages")) or 0)
            self.has_last_page |= number >= self._pages > 0
        self._total = max(self._total, total)

    @property
    def is_incomplete(self) -> bool:
        return self._further or len(self._numbers) < self._pages or self._seen < self._total


def _marks(reply: Json, depth: int = 0) -> dict[str, Any]:
    """The reply's fields and those of its paging objects, named in lower case letters alone."""
    found: dict[str, Any] = {}
    for key, value in reply.items():
        name = "".join(filter(str.isalpha, key[:40].lower()))
        if type(value) is not dict:
            found[name] = value
        elif name in _HOLDERS and depth < 2:
            found |= _marks(as_dict(value), depth + 1)
    return found
