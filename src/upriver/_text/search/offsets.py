"""Maps a match in folded text (see `folding.fold`) back to its place in the original text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, compress
from typing import NamedTuple

from upriver._text.folding import ALNUM_MASK, PUNCTUATION, fold
from upriver._text.search.index import SubstringIndex
from upriver._text.words import ASCII_WORD, unicode_word

Span = tuple[int, int]

_PIECE = r"(?s).{1,500}+[^ \n,]*+"  # ends between two words


class _Word(NamedTuple):
    folded: Span
    original: Span


class OffsetMap:
    """A text, its folded form, and the means to map offsets in the latter back to the former.

    Only the pieces of the text that hold a match are split into words.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._pieces = re.findall(_PIECE, text)
        folded = list(map(_fold_words, self._pieces))
        self.folded = b"".join(folded)
        self._index = SubstringIndex([self.folded])
        self._starts = list(accumulate(map(len, self._pieces), initial=0))
        self._folded_starts = list(accumulate(map(len, folded), initial=0))
        self._split: dict[int, tuple[list[int], list[int]]] = {}

    def span(self, start: int, end: int) -> Span:
        """The whole words that cover `folded[start:end]`."""
        if not self.folded:
            return 0, len(self.text)
        first, last = (min(at, len(self.folded) - 1) for at in (start, max(start, end - 1)))
        return self._word(first).original[0], self._word(last).original[1]

    def find(self, key: bytes) -> Iterator[Span]:
        """The span in the text of each occurrence of `key`, a folded text, as whole words."""
        start = self._index.find(key) if key else -1
        while start >= 0:
            end = start + len(key)
            first, last = self._word(start), self._word(end - 1)
            if is_whole := (first.folded[0], last.folded[1]) == (start, end):
                yield first.original[0], last.original[1]
            # Resume at the next word, or a long run of one letter would take quadratic time.
            start = self._index.find(key, end if is_whole or len(key) > 256 else first.folded[1])

    def _word(self, at: int) -> _Word:
        """The word that has `folded[at]`."""
        piece = bisect_right(self._folded_starts, at) - 1
        if piece not in self._split:
            self._split[piece] = self._edges(piece)
        folded, original = self._split[piece]
        n = bisect_right(folded, at) - 1
        return _Word((folded[n], folded[n + 1]), (original[2 * n + 1], original[2 * n + 2]))

    def _edges(self, piece: int) -> tuple[list[int], list[int]]:
        """Where its words start in the folded text, and where its gaps and words do in the text."""
        text = self._pieces[piece]
        if _is_plain(text, fold(text)):
            parts = ASCII_WORD.split(text)
            sizes = map(len, parts[1::2])
        else:
            parts = unicode_word().split(text)
            sizes = map(len, map(fold, parts[1::2]))
        folded = accumulate(sizes, initial=self._folded_starts[piece])
        return list(folded), list(accumulate(map(len, parts), initial=self._starts[piece]))


def _fold_words(text: str) -> bytes:
    """As `fold`, but without the letters that a sign such as ™ stands for."""
    folded = fold(text)
    return folded if _is_plain(text, folded) else b"".join(map(fold, unicode_word().findall(text)))


def _is_plain(text: str, folded: bytes) -> bool:
    """Whether all the letters and digits of `text` are ASCII."""
    return len(folded) == len(text.encode("ascii", "ignore").translate(None, PUNCTUATION))


def unfold(text: str, start: int, end: int) -> str:
    """The whole words of `text` that cover `fold(text)[start:end]`."""
    if not text.isascii():
        first, last = OffsetMap(text).span(start, end)
        return text[first:last]
    kept = text.encode().translate(ALNUM_MASK)
    places = list(compress(range(len(kept)), kept))
    last = kept.find(0, places[end - 1])
    return text[kept.rfind(0, 0, places[start]) + 1 : last if last >= 0 else None]


def locate(text: str, segment: str) -> Span | None:
    """The first span of `text` that is `segment`, exactly or else after folding both."""
    if segment and (start := text.find(segment)) >= 0:
        return start, start + len(segment)
    # Escapes such as `\n` become as many spaces, so that the offsets stay the same.
    offsets = OffsetMap(
        re.sub(r"\\[nrt]|%[0-7][0-9A-Fa-f]", lambda found: " " * len(found[0]), text)
    )
    key = fold(segment)
    start = offsets.folded.find(key) if key else -1
    return next(offsets.find(key), offsets.span(start, start + len(key))) if start >= 0 else None
