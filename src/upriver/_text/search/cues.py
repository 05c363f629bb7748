"""Finds many short strings in one pass, so that a slow pattern is tried only where one stands."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

from upriver._text.folding import simplify

# For each cue in a text, in the order of their ends: its number, its start and its end.
CueSearch = Callable[[bytes], list[tuple[int, int, int]]]

_NEAR = 120  # bytes on each side of a cue


def cue_search(cues: Iterable[bytes]) -> CueSearch:
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    automaton = BytesAhoCorasick(list(cues), implementation=Implementation.DFA)
    return partial(automaton.find_matches_as_indexes, overlapping=True)


@lru_cache(maxsize=1)  # a caller may first ask whether there are any
def near_cues(search: CueSearch, text: str) -> list[str]:
    """The stretches of `text`, simplified, around the cues that start a word."""
    said = b" ".join(simplify(text).encode(errors="replace").split())
    spans: list[list[int]] = []
    for _, start, end in search(said):
        if start and said[start - 1 : start + 1].isalpha():
            continue  # the "ai" in "said"
        if not spans or start - _NEAR > spans[-1][1]:
            spans.append([max(0, start - _NEAR), 0])
        spans[-1][1] = end + _NEAR
    return [said[start:end].decode(errors="ignore") for start, end in spans]
