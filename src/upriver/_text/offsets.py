"""Maps a match in folded text (see `folding.fold`) back to its place in the original text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, compress

from upriver._text.folding import ALNUM_MASK, PUNCTUATION, fold
from upriver._text.words import ASCII_WORD, unicode_word

Span = tuple[int, int]


class OffsetMap:
    """Maps places in a text's folded form back to the text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.folded = fold(text)
        if self.folded.isascii() and len(self.folded) == len(_only_ascii(text)):
            self._words = list(ASCII_WORD.finditer(text))
            sizes = [word.end() - word.start() for word in self._words]
        else:
            self._words = list(unicode_word().finditer(text))
            pieces = [fold(word[0]) for word in self._words]
            self.folded = b"".join(pieces)
            sizes = list(map(len, pieces))
        self._edges = [0, *accumulate(sizes)]

    def span(self, start: int, end: int) -> Span:
        """The whole words that cover `folded[start:end]`."""
        last = len(self._words) - 1
        first = min(bisect_right(self._edges, start) - 1, last)
        final = min(max(bisect_left(self._edges, end) - 1, first), last)
        return self._words[first].start(), self._words[final].end()

    def find(self, key: bytes) -> Iterator[Span]:
        """Each place where the folded text `key` stands as whole words."""
        start = self.folded.find(key) if key else -1
        while start >= 0:
            end = start + len(key)
            whole = self._is_edge(start) and self._is_edge(end)
            if whole:
                yield self.span(start, end)
            # Going on from the next word keeps a long run of one letter linear.
            following = self._edges[bisect_right(self._edges, start)]
            start = self.folded.find(key, end if whole or len(key) > 256 else following)

    def _is_edge(self, offset: int) -> bool:
        return self._edges[bisect_left(self._edges, offset)] == offset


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
    """Where `segment` first stands in `text`, however it is spelt there."""
    if segment and (start := text.find(segment)) >= 0:
        return start, start + len(segment)
    # Blanking `\n` and the like keeps every offset.
    layout = OffsetMap(
        re.sub(r"\\[nrt]|%[0-7][0-9A-Fa-f]", lambda found: " " * len(found[0]), text)
    )
    key = fold(segment)
    start = layout.folded.find(key) if key else -1
    return next(layout.find(key), layout.span(start, start + len(key))) if start >= 0 else None
