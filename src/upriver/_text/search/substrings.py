"""Finds short values and long shared passages in many texts, without comparing every pair."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count, repeat
from struct import Struct as Packing
from typing import NamedTuple

_BLOCK = 16  # texts are cut into blocks of this many bytes
SHORTEST_PASSAGE = 2 * _BLOCK - 1  # the shortest length that always covers a whole block
_SCAN_BUDGET = 20_000_000  # above this many bytes compared, Aho-Corasick is faster than `in`
_SMALL_AUTOMATON = 30_000  # up to this many bytes of suffixes, a DFA is worth building
_SUFFIX = 24
_LONG_SUFFIX = 256
_CHUNK = 1 << 16
_BATCH = 256  # blocks that are unpacked in one call


class SubstringIndex:
    """Finds which of `texts` contain a key. `keys` are those expected, to be indexed at once."""

    def __init__(self, texts: Sequence[bytes], keys: Collection[bytes]) -> None:
        self._texts = texts
        self._matches: dict[bytes, list[int]] = {}
        if len(keys) * (sum(map(len, texts)) + 50 * len(texts)) > _SCAN_BUDGET:
            self._index(keys)

    def all(self, key: bytes) -> list[int]:
        """The indexes of the texts that contain `key`, in order."""
        if key not in self._matches:
            self._matches[key] = [n for n, text in enumerate(self._texts) if key in text]
        return self._matches[key]

    def _index(self, keys: Collection[bytes]) -> None:
        from ahocorasick_rs import BytesAhoCorasick, Implementation

        # The automaton looks only for each key's suffix, which limits overlapping matches. Where
        # many keys end alike it takes a longer suffix, or each match would have to try them all.
        endings = Counter(key[-_SUFFIX:] for key in keys)
        by_suffix: dict[bytes, list[bytes]] = {}
        for key in keys:
            self._matches[key] = []
            size = _SUFFIX if endings[key[-_SUFFIX:]] < 8 else _LONG_SUFFIX
            by_suffix.setdefault(key[-size:], []).append(key)
        groups = list(by_suffix.values())
        small = sum(map(len, by_suffix)) < _SMALL_AUTOMATON
        kind = Implementation.DFA if small else None
        scan = BytesAhoCorasick(list(by_suffix), implementation=kind).find_matches_as_indexes
        for number, text in enumerate(self._texts):
            seen = {
                match[0]
                for start in range(0, len(text), _CHUNK)
                for match in scan(text[start : start + _CHUNK + _LONG_SUFFIX], overlapping=True)
            }
            for group in seen:
                for key in groups[group]:
                    if len(key) <= _SUFFIX or key in text:
                        self._matches[key].append(number)


class Passage(NamedTuple):
    """`query[start:end]` also occurs in `texts[text_index]`."""

    text_index: int
    start: int
    end: int


class Passages:
    """Finds what `queries` quote from `texts`.

    Any quote of `SHORTEST_PASSAGE` bytes covers a whole block of its text. So the bytes at each
    offset of a query are looked up among the blocks, and a hit is extended in both directions.
    A block that several texts have is attributed to the first.
    """

    def __init__(self, texts: Sequence[bytes], queries: Iterable[bytes]) -> None:
        self._texts = texts
        self._block_indexes: dict[int, dict[bytes, int]] = {}  # for long texts: each block's index
        self._first_text: dict[bytes, int] = {}
        queries = [query for query in queries if len(query) >= SHORTEST_PASSAGE]
        # If the queries are small, store only the blocks that they contain. The texts are read in
        # reverse, so that the first text with a block overwrites the later ones.
        if sum(map(len, queries)) <= max(_CHUNK, sum(map(len, texts)) // _BLOCK):
            wanted = set(chain.from_iterable(map(_windows, queries)))
            for number in reversed(range(len(texts) if wanted else 0)):
                if found := wanted.intersection(_blocks(texts[number])):
                    self._first_text.update(dict.fromkeys(found, number))
        else:
            for number in reversed(range(len(texts))):
                self._first_text.update(dict.fromkeys(_blocks(texts[number]), number))

    def include(self, numbers: Iterable[int]) -> None:
        """Indexes all of these texts, which are later than those so far, for any query."""
        for number in numbers:
            for block in _blocks(self._texts[number]):
                self._first_text.setdefault(block, number)

    def shared(self, query: bytes, end: int) -> Iterator[Passage]:
        """The passages of `query` that also occur in `texts[:end]`, in order."""
        first_text = self._first_text
        if len(first_text) < 32:
            hits = [block for block in first_text if first_text[block] < end and block in query]
        else:
            hits = [
                block for block in first_text.keys() & _windows(query) if first_text[block] < end
            ]
        done = 0
        for at in _offsets(query, hits):
            if at >= done:
                block = query[at : at + _BLOCK]
                text_index = self._first_text[block]
                text, text_at = self._texts[text_index], self._offset(text_index, block)
                reach = min(at - done, text_at, 4 * _BLOCK)
                back = _common_prefix(
                    query[at - reach : at][::-1], 0, text[text_at - reach : text_at][::-1], 0
                )
                ahead = _common_prefix(query, at, text, text_at)
                if back + ahead >= SHORTEST_PASSAGE:
                    done = at + ahead
                    yield Passage(text_index, at - back, done)

    def _offset(self, text_index: int, block: bytes) -> int:
        text = self._texts[text_index]
        if len(text) < _CHUNK // 4:
            at = text.find(block)
            while at % _BLOCK:
                at = text.find(block, at + _BLOCK - at % _BLOCK)
            return at
        if text_index not in self._block_indexes:
            self._block_indexes[text_index] = dict(zip(_blocks(text), count()))
        return self._block_indexes[text_index][block] * _BLOCK


def _offsets(query: bytes, blocks: list[bytes]) -> list[int]:
    """The offsets of `blocks` in `query`. Of a few blocks, only the first occurrence of each."""
    if len(blocks) < 32:
        return sorted(map(query.find, blocks))
    wanted = set(blocks)
    return [at for at in range(len(query)) if query[at : at + _BLOCK] in wanted]


def _blocks(text: bytes, start: int = 0) -> Iterable[bytes]:
    """The whole blocks of `text[start:]`. `struct` cuts them much faster than slicing does."""
    total = (len(text) - start) // _BLOCK
    if total <= _BATCH:
        return _unpacker(total)(text, start) if total > 0 else ()
    whole = range(start, start + (total - total % _BATCH) * _BLOCK, _BATCH * _BLOCK)
    batches = chain.from_iterable(map(_unpacker(_BATCH), repeat(text), whole))
    return chain(batches, _blocks(text, whole.stop))


def _windows(query: bytes) -> Iterable[bytes]:
    """The block at each offset of `query`, and a few that run into padding and match nothing."""
    if len(query) > _BATCH * _BLOCK:
        return chain.from_iterable(map(_blocks, repeat(query), range(_BLOCK)))
    cut = _unpacker(len(query) // _BLOCK)
    return chain.from_iterable(map(cut, repeat(query + b"\xff" * _BLOCK), range(_BLOCK)))


@lru_cache(maxsize=64)  # an unpacker's memory grows with its size, so few are kept
def _unpacker(blocks: int) -> Callable[[bytes, int], tuple[bytes, ...]]:
    return Packing(f"{_BLOCK}s" * blocks).unpack_from


def _common_prefix(one: bytes, at: int, other: bytes, text_at: int) -> int:
    """The length of the common prefix of `one[at:]` and `other[there:]`."""
    limit = min(len(one) - at, len(other) - text_at)
    done = 0
    while done < limit:
        size = min(256, limit - done)
        differing = int.from_bytes(one[at + done : at + done + size]) ^ int.from_bytes(
            other[text_at + done : text_at + done + size]
        )
        if differing:
            return done + size - (differing.bit_length() + 7) // 8
        done += size
    return limit
