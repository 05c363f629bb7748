"""Removes a document, or some of its sentences, from what an agent reads."""

import json
from collections.abc import Iterable, Iterator, Mapping

from upriver._secrets.find import find_secrets
from upriver._text.lenient_json import parse
from upriver._text.search.offsets import Span
from upriver._text.sentences import removable_sentences

Edits = Mapping[str, str | None]
"""Maps a step id to the text that replaces the step's output. None means `FILLER`."""

FILLER = "(No further details.)"


def sentences(text: str) -> list[Span]:
    """The sentences of `text` that a replay can remove."""
    # Half of a secret would not be masked when its sentence is shown, so none is split.
    return removable_sentences(text, keep_whole=find_secrets(text))


def cut(text: str, spans: Iterable[Span]) -> str:
    """`text` without the given spans."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces.append(text[done:start])
        done = end
    return "".join([*pieces, text[done:]])


def remove_document(text: str, document: str) -> str:
    """`text` without `document`: a whole copy becomes filler, or else its sentences are cut."""
    if document in text:
        return text.replace(document, FILLER)
    for start, end in sentences(document):
        sentence = document[start:end]
        if " " in sentence:  # a single word or number may be in the text by coincidence
            for spelling in _escaped_forms(sentence):
                text = text.replace(spelling, "")
    return text


def _escaped_forms(sentence: str) -> Iterator[str]:
    """`sentence` as it is, with JSON's escapes added, and with them undone."""
    yield sentence
    yield json.dumps(sentence)[1:-1]
    if "\\" in sentence and isinstance(plain := parse(f'"{sentence}"'), str):
        yield plain
