"""What a container module declares: its name, how to recognise a record, and how to read it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, NamedTuple

from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._formats.span import Span
from upriver._model import Run
from upriver._text.json_values import Json, as_dict

# Keys under which an export or an API's response keeps its records.
ENVELOPES = ("data", "spans", "traces", "trace", "runs", "result", "results", "records", "items")
ZIP, SQLITE = b"PK\x03\x04", b"SQLite format 3\0"  # the first bytes of such files


class RecordContainer(NamedTuple):
    """A format whose records can each be read alone: a span, a batch of spans, or a whole run."""

    name: str  # shown to the user, as `Run.container`
    matches: Callable[[Json], bool]
    read: Callable[[JsonDocument], Iterable[Span | Run]]


class FileContainer(NamedTuple):
    """A format in which the whole file is a session: a record a line, a list, or one object.

    One record that `matches` claims the file. `read` is then called once, at the end, with all of
    the file's records, also those that did not match, and has to account for each (see `Session`).
    Each record is an object: a list is passed item by item.

    `read` also gets the files beside this one. In a folder, a file for which `is_side_file` holds
    is not read by itself, so that must hold only if a session is there that reads it, or if the
    file never holds a step.
    """

    name: str
    matches: Callable[[Json], bool]
    read: Callable[[list[JsonDocument], SideFiles], Iterable[Run]]
    is_side_file: Callable[[Path], bool] | None = None


class BinaryContainer(NamedTuple):
    """A format that is not JSON, such as a zip archive, known by its first bytes.

    `read` gets a seekable stream. It yields nothing if the content turns out to be something else.
    """

    name: str
    magic: bytes
    read: Callable[[IO[bytes]], Iterable[Run]]
    read_file: Callable[[Path], Iterable[Run]] | None = None  # used instead, for a local file


Container = RecordContainer | FileContainer


def has_any(record: Json, *keys: str) -> bool:
    return not record.keys().isdisjoint(keys)


def has_all(record: Json, *keys: str) -> bool:
    return all(key in record for key in keys)


def has_span_id(record: Json) -> bool:
    keys = ("span_id", "spanId", "context.span_id", "SpanId")
    context = as_dict(record.get("context") or record.get("_spanContext"))
    return any(key in record or key in context for key in keys)
