"""Finds values and shared passages in a long text, or a growing list, without reading it again."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice

from upriver._text.search.substrings import Passage, Passages, SubstringIndex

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
        self._ends = [0]  # for each number of texts, the cost of scanning them
        self._scanned = 0
        self._indexed = 0
        self._holders: defaultdict[int, list[int]] = defaultdict(list)
        self._answers: dict[bytes, tuple[int, list[int]]] = {}  # with the number of texts then
        self._passages = Passages(self._texts, ())
        self._with_passages = 0

    def add(self, text: bytes) -> None:
        self._texts.append(text)
        self._searchable.append(searchable(text))
        self._ends.append(self._ends[-1] + len(text) + 50)

    def find(self, keys: Collection[bytes]) -> dict[bytes, list[int]]:
        """For each key, the indexes of the texts that hold it. Of very many, the first and last.

        A key of a few bytes is in most texts by chance, so only the latest are searched for it.
        """
        if len(keys) < _MANY_KEYS:
            return {key: self._holding(key) for key in keys}
        together, recent = SubstringIndex(self._texts, keys), len(self._texts) - _RECENT
        return {
            key: _both_ends(
                [n for n in together.all(key) if n >= recent or len(key) >= _SHORTEST_INDEXED]
            )
            for key in keys
        }

    def shared(self, query: bytes) -> Iterator[Passage]:
        """The passages of `query` that some text has too, each with the first such text."""
        self._passages.include(range(self._with_passages, len(self._texts)))
        self._with_passages = len(self._texts)
        return self._passages.shared(query, len(self._texts))

    def _holding(self, key: bytes) -> list[int]:
        """Calls ask for the same keys again and again, so only the texts since are searched."""

        def matching(numbers: Iterable[int]) -> Iterator[int]:
            return islice((n for n in numbers if key in self._searchable[n]), _MOST_MATCHES)

        count, is_short = len(self._texts), len(key) < _SHORTEST_INDEXED
        searched, found = self._answers.get(key, (0, []))
        if is_short:
            new = (n for n in range(max(searched, count - _RECENT), count) if key in self._texts[n])
            found = [*(n for n in found if n >= count - _RECENT), *new]
        elif searched < count:
            holders = set(found)
            for numbers in self._candidates(key, searched):
                holders.update(first := list(matching(numbers)))
                if len(first) == _MOST_MATCHES:
                    holders.update(matching(reversed(numbers)))
            found = _both_ends(sorted(holders))
        self._answers[key] = count, found
        return _both_ends(found)

    def _candidates(self, key: bytes, first: int) -> list[list[int]] | list[range]:
        """Sorted lists of indexes that together cover the texts from `first` on that hold `key`."""
        size, count = self._ends[-1], len(self._texts)
        if count < _RECENT or self._scanned < _INDEX_COST * size:
            self._scanned += size - self._ends[first]
            return [range(first, count)]
        return [numbers[bisect_left(numbers, first) :] for numbers in self.indexed_candidates(key)]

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


def _both_ends(numbers: list[int]) -> list[int]:
    return numbers[:_MOST_MATCHES] + numbers[_MOST_MATCHES:][-_MOST_MATCHES:]


def _hashes(text: bytes) -> set[int]:
    """A number for each block. The blocks themselves have few endings, and collide in a table."""
    return {block % 1_000_003 for block in _blocks(text)}


def _blocks(text: bytes) -> Iterable[int]:
    """The whole blocks of `text` as numbers, which are quicker to make and to hash than bytes."""
    return memoryview(text)[: len(text) - len(text) % _BLOCK].cast("I")
