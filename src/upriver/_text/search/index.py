"""Finds values and shared passages in a growing list of texts, without reading them again."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress, count, pairwise, repeat
from struct import Struct as Packing
from typing import NamedTuple

_GAP = b"\xff"  # follows each text. UTF-8 has no such byte, so no match runs into the next text.

# To find values, the texts are cut into pieces, and a table lists the pieces that have each gram.
# A gram is a short run of bytes, and one starts every `_STRIDE` bytes.
_GRAM, _STRIDE = 8, 4  # bytes; a gram has the size of the format "Q"
_SHORTEST_INDEXED = _GRAM + _STRIDE - 1  # the shortest length that always covers a whole gram
_PIECE = 1024  # bytes, a multiple of `_STRIDE`
_KEY_START = 64  # bytes of a key that are looked up
_INDEX_COST = 200  # to index a byte takes about as long as to scan it this many times
_SHORT_SCAN = 30_000  # bytes that are scanned as quickly as the index is asked
_SHORTEST_RARE = 7  # bytes; a shorter key is in most texts by chance
_RECENT = 64  # texts in which a shorter key is sought
_MOST_HOLDERS = 16  # at each end
_ENDING, _LONG_ENDING = 24, 256  # bytes of a key that are sought among very many keys
_CHUNK = 1 << 16  # bytes whose matches are held at once

# To find passages, the texts are cut into blocks, a batch at a time. A second table gives, for
# each block, where the first batch with that block starts.
_BLOCK = 16  # bytes
SHORTEST_PASSAGE = 2 * _BLOCK - 1  # the shortest length that always covers a whole block
_BATCH = 256  # blocks that are unpacked in one call
_Batch = tuple[bytes, ...]


class Quoted(NamedTuple):
    """`query[start:end]` also occurs in the text with this number."""

    number: int
    start: int
    end: int


class SubstringIndex:
    """Texts are scanned until that has cost as much as an index would, and are indexed from then.

    Both ways give the same answers.
    """

    def __init__(self, texts: Iterable[bytes] = ()) -> None:
        self._joined = bytearray()
        self._starts = [0]  # of each text, and of the next
        self._scanned = 0  # bytes
        self._indexed = 0  # pieces
        self._pieces: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))  # by gram
        self._answers: dict[bytes, tuple[int, list[int]]] = {}  # with the number of texts then
        self._blocks: dict[int, int] = {}  # by hash, which takes half the memory of a block
        self._with_blocks = 0  # texts
        for text in texts:
            self.add(text)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def add(self, text: bytes) -> None:
        self._joined += text + _GAP
        self._starts.append(len(self._joined))

    def holders(self, key: bytes) -> list[int]:
        """The numbers of the texts that hold `key`. Of very many, the first and the last.

        A key of a few bytes is in most texts by chance, so only the latest are searched for it.
        """
        searched, found = self._answers.get(key, (0, []))
        if searched < (end := len(self)):
            first = end - _RECENT if len(key) < _SHORTEST_RARE else 0
            found = [*found[bisect_left(found, first) :], *self.all(key, max(searched, first))]
            if len(key) >= _SHORTEST_RARE:
                del found[_MOST_HOLDERS:-_MOST_HOLDERS]
            self._answers[key] = end, found
        return found[:_MOST_HOLDERS] + found[_MOST_HOLDERS:][-_MOST_HOLDERS:]

    def all(self, key: bytes, first: int = 0) -> Iterator[int]:
        """The number of each text that holds `key`, from the text `first` on."""
        starts = self._starts
        while first < len(starts) - 1 and (at := self.find(key, starts[first])) >= 0:
            first = bisect_right(starts, at)
            yield first - 1

    def all_of(self, keys: Collection[bytes]) -> dict[bytes, list[int]]:
        """As `all` for each of very many keys, none of them empty, in one pass over the texts."""
        from ahocorasick_rs import BytesAhoCorasick

        # Only each key's end is sought, which limits overlapping matches. Where many keys end alike
        # it is a longer one, or each match would have to try them all.
        endings, by_ending = Counter(key[-_ENDING:] for key in keys), defaultdict(list)
        for key in keys:
            by_ending[key[-_ENDING if endings[key[-_ENDING:]] < 8 else -_LONG_ENDING :]].append(key)
        scan = partial(BytesAhoCorasick(list(by_ending)).find_matches_as_indexes, overlapping=True)
        groups = list(by_ending.values())
        found: dict[bytes, list[int]] = {key: [] for key in keys}
        for number, (start, end) in enumerate(pairwise(self._starts)):
            text = bytes(self._joined[start:end])
            chunks = (text[at : at + _CHUNK + _LONG_ENDING] for at in range(0, len(text), _CHUNK))
            for group in {match[0] for chunk in chunks for match in scan(chunk)}:
                for key in groups[group]:
                    if len(key) <= _ENDING or key in text:
                        found[key].append(number)
        return found

    def find(self, key: bytes, start: int = 0) -> int:
        """As `bytes.find`, in all the texts with one byte after each."""
        joined = self._joined
        if len(key) < _SHORTEST_INDEXED or len(joined) - start < _SHORT_SCAN:
            return joined.find(key, start)
        if self._indexed or self._scanned > _INDEX_COST * len(joined):
            return self._look_up(key, start)
        at = joined.find(key, start)
        self._scanned += (len(joined) if at < 0 else at) - start
        return at

    def shared(self, query: bytes) -> Iterator[Quoted]:
        """The passages of `query` that a text has too, in order, each with the first such text.

        Any quote of `SHORTEST_PASSAGE` bytes covers a whole block of its text. So the bytes at each
        offset of `query` are looked up among the blocks, and a hit is extended in both directions.
        """
        if len(query) < SHORTEST_PASSAGE:
            return
        joined, done = self._joined, 0
        for at in self._offsets_of_blocks(query):
            if at >= done:
                place = self._place(query[at : at + _BLOCK])
                reach = min(at - done, place, 4 * _BLOCK)
                in_query, in_text = query[at - reach : at], joined[place - reach : place]
                back = _common_prefix(in_query[::-1], 0, in_text[::-1], 0)
                ahead = _common_prefix(query, at, joined, place)
                if back + ahead >= SHORTEST_PASSAGE:
                    done = at + ahead
                    yield Quoted(bisect_right(self._starts, place) - 1, at - back, done)

    def _look_up(self, key: bytes, start: int) -> int:
        joined, lists = self._joined, self._updated_pieces()
        # A match starts at one of four offsets within a stride. Take each one's rarest gram.
        rarest = [
            min(map(lists.get, _grams(key[shift:_KEY_START]), repeat(())), key=len)
            for shift in range(_STRIDE)
        ]
        if sum(map(len, rarest)) > self._indexed:
            return joined.find(key, start)
        first = start // _PIECE
        for piece in sorted({n for pieces in rarest for n in pieces[bisect_left(pieces, first) :]}):
            at = joined.find(key, max(start, piece * _PIECE), (piece + 1) * _PIECE + len(key) - 1)
            if at >= 0:
                return at
        return joined.find(key, max(start, self._indexed * _PIECE))

    def _updated_pieces(self) -> Mapping[int, Sequence[int]]:
        """Each piece is listed with the start of the next, for a key that runs over its end."""
        pieces, size = self._pieces, _PIECE + _KEY_START
        while (start := (number := self._indexed) * _PIECE) + size <= len(self._joined):
            for gram in _grams(self._joined[start : start + size]):
                pieces[gram].append(number)
            self._indexed += 1
        return pieces

    def _offsets_of_blocks(self, query: bytes) -> list[int]:
        """Where `query` has a block of some text."""
        blocks, starts = self._blocks, self._starts
        for number in range(self._with_blocks, len(self)):
            for start, batch in _batches(self._joined, starts[number], starts[number + 1] - 1):
                list(map(blocks.setdefault, map(hash, batch), repeat(start)))
        self._with_blocks = len(self)
        found: list[int] = []
        for shift in range(_BLOCK):
            for start, batch in _batches(query, shift, len(query)):
                is_known = map(blocks.__contains__, map(hash, batch))
                found += compress(count(start, _BLOCK), is_known)
        return sorted(found)

    def _place(self, block: bytes) -> int:
        """Where the first text that was cut into `block` has it."""
        start = self._blocks[hash(block)]
        at = self._joined.find(block, start)
        while (at - start) % _BLOCK and at >= 0:
            at = self._joined.find(block, at + 1)
        return at


def _grams(text: bytes | bytearray) -> set[int]:
    """A small number for each whole gram, so that the table has a bounded size."""
    parts = (memoryview(text)[shift:] for shift in range(0, _GRAM, _STRIDE))
    grams = (part[: len(part) - len(part) % _GRAM].cast("Q") for part in parts)
    return {gram % 131_071 for each in grams for gram in each}


def _batches(text: bytes | bytearray, start: int, end: int) -> Iterator[tuple[int, _Batch]]:
    """The whole blocks of `text[start:end]`. `struct` cuts them much faster than slicing does."""
    for at in range(start, end - _BLOCK + 1, _BATCH * _BLOCK):
        yield at, _unpacker(min(_BATCH, (end - at) // _BLOCK))(text, at)


@lru_cache(maxsize=_BATCH)
def _unpacker(blocks: int) -> Callable[[bytes | bytearray, int], _Batch]:
    return Packing(f"{_BLOCK}s" * blocks).unpack_from


def _common_prefix(query: bytes, at: int, text: bytearray, text_at: int) -> int:
    """The length of the common prefix of `query[at:]` and `text[text_at:]`."""
    limit = min(len(query) - at, len(text) - text_at)
    done = 0
    while done < limit:
        size = min(256, limit - done)
        differing = int.from_bytes(query[at + done : at + done + size]) ^ int.from_bytes(
            text[text_at + done : text_at + done + size]
        )
        if differing:
            return done + size - (differing.bit_length() + 7) // 8
        done += size
    return limit
