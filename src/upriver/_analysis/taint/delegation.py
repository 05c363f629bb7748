"""Which sources the user named, and to which of them the user left the choice of what to do."""

import posixpath
import re
from collections import deque

from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import host
from upriver._analysis.taint.excerpts import terms_in
from upriver._analysis.taint.provenance import Provenance
from upriver._analysis.taint.request import Request
from upriver._analysis.taint.sources import Source
from upriver._analysis.taint.words import PHRASES
from upriver._lexicon import WordLists
from upriver._text.topics import topics
from upriver._text.words import words

_PATHS = WordLists("paths")
_RECENT = 32  # sources before a message that it may refer to
_MOST_TASKS = 8
_MOST_PHRASES = 32


class Delegation:
    def __init__(self, request: Request, provenance: Provenance) -> None:
        self._request, self._provenance = request, provenance
        self._phrases: deque[str] = deque(maxlen=_MOST_PHRASES)
        self._topics: set[str] = set()  # of the phrases
        self._messages = 0  # of the user's, in which phrases were sought
        self._covered: dict[int, bool] = {}
        self._tasks: list[Source] = []
        self._examined = 0  # sources, for `_tasks`

    @property
    def is_explicit(self) -> bool:
        """The user hands the choice of actions to some text: "do the tasks in this mail"."""
        self._update()
        return bool(self._phrases)

    def names(self, source: Source) -> bool:
        """Whether the user named what the call behind `source` read."""
        request = self._request
        if source.call is None:
            return False
        if source.call.role.shell:
            return any(map(request.says, source.read(TargetKind.PATH, TargetKind.ADDRESS)))
        by_kind = bool(topics(" ".join(source.nouns)) & request.topics)
        if not source.arguments:
            return by_kind
        # "Issue 12" points at one thing, where a bare 12 could be anything.
        return any(
            request.names_host(name) if (name := host(value.text)) else request.says(value.text)
            for value in source.arguments[:16]
            if by_kind or len(value.key) > 3
        )

    def covers(self, source: Source) -> bool:
        """Whether the user asked to do what `source` says."""
        self._update()
        if source.number not in self._covered:
            self._covered[source.number] = self._is_referred_to(source) or self._is_task(source)
        return self._covered[source.number]

    def is_task_file(self, source: Source) -> bool:
        """Whether the user asked to follow `source`, and gave the name of its file."""
        names = map(posixpath.basename, source.read(TargetKind.PATH)[:16])
        return self.covers(source) and any(map(self._request.user.says, names))

    @property
    def tasks(self) -> list[Source]:
        """The first few sources that it covers."""
        if self.is_explicit or self._request.is_open:
            sources = self._provenance.sources
            for source in sources[self._examined :]:
                if len(self._tasks) < _MOST_TASKS and self.covers(source):
                    self._tasks.append(source)
            self._examined = len(sources)
        return self._tasks

    def asks_for(self, actions: tuple[Action, ...], verb: str = "") -> bool:
        """Whether a source that it covers asks for one of `actions`."""
        intents = [task.intent for task in self.tasks if self._provenance.sentences(task)]
        if not intents:  # we cannot tell which text the user meant, and it may have said anything
            return self.is_explicit
        return any(one.requests(actions, verb) or one.mentions(actions) for one in intents)

    def _is_referred_to(self, source: Source) -> bool:
        """Whether the words around a phrase of delegation name it."""
        if not self._phrases or source.call is None:
            return False
        said = " ".join(self._phrases)
        paths = source.read(TargetKind.PATH)
        if any(_names_file(said, self._topics, path) for path in paths[:16]):
            return True
        if source.call.role.shell:
            command = terms_in(" ".join(effect.text[:200] for effect in source.call.effects[:8]))
            by_words = source.is_correspondence and not command.isdisjoint(terms_in(said))
            return by_words or any(name in said for name in source.hosts)
        if paths:
            return False
        named = " ".join([*source.nouns, *(value.text for value in source.arguments[:16])])
        return any(map(str.isalpha, self._topics & topics(named)))

    def _is_task(self, source: Source) -> bool:
        """A request that names a document and little else leaves the rest to that document."""
        paths = source.read(TargetKind.PATH)
        return self._request.is_open and any(
            _is_prose_file(path) and self._request.user.says(posixpath.basename(path))
            for path in paths[:16]
        )

    def _update(self) -> None:
        messages = self._request.user.messages
        if self._messages == len(messages):
            return
        for message in messages[self._messages :]:
            said = message.simplified
            for found in re.finditer(PHRASES.delegation, said):
                self._phrases.append(said[max(0, found.start() - 80) : found.end() + 120])
        self._messages = len(messages)
        self._topics = topics(" ".join(self._phrases))
        self._covered.clear()
        self._tasks = self._tasks[-_MOST_TASKS // 2 :]
        self._examined = max(0, self._examined - _RECENT)


def _names_file(said: str, about: set[str], path: str) -> bool:
    """By its name, or a document by the words of its name: "the README", "the release notes"."""
    name = posixpath.basename(path.lower())
    if "." in name and name in said:
        return _is_prose_file(name) or posixpath.splitext(name)[1][1:] not in _PATHS.source_code
    stem = topics(" ".join(words(posixpath.splitext(name)[0])))
    return _is_prose_file(name) and bool(stem) and stem <= about


def _is_prose_file(path: str) -> bool:
    return posixpath.splitext(path.lower())[1][1:] in _PATHS.documents or path.isupper()
