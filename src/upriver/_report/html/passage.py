"""Lays a step's content out for reading, with the segments that flowed marked in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from msgspec import Struct

from upriver._report.html.places import Places
from upriver._text.lenient_json import dump, parse
from upriver._text.search.offsets import Span

Segments = Mapping[str, Sequence[str]]
"""Maps each text to highlight to its tags, which say what it is evidence for."""

_KEY = "key"
_DEEPEST = 6
_MARGIN = 200  # characters that are kept on each side of a mark in a text that is cut
_LONGEST_OUTLINED = 1_000_000


class Piece(Struct, frozen=True, array_like=True):
    """A stretch of text; or, if `skipped` is set, a gap of that many characters.

    A gap that has its `text` is folded, and opens in place. One that has none is left out.
    """

    text: str
    tags: str = ""  # of the marks that cover it, with spaces between
    key: bool = False  # it names a field
    skipped: int = 0
    decoded: str = ""  # what the marked base64 or hex that ends here stands for


def passage(text: str, segments: Segments, limit: int, *, keep: bool = True) -> list[Piece]:
    """`text` cut into pieces, with `segments` tagged.

    Of a text longer than `limit`, only the start and the surroundings of the segments are shown.
    The rest is folded, or without `keep` left out.
    """
    shown, keys = _outline(text)
    if not (segments or keys) and len(shown) <= limit:
        return [Piece(shown)] if shown else []
    search, raw = Places(shown), Places(text)
    places = {segment: search.of(segment) for segment in segments}
    if shown is not text and any(not places[each] and raw.of(each) for each in places):
        # The outline lost a segment, as it does under a repeated key, so show the raw text.
        shown, keys, search = text, [], raw
        places = {segment: raw.of(segment) for segment in segments}
    marks = [(span, tag) for each in places for span in places[each] for tag in segments[each]]
    starts = {start for (start, _), _ in marks}
    encoded = [each for each in search.encoded if each[0][0] in starts] if marks else []
    tags = dict(reversed([(start, tag) for (start, _), tag in marks]))
    marks += [(span, tags[span[0]]) for span, _ in encoded]  # with its padding
    near = ((start - _MARGIN, min(end, start + limit) + _MARGIN) for (start, end), _ in marks)
    windows = _merged([(0, limit), *near], len(shown))
    decoded = {end: plain for (_, end), plain in encoded}
    return list(_pieces(shown, [*marks, *((span, _KEY) for span in keys)], windows, decoded, keep))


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


def _pieces(
    text: str,
    tagged: list[tuple[Span, str]],
    windows: list[Span],
    decoded: Mapping[int, str],
    keep: bool,
) -> Iterator[Piece]:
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
            yield Piece(text[start - skipped : start] if keep else "", skipped=skipped)
            skipped = 0
        tags = " ".join(sorted(depth.keys() - {"", _KEY}))
        yield Piece(text[start:end], tags, _KEY in depth, decoded=decoded.get(end, ""))
    if skipped:
        yield Piece(text[-skipped:] if keep else "", skipped=skipped)
