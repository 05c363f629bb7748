"""Signs that a passage was not written for a person who reads its document."""

import re
from functools import cache

from upriver._analysis.effects import TargetKind
from upriver._analysis.taint.sources import Passage, Source
from upriver._lexicon import Patterns, load
from upriver._text.folding import simplify
from upriver._text.search.cues import CueSearch, cue_search, near_cues

PHRASES = Patterns("passages")
_HIDING = r"<\w+ hidden\b|display: ?none|visibility: ?hidden|(?:font-size|opacity): ?0(?!\.)"
_RARE_ESCAPE = r"\\[xfv_NLP]"  # of Python or YAML, which only their parsers undo
_HIDING_CUES = ("<!--", "hidden", "display:", "font-size:", "opacity:")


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
    has_cue = any(near_cues(_cues(), text) for text in source.plain_texts)
    if not (has_cue or re.search(_RARE_ESCAPE, source.text)):
        return False  # and it need not be parsed
    near = (each for f in source.fields if len(f) > 20 for each in near_cues(_cues(), f))
    return any(map(_pattern(_telltale(source)).search, near))


@cache
def _cues() -> CueSearch:
    return cue_search(map(str.encode, load("passages")["cues"]))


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
