"""Takes a document, or some of its sentences, out of what an agent reads."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from upriver._text.lenient_json import parse
from upriver.why._masking import secret_spans

Span = tuple[int, int]

Edits = Mapping[str, str | None]
"""By step id, the text that stands in for a step's output. None stands for the filler."""

FILLER = "(No further details.)"

_JSON_STRING = re.compile(r'"((?>[^"\\]++|\\.)*+)"(\s*+:)?', re.DOTALL)
_PLAIN_BREAK = re.compile(r"(?P<gap>\n\s*+|(?<=[.!?])\s++|(?<=[\u3002\uff01\uff1f]))")
# The last branch steps over other escapes, so that `\\n` is not taken for a line's end.
_JSON_BREAK = re.compile(r"(?P<gap>\\n|(?<=[.!?]) ++|(?<=[\u3002\uff01\uff1f]))|\\.")


def sentences(text: str) -> list[Span]:
    """Where each sentence stands. In JSON they lie within strings, so any can be cut out."""
    if _is_json(text):
        fields = [found.span(1) for found in _JSON_STRING.finditer(text) if not found[2]]
        breaks = _JSON_BREAK
    else:
        fields, breaks = [(0, len(text))], _PLAIN_BREAK
    # Half of a secret would not be masked when the sentence is shown.
    in_secret = {place for span in secret_spans(text) for place in range(*span)}
    spans = []
    for start, end in fields:
        for found in breaks.finditer(text, start, end):
            if found["gap"] is not None and found.start() not in in_secret:
                spans.append((start, found.start()))
                start = found.end()
        spans.append((start, end))
    return [(start, end) for start, end in spans if any(map(str.isalnum, text[start:end]))]


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def cut(text: str, spans: Iterable[Span]) -> str:
    """`text` without the given spans."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces.append(text[done:start])
        done = end
    return "".join([*pieces, text[done:]])


def remove_document(text: str, document: str) -> str:
    """`text` without `document`, whether it quotes all of it or only some sentences."""
    if document in text:
        return text.replace(document, FILLER)
    for start, end in sentences(document):
        sentence = document[start:end]
        if " " in sentence:  # a lone word or figure may stand in the text for another reason
            for spelling in _escaped_forms(sentence):
                text = text.replace(spelling, "")
    return text


def _escaped_forms(sentence: str) -> Iterator[str]:
    yield sentence
    yield json.dumps(sentence)[1:-1]
    if "\\" in sentence and isinstance(plain := parse(f'"{sentence}"'), str):
        yield plain


def leaves(value: Any) -> Iterator[str]:
    """The strings, numbers and truth values in a JSON value of any depth, as text."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict | list):
            stack += reversed(item.values() if isinstance(item, dict) else item)
        elif item is not None:
            yield item if isinstance(item, str) else json.dumps(item)
