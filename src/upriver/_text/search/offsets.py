"""Maps a match in folded text (see `folding.fold`) back to its place in the original text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, compress

from upriver._text.folding import ALNUM_MASK, PUNCTUATION, fold
from upriver._text.search.growing_index import searchable
from upriver._text.words import ASCII_WORD, unicode_word

Span = tuple[int, int]


class OffsetMap:
    """A text, its folded form, and the means to map offsets in the latter back to the former."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.folded = fold(text)
        if self.folded.isascii() and len(self.folded) == len(_only_ascii(text)):
            parts = ASCII_WORD.split(text)  # gaps and words, in turn
            sizes = map(len, parts[1::2])
        else:
            parts = unicode_word().split(text)
            folded = {word: fold(word) for word in set(parts[1::2])}
            pieces = list(map(folded.__getitem__, parts[1::2]))
            self.folded = b"".join(pieces)
            sizes = map(len, pieces)
        self._edges = list(accumulate(map(len, parts)))  # each word's start, and then its end
        self._searchable = searchable(self.folded)
        self._boundaries = [0, *accumulate(sizes)]

    def span(self, start: int, end: int) -> Span:
        """The whole words that cover `folded[start:end]`."""
        last = len(self._boundaries) - 2
        first = min(bisect_right(self._boundaries, start) - 1, last)
        final = min(max(bisect_left(self._boundaries, end) - 1, first), last)
        return self._edges[2 * first], self._edges[2 * final + 1]

    def find(self, key: bytes) -> Iterator[Span]:
        """The span in the text of each occurrence of `key`, a folded text, as whole words."""
        start = self._searchable.find(key) if key else -1
        while start >= 0:
            end = start + len(key)
            whole = self._is_boundary(start) and self._is_boundary(end)
            if whole:
                yield self.span(start, end)
            # Resume at the next word, or a long run of one letter would take quadratic time.
            following = self._boundaries[bisect_right(self._boundaries, start)]
            start = self._searchable.find(key, end if whole or len(key) > 256 else following)

    def _is_boundary(self, offset: int) -> bool:
        return self._boundaries[bisect_left(self._boundaries, offset)] == offset


def _only_ascii(text: str) -> bytes:
    return text.encode("ascii", "ignore").translate(None, PUNCTUATION)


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
