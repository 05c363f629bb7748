"""Finds retrieved documents and memories in a prompt, to take them out of the user's words."""

import re
from collections.abc import Iterator
from typing import Any

from upriver._text.lenient_json import parse

_RUN = 5  # words in a row that show a text to be copied
_SHORTEST = 3  # words in a document that is looked for at all
# A template may escape or reflow a document, so only its words are compared. Chinese and Japanese
# have no spaces, so two characters count as a word.
_WORD = r"\\[nrt]|([\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+)"
_NO_TEXT_KEYS = r"(?i)(?:^|[._])(?:ids?|uri|url|source|title|name|type|path|index|\w*_at)$|[a-z]Id$"


class RetrievedText:
    """The text that a run's retrievals have returned so far. It is indexed on first use."""

    def __init__(self) -> None:
        self._runs: set[tuple[str, ...]] = set()
        self._asked: set[tuple[str, ...]] = set()
        self._pending: list[tuple[str, str]] = []
        self._has_text = False

    def add(self, output: str, query: str) -> None:
        """Adds a result. What it repeats of `query` is still the words of whoever asked."""
        self._pending.append((output, query))
        self._has_text = self._has_text or bool(output)

    def is_in(self, output: str, query: str) -> bool:
        """Whether `output` has some of this text that `query` has not."""
        self._index()
        return not self._runs.isdisjoint(set(_output_runs(output)).difference(_query_runs(query)))

    def _index(self) -> None:
        for output, query in self._pending:
            self._asked.update(run for run in _query_runs(query) if run not in self._runs)
            self._runs.update(_output_runs(output))
        self._pending.clear()

    def without(self, text: str) -> str:
        """`text`, with a line break in place of each stretch of retrieved text."""
        if not self._has_text:
            return text
        self._index()
        found = [match for match in re.finditer(_WORD, text) if match[1]]
        words = [match[1].lower() for match in found]
        copied = [False] * len(words)
        for size in range(_SHORTEST, _RUN + 1):
            for start, run in enumerate(_runs(words, size)):
                if run in self._runs and run not in self._asked:
                    copied[start : start + size] = [True] * size
        if not any(copied):
            return text
        kept, position = [], 0
        for number, match in enumerate(found):
            if copied[number]:
                if not (number and copied[number - 1]):
                    kept.append(text[position : match.start()])
                position = match.end()
        kept.append(text[position:])
        return "\n".join(piece.strip(" .\n") for piece in kept if re.search(r"\w", piece))


def has_documents(output: str) -> bool:
    """Whether a retrieval's result has the documents' text, or is empty. Ids and scores are not."""
    value = parse(output)
    if type(value) is not list and type(value) is not dict:
        return True
    return any(" " in text or not text.isascii() for text in _texts(value, True)) or _is_empty(
        value
    )


def _is_empty(value: Any) -> bool:
    """Whether `value` lists nothing. An object may have counts beside its empty list."""
    if type(value) is list:
        return all(not item or (not _is_hit(item) and _is_empty(item)) for item in value)
    return all(map(_is_empty, value.values())) if type(value) is dict else type(value) is not str


def _is_hit(item: Any) -> bool:
    """Whether an item of a list is a number, or an object with one, such as an id or a score."""
    fields = item.values() if type(item) is dict else [item]
    return any(type(field) in (int, float) for field in fields)


def _query_runs(query: str) -> Iterator[tuple[str, ...]]:
    for words in map(_words, _texts(parse(query))):
        for size in range(_SHORTEST, _RUN + 1):
            yield from _runs(words, size)


def _output_runs(output: str) -> Iterator[tuple[str, ...]]:
    for text in _texts(parse(output)):
        for line in dict.fromkeys((text, *text.split("\n\n"))):
            if len(words := _words(line)) >= _SHORTEST:
                yield from _runs(words, min(_RUN, len(words)))


def _texts(value: Any, skip_labels: bool = False) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) is list:
        for item in value:
            yield from _texts(item, skip_labels)
    elif type(value) is dict:
        for key, item in value.items():
            if not (skip_labels and re.search(_NO_TEXT_KEYS, key[-40:])):
                yield from _texts(item, skip_labels)


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(_WORD, text) if word]


def _runs(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[offset:] for offset in range(size)), strict=False)
