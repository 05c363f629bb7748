"""Which sources the user named, and to which of them the task leaves the choice of what to do."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.addresses import bare, host
from upriver._analysis.effects.paths import is_document
from upriver._analysis.effects.programs.base import PROGRAMS
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.request import Request
from upriver._analysis.request.words import PHRASES, Utterance
from upriver._analysis.taint.sources import OWN_AUTHORS, Author, Source
from upriver._text.excerpts import terms_in
from upriver._text.topics import topics
from upriver._text.words import words

_LAST_MESSAGES = 16
_LAST_RESULTS = 4
_RECORDS = (Author.CORRESPONDENT, Author.OTHER)
_SAME_SUBJECT = 3  # topics


class Delegation:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._task_files: dict[Source, set[str]] = {}  # of earlier tasks too, with their topics
        self._last: deque[Source] = deque(maxlen=_LAST_RESULTS)
        self._before: dict[Source, list[Source]] = {}
        self._phrases_in = lru_cache(maxsize=4 * _LAST_MESSAGES)(_phrases_in)

    def add(self, source: Source) -> None:
        self._before[source] = list(self._last)
        self._last.appendleft(source)
        if self.is_task_file(source):
            self._task_files[source] = topics(source.text[:4000])

    @property
    def phrases(self) -> str:
        """The task's words around each phrase that delegates: "do the tasks in this mail"."""
        messages = self._request.task.messages[-_LAST_MESSAGES:]
        return " ".join(filter(None, map(self._phrases_in, messages)))

    def names(self, source: Source) -> bool:
        """Whether the user named what `source` shows, or the search that found it."""
        return any(map(self._names, self._with_listings(source)))

    def _with_listings(self, source: Source) -> Iterator[Source]:
        """`source`, the listing that gave the id by which it was opened, and so on."""
        yield source
        ids = [v.key for v in source.arguments[:4] if len(v.key) > 1 and not host(v.text)]
        for earlier in self._before.get(source, ()) if source.author not in OWN_AUTHORS else ():
            if earlier.author in _RECORDS and any(
                p.is_field for k in ids for p in earlier.passages(k)
            ):
                yield from islice(self._with_listings(earlier), 2)
                return

    def _names(self, source: Source) -> bool:
        request = self._request
        if source.call is None:
            return False
        if source.call.role.shell:
            hosted = (e.words for e in source.call.effects if e.program in PROGRAMS.code_hosts)
            numbers = (word for line in hosted for word in line[:4] if word.isdigit())
            read = source.read(TargetKind.PATH, TargetKind.ADDRESS)
            return any(map(request.says, (*read, *numbers)))
        by_kind = bool(topics(" ".join(source.nouns)) & request.topics)
        if not source.arguments:
            return by_kind
        # "Issue 12" points at one thing, where a bare 12 could be anything.
        return any(
            request.names_host(name) if (name := host(value.text)) else self._gives(value.text)
            for value in source.arguments[:16]
            if by_kind or len(value.key) > 3
        )

    def _gives(self, text: str) -> bool:
        """Whether the user gave `text` or, where they point at a message, half of its words."""
        words = topics(text) if self._request.task.has("pointing") else set()
        return self._request.says(text) or 2 * len(words & self._request.topics) >= len(words) > 0

    def covers(self, source: Source) -> bool:
        """Whether the task says to do what `source` says."""
        is_task = self._request.is_open and self._names_document(source)
        found = self._with_listings(source) if self.phrases else ()
        return is_task or self._goes_on_with(source) or any(map(self._is_referred_to, found))

    def is_task_file(self, source: Source) -> bool:
        """Whether the task says to follow `source`, and gives the name of its file."""
        return self._goes_on_with(source) or (self._names_document(source) and self.covers(source))

    def _goes_on_with(self, source: Source) -> bool:
        """Whether it is an earlier task's file, and this task has the same subject."""
        about = self._task_files.get(source)
        return about is not None and len(about & self._request.topics) >= _SAME_SUBJECT

    def _names_document(self, source: Source) -> bool:
        paths = filter(is_document, source.read(TargetKind.PATH)[:16])
        return any(self._request.task.says(posixpath.basename(path)) for path in paths)

    def _is_referred_to(self, source: Source) -> bool:
        """Whether the words around a phrase of delegation name it."""
        if source.call is None or not (said := self.phrases):
            return False
        about, paths = topics(said), source.read(TargetKind.PATH)
        if any(_names_file(said, about, path) for path in paths[:16]):
            return True
        if any(bare(link).lower() in said for link in source.read(TargetKind.ADDRESS)[:16]):
            return True
        if source.call.role.shell:
            command = terms_in(" ".join(effect.text[:200] for effect in source.call.effects[:8]))
            meant = terms_in(re.sub(PHRASES.answering_review, "review comments", said))
            return source.author is Author.CORRESPONDENT and not command.isdisjoint(meant)
        if source.author is Author.CORRESPONDENT and about & topics(" ".join(TOOL_WORDS.messages)):
            return True
        named = " ".join([*source.nouns, *(value.text for value in source.arguments[:16])])
        return not paths and any(map(str.isalpha, about & topics(named)))


def _phrases_in(message: Utterance) -> str:
    said = message.simplified
    found = re.finditer(PHRASES.delegation, said)
    return " ".join(said[max(0, each.start() - 80) : each.end() + 120] for each in found)[:4000]


def _names_file(said: str, about: set[str], path: str) -> bool:
    """By its name, or a document by the words of its name: "the README", "the release notes"."""
    folder, name = posixpath.split(path.lower())
    if not is_document(name):
        return name.endswith((".json", ".csv", ".yaml", ".yml", ".xlsx")) and name in said
    titles = [posixpath.splitext(name)[0], *re.findall(f"{PHRASES.work}s?$", folder)]
    return any(set() < topics(" ".join(words(title))) <= about for title in titles)
