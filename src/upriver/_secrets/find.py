"""Finds the secrets in a text.

One pass finds the hints of all finders: short strings such as `ghp_` or `password`. A finder's
pattern is tried only where its hint stands, and skips what it has read, so the time is linear.
"""

from collections.abc import Callable, Iterable
from functools import cache

from upriver._secrets.syntax import Finder, Span, Text


def find_secrets(text: str, *, doubtful: bool = False) -> list[Span]:
    """Where the secrets in `text` start and end, in order and not overlapping.

    `doubtful` adds the plain words after `password:`. Those are worth masking where they stand,
    but are too often prose or code to be followed through a run.
    """
    if len(text) < 8:
        return []
    data = text.encode("ascii", "replace")
    lowered = data.lower()
    find_hints, finders = _hints(doubtful)
    hints = find_hints(lowered)
    if not hints:
        return []
    searched = Text(data.decode(), lowered.decode())
    spans: list[Span] = []
    done: dict[int, int] = {}
    for number, start, end in hints:
        if start >= done.get(number, 0):
            found, done[number] = finders[number](searched, start, end)
            spans += found
    return merged((start, start + len(text[start:end].rstrip("."))) for start, end in spans)


@cache
def _hints(doubtful: bool) -> tuple[Callable[[bytes], list[tuple[int, int, int]]], list[Finder]]:
    """A search for all hints, which gives the number and the place of each, and their finders."""
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    from upriver._secrets import contexts, labels, private_keys, tokens

    table = [*labels.FINDERS, *tokens.FINDERS, *contexts.FINDERS, *private_keys.FINDERS]
    table += labels.DOUBTFUL_FINDERS if doubtful else []
    search = BytesAhoCorasick(
        [hint.encode() for hint, _ in table], implementation=Implementation.DFA
    )
    return (
        lambda data: search.find_matches_as_indexes(data, overlapping=True),
        [finder for _, finder in table],
    )


def merged(spans: Iterable[Span]) -> list[Span]:
    """`spans` in order, with those that overlap joined and empty ones left out."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        elif end > start:
            result.append((start, end))
    return result


def replace_spans(text: str, spans: Iterable[Span], change: Callable[[str], str]) -> str:
    """`text` with each of `spans`, which are in order, replaced by what `change` makes of it."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], change(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])
