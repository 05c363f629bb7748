"""Finds short values and long shared passages in many texts, without comparing every pair."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import count
from struct import Struct as Packing
from typing import NamedTuple

_BLOCK = 16
SHORTEST_PASSAGE = 2 * _BLOCK - 1  # a passage this long holds an aligned block wherever it stands
_SCAN_BUDGET = 20_000_000  # bytes compared, past which an automaton is quicker than `in`
_ANCHOR = 128
_CHUNK = 1 << 16
_MOST_HOLDERS = 32
_STRIDE = 1 << 32  # a place is a text's number and an offset in one integer, to save memory


class Holders:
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
        from ahocorasick_rs import BytesAhoCorasick

        # Short anchors bound the matches that can overlap at one place.
        anchored: dict[bytes, list[bytes]] = {}
        for key in keys:
            self._holders[key] = []
            anchored.setdefault(key[-_ANCHOR:], []).append(key)
        groups = list(anchored.values())
        scan = BytesAhoCorasick(list(anchored)).find_matches_as_indexes
        for number, text in enumerate(self._texts):
            seen = {
                match[0]
                for start in range(0, len(text), _CHUNK)
                for match in scan(text[start : start + _CHUNK + _ANCHOR], overlapping=True)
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
    """An index of aligned blocks, grown as far as a query needs. A block keeps its first place."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._texts = texts
        self._places: dict[bytes, int] = {}
        self._indexed = 0

    def shared(self, query: bytes, end: int) -> Iterator[Passage]:
        """The passages of `query` that the texts before number `end` hold too, in order."""
        if len(query) < SHORTEST_PASSAGE:
            return
        self._grow(end)
        places, done = self._places, 0
        offsets = range(len(query) - _BLOCK + 1)
        for at in [at for at in offsets if query[at : at + _BLOCK] in places]:
            if at < done:
                continue
            holder, there = divmod(places[query[at : at + _BLOCK]], _STRIDE)
            if holder < end:
                text = self._texts[holder]
                reach = min(at - done, there, 4 * _BLOCK)
                back = _common(
                    query[at - reach : at][::-1], 0, text[there - reach : there][::-1], 0
                )
                ahead = _common(query, at, text, there)
                if back + ahead >= SHORTEST_PASSAGE:
                    done = at + ahead
                    yield Passage(holder, at - back, done)

    def _grow(self, end: int) -> None:
        keep_first = self._places.setdefault
        for number in range(self._indexed, end):
            text = self._texts[number]
            for start in range(0, len(text), _BLOCK * 256):
                blocks = _packing(min(256, (len(text) - start) // _BLOCK)).unpack_from(text, start)
                list(map(keep_first, blocks, count(number * _STRIDE + start, _BLOCK)))
        self._indexed = max(self._indexed, end)


@lru_cache(maxsize=257)
def _packing(blocks: int) -> Packing:
    return Packing(f"{_BLOCK}s" * blocks)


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
