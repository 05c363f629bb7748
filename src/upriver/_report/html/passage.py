"""Lays a step's content out for reading, with the segments that flowed marked in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

from msgspec import Struct

from upriver._secrets.masker import STARS
from upriver._text.lenient_json import dump, parse
from upriver._text.offsets import Span, locate

Segments = Mapping[str, Sequence[str]]
"""Maps each text to highlight to its tags, which say what it is evidence for."""

_KEY = "key"
_DEEPEST = 6
_MOST_PLACES = 20  # at which one segment is marked
_MARGIN = 200  # characters that are kept on each side of a mark in a text that is cut
_LONGEST_OUTLINED = 1_000_000


class Piece(Struct, frozen=True, array_like=True):
    """A stretch of text; or, if `skipped` is set, a gap of that many characters."""

    text: str
    tags: str = ""  # of the marks that cover it, with spaces between
    key: bool = False  # it names a field
    skipped: int = 0


def passage(text: str, segments: Segments, limit: int) -> list[Piece]:
    """`text` cut into pieces, with `segments` tagged.

    Of a text longer than `limit`, only the start and the surroundings of the segments are kept.
    """
    shown, keys = _outline(text)
    if not (segments or keys) and len(shown) <= limit:
        return [Piece(shown)] if shown else []
    places = {segment: _places(shown, segment) for segment in segments}
    if shown is not text and any(not places[each] and _places(text, each) for each in places):
        # The outline lost a segment, as it does under a repeated key, so show the raw text.
        shown, keys = text, []
        places = {segment: _places(text, segment) for segment in segments}
    marks = [(span, tag) for each in places for span in places[each] for tag in segments[each]]
    near = ((start - _MARGIN, min(end, start + limit) + _MARGIN) for (start, end), _ in marks)
    windows = _merged([(0, limit), *near], len(shown))
    return list(_pieces(shown, [*marks, *((span, _KEY) for span in keys)], windows))


def _outline(text: str) -> tuple[str, list[Span]]:
    """JSON `text` as indented `key: value` lines, and the spans of the keys. Other text is kept."""
    value = parse(text) if len(text) <= _LONGEST_OUTLINED else text
    if not (value and isinstance(value, dict | list)):
        return text, []
    lines, keys, at = [], [], 0
    try:
        for indent, key, rest in _lines(value, 0):
            keys.append((at + len(indent), at + len(indent) + len(key)))
            lines.append(f"{indent}{key}{rest}")
            at += len(lines[-1]) + 1
    except RecursionError:
        return text, []
    return "\n".join(lines), keys


def _lines(value: dict[str, Any] | list[Any], depth: int) -> Iterator[tuple[str, str, str]]:
    indent = "  " * depth
    is_object = isinstance(value, dict)
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        key = f"{name}:" if is_object else "-"
        if item and isinstance(item, dict | list) and depth < _DEEPEST:
            yield indent, key, ""
            yield from _lines(item, depth + 1)
        else:
            plain = item if item and isinstance(item, str) else dump(item)
            yield indent, key, " " + plain.replace("\n", f"\n{indent}  ")


def _places(text: str, segment: str) -> list[Span]:
    """The spans where `segment` stands in `text` as whole words, or else its best loose match."""
    whole = [
        (start, end)
        for start, end in islice(_occurrences(text, segment), _MOST_PLACES)
        if not _inside_word(text, start) and not _inside_word(text, end)
    ]
    if whole:
        return whole
    # The text and the segment may be masked differently, so try the longest unmasked part too.
    found = locate(text, segment) or locate(text, max(segment.split(STARS), key=len))
    return [found] if found else []


def _occurrences(text: str, segment: str) -> Iterator[Span]:
    end = 0
    while segment and (start := text.find(segment, end)) >= 0:
        end = start + len(segment)
        yield start, end


def _inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isalnum()


def _merged(spans: list[Span], size: int) -> list[Span]:
    """`spans` clipped to `size`, with those that overlap or are close together joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        start, end = max(start, 0), size if end + _MARGIN >= size else end
        if merged and start <= merged[-1][1] + _MARGIN:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _pieces(text: str, tagged: list[tuple[Span, str]], windows: list[Span]) -> Iterator[Piece]:
    """Cuts `text` wherever a tag or a window starts or ends."""
    changes: defaultdict[int, list[tuple[str, int]]] = defaultdict(list)
    for (start, end), tag in (*tagged, *((window, "") for window in windows)):
        changes[start].append((tag, 1))
        changes[end].append((tag, -1))
    depth: dict[str, int] = {}
    skipped = 0
    for start, end in pairwise(sorted({*changes, len(text)})):
        for tag, change in changes[start]:
            depth[tag] = depth.get(tag, 0) + change
        depth = {tag: count for tag, count in depth.items() if count}
        if "" not in depth:
            skipped += end - start
            continue
        if skipped:
            yield Piece("", skipped=skipped)
            skipped = 0
        yield Piece(text[start:end], " ".join(sorted(depth.keys() - {"", _KEY})), _KEY in depth)
    if skipped:
        yield Piece("", skipped=skipped)
