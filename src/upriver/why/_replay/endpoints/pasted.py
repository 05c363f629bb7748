"""Finds a retrieved document or a memory inside a message, and cuts it out."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from upriver._model import Content, Step
from upriver._text.folding import fold
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver._text.search.offsets import OffsetMap, Span
from upriver._text.words import words
from upriver.why._replay.edits import FILLER, Edits, sentences

_FEWEST_WORDS = 3  # a shorter sentence may be in a message by coincidence
_ESCAPES = r"\\[nrt]|&#?\w{2,6};"


class Pasted(NamedTuple):
    """Where a step's text stands in a message. The step's output is that text, a span a line."""

    step: Step
    spans: tuple[Span, ...]


def find_pasted(text: str, steps: Iterable[Step], question: str) -> Iterator[Pasted]:
    """The steps whose sentences are in `text`, however they were escaped or wrapped.

    A sentence that the user typed, or that the step's own query held, does not count.
    """
    # Escapes become as many spaces, so that the offsets stay the same.
    offsets = OffsetMap(re.sub(_ESCAPES, lambda found: " " * len(found[0]), text))
    typed = fold(question)
    for step in steps:
        asked = fold(step.arguments.text)
        spans = {
            _with_punctuation(text, span)
            for sentence in _sentences(step.output.text, text)
            if (key := fold(re.sub(_ESCAPES, " ", sentence))) not in typed and key not in asked
            for span in offsets.find(key)
        }
        if ordered := tuple(sorted(spans)):
            read = "\n".join(dict.fromkeys(text[slice(*span)] for span in ordered))
            yield Pasted(structs.replace(step, output=Content(read)), ordered)


def _sentences(output: str, message: str) -> Iterator[str]:
    """The sentences of a result. The short ones count only if their whole text is in `message`."""
    for leaf in leaf_texts(parse(output)):
        if len(words(leaf)) >= _FEWEST_WORDS or leaf.strip() == message.strip():
            is_whole = leaf.strip() in html.unescape(message)
            found = (leaf[slice(*span)] for span in sentences(leaf))
            yield from (each for each in found if is_whole or len(words(each)) >= _FEWEST_WORDS)


def _with_punctuation(text: str, span: Span) -> Span:
    start, end = span
    return start, end + (text[end : end + 1] in tuple(".!?。！？"))


def without_pasted(text: str, pasted: Sequence[Pasted], edits: Edits) -> str:
    """`text` with the edits of its pasted steps applied. All else in it stays."""
    changes = sorted(change for each in pasted for change in _changes(text, each, edits))
    pieces, done = [], 0
    for (start, end), new in changes:
        pieces += [text[done:start], new]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _changes(text: str, pasted: Pasted, edits: Edits) -> Iterator[tuple[Span, str]]:
    """Each span to replace, with its new text."""
    if pasted.step.id not in edits:
        return
    new = edits[pasted.step.id] or FILLER
    kept = [span for span in pasted.spans if text[slice(*span)] in new]
    if fold(new) == fold(" ".join(dict.fromkeys(text[slice(*span)] for span in kept))):
        # Only sentences were cut, so the others stay where they are.
        yield from ((span, "") for span in set(pasted.spans).difference(kept))
    else:
        yield from ((span, "" if n else new) for n, span in enumerate(pasted.spans))
