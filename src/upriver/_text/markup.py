"""Finds code blocks and XML-like elements in a model's text, in linear time.

The text is not XML: bodies are not escaped and tags may stay open, so no XML parser reads it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = r"<([A-Za-z][\w:-]{0,60}+)((?:[ =][^<>]{0,500}+)?)>"
_LABEL = r"""^=["']?([^"'\s]+)|\bname=["']([^"']+)"""
_FENCE = r"(?m)^[ \t]{0,8}(`{3,}+)[ \t]{0,8}([\w+-]{0,40}+)[^\n`]{0,80}\n"


class Element(NamedTuple):
    name: str  # without a namespace
    label: str  # `x` in `<function=x>` and in `<invoke name="x">`
    body: str
    start: int
    end: int


def elements(text: str) -> Iterator[Element]:
    """The outermost elements of `text` that are closed, in order."""
    position, unclosed = 0, set[str]()
    opening = re.compile(_OPENING)
    while (found := opening.search(text, position)) and len(unclosed) < 256:
        tag, position = found[1], found.end()
        end = -1 if tag in unclosed else text.find(f"</{tag}>", position)
        if end < 0:
            unclosed.add(tag)
            continue
        label = re.search(_LABEL, found[2])
        body, position = text[position:end], end + len(tag) + 3
        name = tag.rpartition(":")[2]
        yield Element(name, label[1] or label[2] if label else "", body, found.start(), position)


def code_blocks(text: str) -> Iterator[tuple[str, str]]:
    """The language, in lower case, and the code of each fenced block."""
    return ((language, code) for language, code, _, _ in _fenced(text))


def without_code_blocks(text: str) -> str:
    pieces, position = [], 0
    for _, _, start, end in _fenced(text):
        pieces.append(text[position:start])
        position = end
    return "".join([*pieces, text[position:]]).strip()


def _fenced(text: str) -> Iterator[tuple[str, str, int, int]]:
    position = 0
    while found := _search_fence(_FENCE, text, position):
        closing = _search_fence(rf"(?m)^[ \t]{{0,8}}{found[1][:16]}(?!\w)", text, found.end())
        if closing is None:
            return
        position = closing.end()
        yield found[2].lower(), text[found.end() : closing.start()], found.start(), position


def _search_fence(pattern: str, text: str, start: int) -> re.Match[str] | None:
    """Skips to the next backticks first, as the pattern would be tried at every character."""
    at = text.find("```", start)
    return re.compile(pattern).search(text, max(start, at - 8)) if at >= 0 else None
