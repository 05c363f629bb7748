"""Infers the length limit at which a tracer cut its attributes. Tracers do not mark such cuts."""

from collections.abc import Iterator
from itertools import chain

from upriver._formats.dialects.parsed_span import ParsedSpan
from upriver._formats.span import decoded
from upriver._messages.requests import looks_like_json
from upriver._model import Capture, Content
from upriver._text.lenient_json import structured

_SMALLEST = 32


def length_limit(spans: list[ParsedSpan]) -> int | None:
    """The limit, or None if nothing seems to be cut.

    The longest attribute's length is the limit if JSON breaks off at that length, or if different
    texts have exactly that length.
    """
    longest, broken, cut = 0, False, Capture.CUT
    for parsed in spans:
        for value in (parsed.input, parsed.output):
            if type(value) is str and len(value) > longest:
                longest = len(value)
        for message in parsed.prompt[-1:] + parsed.reply:
            if len(message.content.text) > longest:
                longest = len(message.content.text)
            broken = broken or message.content.capture is cut
    if not broken and (longest < _SMALLEST or (longest % 50 and longest % 32)):
        return None  # limits are round numbers
    at_longest: set[str] = set()
    for text in _texts(spans):
        if len(text) > longest:
            if not broken:
                return None
            longest, at_longest = len(text), set()
        if len(text) == longest:
            at_longest.add(text)
    is_limit = len(at_longest) > 1 or any(looks_like_json(structured(text)) for text in at_longest)
    return longest if is_limit else None


def mark_messages(spans: list[ParsedSpan], limit: int) -> None:
    """Marks each message of exactly `limit` characters as cut."""
    for parsed in spans:
        for message in chain(parsed.prompt, parsed.reply):
            if len(message.content.text) == limit:
                message.content = Content(message.content.text, Capture.CUT)


def _texts(spans: list[ParsedSpan]) -> Iterator[str]:
    for parsed in spans:
        for fields in (parsed.span.attributes, *(event.attributes for event in parsed.span.events)):
            for value in map(decoded, fields.values()):
                if type(value) is str:
                    yield value
