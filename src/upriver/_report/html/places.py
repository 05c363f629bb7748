"""Finds where a segment stands in a text, however the text spells or encodes it."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from upriver._secrets.masker import STARS
from upriver._text.encodings import encoded_texts, unescape
from upriver._text.folding import fold
from upriver._text.search.offsets import OffsetMap, Span

_MOST_PLACES = 20  # at which one segment is marked
_SHORTEST_DECODED = 6  # letters; a shorter segment may be in an encoded text by chance
_FILLER = "\0"
# One escaped character: an HTML entity, URL encoding (once or twice) or a JSON escape.
_ESCAPE = re.compile(
    r"&\#?\w{2,8}; | %(?:25)?[0-7][0-9a-f] | %[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}"
    r"| \\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2} | \\u[0-9a-f]{4} | \\(?-i:[nrt])",
    re.VERBOSE | re.IGNORECASE,
)


class Places:
    """Searches one text. What a loose search needs is built once, and only if it is needed."""

    def __init__(self, text: str) -> None:
        self.text = text

    def of(self, segment: str) -> list[Span]:
        """The spans where `segment` stands as whole words, or else its best loose match."""
        exact = list(islice(self._occurrences(segment), _MOST_PLACES))
        if whole := [span for span in exact if not any(map(self._is_inside_word, span))]:
            return whole
        if exact:
            return exact[:1]
        # The text and the segment may be masked differently, so try the longest unmasked part too.
        for part in dict.fromkeys((segment, max(segment.split(STARS), key=len))):
            key = fold(unescape(part))
            if found := self._unescaped_match(key) or self._encoded_match(key):
                return [found]
        return []

    @cached_property
    def encoded(self) -> list[tuple[Span, str]]:
        """The span of each base64 or hex token, with the text that it stands for."""
        found, start = [], 0
        for token, plain in encoded_texts(self.text):
            if (at := self.text.find(token, start)) >= 0:
                start, end = at, at + len(token)
                tail = self.text[end : end + 2]
                found.append(((start, end + len(tail) - len(tail.lstrip("="))), plain))
        return found

    def _occurrences(self, segment: str) -> Iterator[Span]:
        end = 0
        while segment and (start := self.text.find(segment, end)) >= 0:
            end = start + len(segment)
            yield start, end

    def _is_inside_word(self, at: int) -> bool:
        return 0 < at < len(self.text) and self.text[at - 1 : at + 1].isalnum()

    @cached_property
    def _unescaped(self) -> OffsetMap:
        """The text with each escape undone and then padded, so that the offsets stay the same."""
        return OffsetMap(
            _ESCAPE.sub(lambda found: unescape(found[0]).ljust(len(found[0]), _FILLER), self.text)
        )

    def _unescaped_match(self, key: bytes) -> Span | None:
        offsets = self._unescaped
        if not key or (at := offsets.folded.find(key)) < 0:
            return None
        start, end = next(offsets.find(key), offsets.span(at, at + len(key)))
        while offsets.text[end : end + 1] == _FILLER:
            end += 1
        return start, end

    def _encoded_match(self, key: bytes) -> Span | None:
        if len(key) < _SHORTEST_DECODED:
            return None
        return next((span for span, plain in self.encoded if key in fold(unescape(plain))), None)
