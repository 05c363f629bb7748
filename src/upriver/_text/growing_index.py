"""Finds values and shared passages in a long text, or a growing list, without reading it again."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice

from upriver._text.substrings import Passage, Passages, SubstringIndex

_BLOCK = 4  # bytes, the size of the format "I"
_SHORTEST_INDEXED = 2 * _BLOCK - 1  # the shortest length that always covers a whole block
_RECENT = 64  # texts in which a shorter key is sought
_INDEX_COST = 100  # to index a byte takes about as long as to scan it this many times
_MANY_KEYS = 200
_MOST_MATCHES = 16  # at each end
_KEY_START = 256  # bytes of a key that are looked up
_PIECE = 512  # bytes, a multiple of `_BLOCK`
_LONG_TEXT = 50_000  # bytes; a shorter text is scanned as quickly as its index would be asked


def searchable(text: bytes) -> "bytes | LongText":
    """`text`, for a caller that may ask it for very many keys, with `in` or `find`."""
    return text if len(text) < _LONG_TEXT else LongText(text)


class LongText:
    """Answers as `bytes` does. A `GrowingIndex` of its pieces tells in which ones to search."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._scans = 0

    def __contains__(self, key: bytes) -> bool:
        return self.find(key) >= 0

    def find(self, key: bytes, start: int = 0) -> int:
        self._scans += 1
        if len(key) < _SHORTEST_INDEXED or self._scans < _INDEX_COST:
            return self._text.find(key, start)
        candidates = self._pieces.indexed_candidates(key)
        if sum(map(len, candidates)) * _PIECE > len(self._text):
            return self._text.find(key, start)
        firsts = (self._first(key, start, pieces) for pieces in candidates)
        return min((at for at in firsts if at >= 0), default=-1)

    def _first(self, key: bytes, start: int, pieces: list[int]) -> int:
        """The first match from `start` on that begins in one of `pieces`, or -1."""
        starts = (number * _PIECE for number in pieces[bisect_left(pieces, start // _PIECE) :])
        found = (self._text.find(key, max(at, start), at + _PIECE + len(key) - 1) for at in starts)
        return next((at for at in found if at >= 0), -1)

    @cached_property
    def _pieces(self) -> "GrowingIndex":
        index = GrowingIndex()
        for at in range(0, len(self._text), _PIECE):
            index.add(self._text[at : at + _PIECE + _KEY_START])
        return index


class GrowingIndex:
    """Texts are scanned until that has cost as much as an index would, and are indexed from then.

    Both ways give the same answers.
    """

    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._searchable: list[bytes | LongText] = []
        self._size = 0
        self._scanned = 0
        self._indexed = 0
        self._holders: defaultdict[int, list[int]] = defaultdict(list)
        self._passages = Passages(self._texts, ())
        self._with_passages = 0
        self._found: dict[bytes, list[int]] = {}  # since the last text was added

    def add(self, text: bytes) -> None:
        self._texts.append(text)
        self._searchable.append(searchable(text))
        self._size += len(text) + 50
        self._found.clear()

    def find(self, keys: Collection[bytes]) -> dict[bytes, list[int]]:
        """For each key, the indexes of the texts that hold it. Of very many, the first and last.

        A key of a few bytes is in most texts by chance, so only the latest are searched for it.
        """
        if len(keys) < _MANY_KEYS:
            for key in set(keys).difference(self._found):
                self._found[key] = self._holding(key, self._candidates(key))
            return {key: self._found[key] for key in keys}
        together = SubstringIndex(self._texts, keys)
        found = {key: together.all(key) for key in keys}
        recent = len(self._texts) - _RECENT
        for key in keys:
            if len(key) < _SHORTEST_INDEXED:
                found[key] = [number for number in found[key] if number >= recent]
            if len(found[key]) > 2 * _MOST_MATCHES:
                found[key] = found[key][:_MOST_MATCHES] + found[key][-_MOST_MATCHES:]
        return found

    def shared(self, query: bytes) -> Iterator[Passage]:
        """The passages of `query` that some text has too, each with the first such text."""
        self._passages.include(range(self._with_passages, len(self._texts)))
        self._with_passages = len(self._texts)
        return self._passages.shared(query, len(self._texts))

    def _holding(self, key: bytes, candidates: list[list[int]] | list[range]) -> list[int]:
        def matching(numbers: Iterable[int]) -> Iterator[int]:
            return islice((n for n in numbers if key in self._searchable[n]), _MOST_MATCHES)

        found: set[int] = set()
        for numbers in candidates:
            found.update(first := list(matching(numbers)))
            if len(first) == _MOST_MATCHES:
                found.update(matching(reversed(numbers)))
        ordered = sorted(found)
        many = len(ordered) > 2 * _MOST_MATCHES
        return ordered[:_MOST_MATCHES] + ordered[-_MOST_MATCHES:] if many else ordered

    def _candidates(self, key: bytes) -> list[list[int]] | list[range]:
        """Sorted lists of indexes that together cover the texts which hold `key`."""
        count = len(self._texts)
        if len(key) < _SHORTEST_INDEXED:
            return [range(max(0, count - _RECENT), count)]
        if not self._indexed and (count < _RECENT or self._scanned < _INDEX_COST * self._size):
            self._scanned += self._size
            return [range(count)]
        return self.indexed_candidates(key)

    def indexed_candidates(self, key: bytes) -> list[list[int]]:
        """As `_candidates`, always from the index. `key` has `_SHORTEST_INDEXED` bytes or more."""
        holders, count = self._holders, len(self._texts)
        for number in range(self._indexed, count):
            for block in _hashes(self._texts[number]):
                holders[block].append(number)
        self._indexed = count
        # A match starts at one of four offsets within a block. Take each one's rarest block.
        return [
            min((holders.get(block, []) for block in _hashes(key[shift:_KEY_START])), key=len)
            for shift in range(_BLOCK)
        ]


def _hashes(text: bytes) -> set[int]:
    """A number for each block. The blocks themselves have few endings, and collide in a table."""
    return {block % 1_000_003 for block in _blocks(text)}


def _blocks(text: bytes) -> Iterable[int]:
    """The whole blocks of `text` as numbers, which are quicker to make and to hash than bytes."""
    return memoryview(text)[: len(text) - len(text) % _BLOCK].cast("I")
