"""The `carries` condition: whether a call's arguments hold data from certain results.

Data is what would not be there by chance: an id, a number or an address, the value of a field, or
six words in a row. Case, punctuation and spacing do not matter. What the user typed is no data.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote_plus

from upriver._analysis.calls import ToolCall
from upriver._model import Run, Step
from upriver._text.encodings import encoded_texts, unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse

_PASSAGE = 6  # words
_SHORTEST_ID = 5  # letters and digits
_SHORTEST_VALUE = 8
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character counts as a word
_WORD = rf"[{_UNSPACED}]|[^\s,;:=/?&|\"'`()\[\]{{}}<>\u3000-\u9fff\uff01-\uff1f]++"
_SPACED_NUMBER = r"(?<![\d,])\d{1,4}(?:[ ,]\d{3,4}(?!\d)){1,5}"
_LABELLED = r"(?m)^[^\n:=]{1,40}[:=] ?([^\n]{1,200})$"
_CELL = r"[,;|\t]"


class ResultData:
    """The data in the results that were added, each piece with the first result that had it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._sources: dict[bytes, Step] = {}
        self._typed: list[bytes] = []

    def add(self, result: Step) -> None:
        parsed = parse(result.output.text)
        for _, text in leaves(parsed):
            words = [key for key, _ in _words(text)]
            keys = list(_ids(text))
            keys += (b"".join(words[n : n + _PASSAGE]) for n in range(len(words) - _PASSAGE + 1))
            fields = _fields_in_text(text) if isinstance(parsed, str) else [text]
            keys += (key for key in map(fold, fields) if len(key) >= _SHORTEST_VALUE)
            for key in keys:
                self._sources.setdefault(key, result)

    def found_in(self, call: ToolCall) -> Iterator[tuple[Step, str]]:
        """Each piece of data in the arguments of `call`, after the result that it is from."""
        if not self._sources:
            return
        messages = self._run.user_messages
        self._typed += (fold(message.text) for message in messages[len(self._typed) :])
        typed = self._typed[: call.step.turn]
        for _, raw in leaves(call.arguments):
            text = unescape(raw)
            for spelling in dict.fromkeys(
                [text, unquote_plus(raw), *(plain for _, plain in encoded_texts(text))]
            ):
                for key, piece in self._pieces_in(spelling):
                    if not any(key in message for message in typed):
                        yield self._sources[key], piece

    def _pieces_in(self, text: str) -> Iterator[tuple[bytes, str]]:
        words = _words(text)
        for start, (_, first) in enumerate(words):
            key = b""
            for word, last in words[start : start + _PASSAGE]:
                if (key := key + word) in self._sources:
                    yield key, text[first.start() : last.end()]


def _words(text: str) -> list[tuple[bytes, re.Match[str]]]:
    return [(key, word) for word in re.finditer(_WORD, text) if (key := fold(word[0]))]


def _ids(text: str) -> Iterator[bytes]:
    """The words that have a digit or an `@`, and the numbers that are written in groups."""
    for word in (*re.findall(_WORD, text), *re.findall(_SPACED_NUMBER, text)):
        if re.search(r"[\d@]", word) and len(key := fold(word)) >= _SHORTEST_ID:
            yield key


def _fields_in_text(text: str) -> Iterator[str]:
    """The values in plain text: all of it, what follows a label, and cells of several words."""
    yield text[:200]
    yield from re.findall(_LABELLED, text)
    for line in text.splitlines():
        cells = re.split(_CELL, line)
        yield from (cell for cell in cells if " " in cell.strip() and cell.strip().istitle())
