"""Finds the length at which a tracer cut its attributes. It leaves no mark when it does."""

from collections.abc import Iterator
from itertools import chain

from upriver._formats.dialects.draft import Draft
from upriver._formats.span import decoded
from upriver._messages.requests import looks_like_json
from upriver._model import Capture, Content
from upriver._text.json_values import structured

_SMALLEST = 32


def length_cap(drafts: list[Draft]) -> int | None:
    """The greatest length in the trace, if JSON breaks off at it or different texts end at it."""
    longest, broken, cut = 0, False, Capture.CUT
    for draft in drafts:
        for value in (draft.given, draft.returned):
            if type(value) is str and len(value) > longest:
                longest = len(value)
        for said in draft.prompt[-1:] + draft.reply:
            if len(said.content.text) > longest:
                longest = len(said.content.text)
            broken = broken or said.content.capture is cut
    if not broken and (longest < _SMALLEST or (longest % 50 and longest % 32)):
        return None  # limits are round numbers
    at_longest: set[str] = set()
    for text in _texts(drafts):
        if len(text) > longest:
            if not broken:
                return None
            longest, at_longest = len(text), set()
        if len(text) == longest:
            at_longest.add(text)
    is_cap = len(at_longest) > 1 or any(looks_like_json(structured(text)) for text in at_longest)
    return longest if is_cap else None


def mark_messages(drafts: list[Draft], cap: int) -> None:
    for draft in drafts:
        for said in chain(draft.prompt, draft.reply):
            if len(said.content.text) == cap:
                said.content = Content(said.content.text, Capture.CUT)


def _texts(drafts: list[Draft]) -> Iterator[str]:
    for draft in drafts:
        for fields in (draft.span.attributes, *(event.attributes for event in draft.span.events)):
            for value in map(decoded, fields.values()):
                if type(value) is str:
                    yield value
