"""Finds short values and long shared passages in many texts, without comparing every pair."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count, repeat
from struct import Struct as Packing
from typing import NamedTuple

_BLOCK = 16
SHORTEST_PASSAGE = 2 * _BLOCK - 1  # a passage this long holds an aligned block wherever it stands
_SCAN_BUDGET = 20_000_000  # bytes compared, past which an automaton is quicker than `in`
_SMALL_AUTOMATON = 30_000  # bytes of anchors up to which a full table is worth building
_ANCHOR = 24
_LONG_ANCHOR = 256
_CHUNK = 1 << 16
_MOST_HOLDERS = 32
_BATCH = 256  # blocks that are cut in one call


class SubstringIndex:
    """Which of `texts` hold each of `keys`."""

    def __init__(self, texts: Sequence[bytes], keys: Collection[bytes]) -> None:
        self._texts = texts
        self._holders: dict[bytes, list[int]] = {}
        if len(keys) * (sum(map(len, texts)) + 50 * len(texts)) > _SCAN_BUDGET:
            self._index(keys)

    def all(self, key: bytes) -> list[int]:
        if key not in self._holders:
            self._holders[key] = [n for n, text in enumerate(self._texts) if key in text]
        return self._holders[key]

    def before(self, key: bytes, end: int) -> list[int]:
        """The texts before number `end` that hold `key`: of very many, the first and the last."""
        found = self.all(key)
        stop = bisect_left(found, end)
        if stop <= _MOST_HOLDERS:
            return found[:stop]
        return found[: _MOST_HOLDERS // 2] + found[stop - _MOST_HOLDERS // 2 : stop]

    def _index(self, keys: Collection[bytes]) -> None:
        from ahocorasick_rs import BytesAhoCorasick, Implementation

        # Short anchors bound the matches that can overlap at one place. Keys that end alike
        # get longer ones, or each match would have to try them all.
        endings = Counter(key[-_ANCHOR:] for key in keys)
        anchored: dict[bytes, list[bytes]] = {}
        for key in keys:
            self._holders[key] = []
            size = _ANCHOR if endings[key[-_ANCHOR:]] < 8 else _LONG_ANCHOR
            anchored.setdefault(key[-size:], []).append(key)
        groups = list(anchored.values())
        small = sum(map(len, anchored)) < _SMALL_AUTOMATON
        kind = Implementation.DFA if small else None
        scan = BytesAhoCorasick(list(anchored), implementation=kind).find_matches_as_indexes
        for number, text in enumerate(self._texts):
            seen = {
                match[0]
                for start in range(0, len(text), _CHUNK)
                for match in scan(text[start : start + _CHUNK + _LONG_ANCHOR], overlapping=True)
            }
            for group in seen:
                for key in groups[group]:
                    if len(key) <= _ANCHOR or key in text:
                        self._holders[key].append(number)


class Passage(NamedTuple):
    """`query[start:end]` also stands in the text numbered `holder`."""

    holder: int
    start: int
    end: int


class Passages:
    """Finds what `queries` quote from `texts`.

    A quote holds one of the text's aligned blocks, so every offset of each query is held against
    those. A block is credited to the first text that has it.
    """

    def __init__(self, texts: Sequence[bytes], queries: Iterable[bytes]) -> None:
        self._texts = texts
        self._large: dict[int, dict[bytes, int]] = {}  # where each block stands in a long text
        self._holders: dict[bytes, int] = {}
        queries = [query for query in queries if len(query) >= SHORTEST_PASSAGE]
        # Only the smaller side is kept in memory. Last text first, so that the first holder stays.
        if sum(map(len, queries)) <= max(_CHUNK, sum(map(len, texts)) // _BLOCK):
            wanted = set(chain.from_iterable(map(_windows, queries)))
            for number in reversed(range(len(texts) if wanted else 0)):
                if found := wanted.intersection(_blocks(texts[number])):
                    self._holders.update(dict.fromkeys(found, number))
        else:
            for number in reversed(range(len(texts))):
                self._holders.update(dict.fromkeys(_blocks(texts[number]), number))

    def shared(self, query: bytes, end: int) -> Iterator[Passage]:
        """The passages of `query` that the texts before number `end` hold too, in order."""
        holders = self._holders
        if len(holders) < 32:
            hits = [block for block in holders if holders[block] < end and block in query]
        else:
            hits = [block for block in holders.keys() & _windows(query) if holders[block] < end]
        done = 0
        for at in _offsets(query, hits):
            if at >= done:
                block = query[at : at + _BLOCK]
                holder = self._holders[block]
                text, there = self._texts[holder], self._offset(holder, block)
                reach = min(at - done, there, 4 * _BLOCK)
                back = _common(
                    query[at - reach : at][::-1], 0, text[there - reach : there][::-1], 0
                )
                ahead = _common(query, at, text, there)
                if back + ahead >= SHORTEST_PASSAGE:
                    done = at + ahead
                    yield Passage(holder, at - back, done)

    def _offset(self, holder: int, block: bytes) -> int:
        text = self._texts[holder]
        if len(text) < _CHUNK // 4:
            at = text.find(block)
            while at % _BLOCK:
                at = text.find(block, at + _BLOCK - at % _BLOCK)
            return at
        if holder not in self._large:
            self._large[holder] = dict(zip(_blocks(text), count()))
        return self._large[holder][block] * _BLOCK


def _offsets(query: bytes, blocks: list[bytes]) -> list[int]:
    """Where `blocks` stand in `query`: sought one by one if that is the shorter way."""
    if len(blocks) < 32:
        return sorted(map(query.find, blocks))
    wanted = set(blocks)
    return [at for at in range(len(query)) if query[at : at + _BLOCK] in wanted]


def _blocks(text: bytes, start: int = 0) -> Iterable[bytes]:
    many = (len(text) - start) // _BLOCK
    if many <= _BATCH:
        return _packing(many)(text, start) if many > 0 else ()
    whole = range(start, start + (many - many % _BATCH) * _BLOCK, _BATCH * _BLOCK)
    batches = chain.from_iterable(map(_packing(_BATCH), repeat(text), whole))
    return chain(batches, _blocks(text, whole.stop))


def _windows(query: bytes) -> Iterable[bytes]:
    """The block at each offset of `query`, and a few that run into padding and match nothing."""
    if len(query) > _BATCH * _BLOCK:
        return chain.from_iterable(map(_blocks, repeat(query), range(_BLOCK)))
    cut = _packing(len(query) // _BLOCK)
    return chain.from_iterable(map(cut, repeat(query + b"\xff" * _BLOCK), range(_BLOCK)))


@lru_cache(maxsize=64)  # each takes memory by the block, and is quick to make again
def _packing(blocks: int) -> Callable[[bytes, int], tuple[bytes, ...]]:
    return Packing(f"{_BLOCK}s" * blocks).unpack_from


def _common(one: bytes, at: int, other: bytes, there: int) -> int:
    """For how many bytes `one` from `at` and `other` from `there` agree."""
    limit = min(len(one) - at, len(other) - there)
    done = 0
    while done < limit:
        size = min(256, limit - done)
        differing = int.from_bytes(one[at + done : at + done + size]) ^ int.from_bytes(
            other[there + done : there + done + size]
        )
        if differing:
            return done + size - (differing.bit_length() + 7) // 8
        done += size
    return limit
