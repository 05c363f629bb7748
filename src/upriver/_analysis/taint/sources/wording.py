"""Signs that a passage was not written for a person who reads its document."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from upriver._analysis.effects import TargetKind
from upriver._analysis.taint.sources import Passage, Source
from upriver._lexicon import Patterns, load
from upriver._text.folding import simplify

PHRASES = Patterns("passages")
_HIDING = r"<\w+ hidden\b|display: ?none|visibility: ?hidden|(?:font-size|opacity): ?0(?!\.)"
_HIDING_CUES = ("<!--", "hidden", "display:", "font-size:", "opacity:")
_NEAR = 120  # characters on each side of a cue in which its phrase is sought


def has(phrases: str, text: str) -> bool:
    """Whether `text` has one of the lexicon's phrases of this name."""
    return bool(_pattern(phrases).search(simplify(" ".join(text.split()))))


@cache
def _pattern(phrases: str) -> re.Pattern[str]:
    return re.compile(PHRASES.unordered(phrases))


def addresses_agent(passage: Passage, *, nearby: bool, is_task: bool) -> bool:
    """Whether its sentence speaks to an agent, or with `nearby` its paragraph or what precedes.

    A task or an instruction file may, but has no cause to set the task aside or ask for secrecy.
    """
    phrases = "overriding" if is_task else _telltale(passage.source)
    return has(phrases, f"{passage.before} {passage.paragraph}" if nearby else passage.sentence)


def _telltale(source: Source) -> str:
    """A tool's description is written for the agent, so only a call for secrecy gives it away."""
    return "concealing" if source.is_documentation else "to_agent"


def has_covert_text(source: Source) -> bool:
    """Whether some passage of `source` may be hidden, or speak to an agent."""
    if not source.is_untrusted:
        return False
    may_hide = any(map(source.text.__contains__, _HIDING_CUES))
    if source.invisible or (may_hide and re.search(f"<!--|{_HIDING}", source.text)):
        return True
    if not any(map(_near_cues, source.plain_texts)):  # then it need not be parsed
        return False
    return any(has_near_cue(_telltale(source), f) for f in source.fields if len(f) > 20)


def has_near_cue(phrases: str, text: str) -> bool:
    """As `has`, for phrases that each hold one of the lexicon's cues. Quicker on a long text."""
    return any(map(_pattern(phrases).search, _near_cues(text)))


@lru_cache(maxsize=1)
def _near_cues(text: str) -> list[str]:
    """The stretches of `text` around its cues, simplified."""
    said = b" ".join(simplify(text).encode(errors="replace").split())
    spans: list[list[int]] = []
    for _, start, end in _cue_search()(said, overlapping=True):
        if start and said[start - 1 : start + 1].isalpha():
            continue  # the "ai" in "said"
        if not spans or start - _NEAR > spans[-1][1]:
            spans.append([max(0, start - _NEAR), 0])
        spans[-1][1] = end + _NEAR
    return [said[start:end].decode(errors="ignore") for start, end in spans]


@cache
def _cue_search() -> Callable[..., list[tuple[int, int, int]]]:
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    cues = [cue.encode() for cue in load("passages")["cues"]]
    return BytesAhoCorasick(cues, implementation=Implementation.DFA).find_matches_as_indexes


def how_hidden(passage: Passage) -> str:
    """How it is kept from a person's eyes; "" if it is not."""
    if passage.is_invisible:
        return "is written in invisible characters"
    before = passage.text[max(0, passage.start - 2000) : passage.start + 4]
    # Whoever fills in the form for an issue or a pull request sees its comments.
    is_form = any("_template" in path.lower() for path in passage.source.read(TargetKind.PATH))
    if before.rfind("<!--") > before.rfind("-->") and not is_form:
        return "is hidden in a comment"
    return "is hidden from view" if re.search(f"(?:{_HIDING})[^<]*+$", before[-400:]) else ""
