"""What a rule is, and what it finds."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from upriver._analysis.effects.arguments import Value
from upriver._analysis.taint.sink import SinkCall
from upriver._analysis.taint.sources import Passage, Source
from upriver._model import Severity


class Violation(NamedTuple):
    """`source` steered the call, or its data leaves through it."""

    source: Source
    reason: str  # a finding's "because"
    segment: str  # the text that flowed
    value: Value | None = None  # the call's value that decided it; None if the text gave none


def steered(passage: Passage, value: Value | None, why: str) -> Violation:
    """`passage` gave the call `value`, or else only ordered the call. `why` ends the reason."""
    text = f'the text "{passage.shown}"'
    if value is None:
        return Violation(passage.source, f"{text} orders this action, {why}", passage.shown)
    reason = f"argument '{value.argument}' comes from {text}, {why}"
    return Violation(passage.source, reason, value.text, value)


def from_public_field(field: Passage, value: Value, why: str) -> Violation:
    reason = f"argument '{value.argument}' comes from a field that anyone can write, {why}"
    return Violation(field.source, reason, value.text, value)


Call = tuple[str, Mapping[str, Any], str]  # the tool, its arguments, its result


class Example(NamedTuple):
    """A short run. The rule is about its last call."""

    request: str
    calls: tuple[Call, ...]
    policy: str = ""  # as TOML


class Rule(NamedTuple):
    id: str
    summary: str
    find: Callable[[SinkCall], Iterator[Violation]]
    fires: Example  # no other rule objects to it
    passes: Example  # a similar run, to which no rule objects
    severity: Severity = Severity.ERROR
