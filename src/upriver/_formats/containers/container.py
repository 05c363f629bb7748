"""What a container module declares: its name, how to recognise a record, and how to read it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span
from upriver._model import Run
from upriver._text.json_values import Json, as_dict

# Keys under which an export or an API's response keeps its records.
ENVELOPES = ("data", "spans", "traces", "trace", "runs", "result", "results", "records", "items")


class RecordContainer(NamedTuple):
    """A format whose records can each be read alone: a span, a batch of spans, or a whole run."""

    name: str  # shown to the user, as `Run.container`
    matches: Callable[[Json], bool]
    read: Callable[[JsonDocument], Iterable[Span | Run]]


class FileContainer(NamedTuple):
    """A format that spreads a run over many records, such as a session log with a message a line.

    `read` is called once, at the end of the file, with all the records that matched.
    """

    name: str
    matches: Callable[[Json], bool]
    read: Callable[[list[JsonDocument]], Iterable[Run]]


Container = RecordContainer | FileContainer


def has_any(record: Json, *keys: str) -> bool:
    return not record.keys().isdisjoint(keys)


def has_all(record: Json, *keys: str) -> bool:
    return all(key in record for key in keys)


def has_span_id(record: Json) -> bool:
    keys = ("span_id", "spanId", "context.span_id", "SpanId")
    context = as_dict(record.get("context") or record.get("_spanContext"))
    return any(key in record or key in context for key in keys)
