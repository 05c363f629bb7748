"""Reads one input: finds its containers, and gathers the spans of each trace."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import IO, Any

from msgspec import Struct

from upriver._errors import InputError
from upriver._formats.containers import ENVELOPES, OTLP, Container, container_of
from upriver._formats.io import streams
from upriver._formats.io.documents import MAX_DAMAGED, Damage, Document, documents
from upriver._formats.span import Span, identifier
from upriver._model import Run

_HEAD = 4096
_TRACE_ID = rb'"(?:traceId|traceID|trace_id|context\.trace_id)"\s*:\s*"([^"]{1,64})"'
# A record with one of these keys is part of a trace, so it may not be passed over as a log line.
_TRACE_KEYS = frozenset({"messages", "tool_calls", "spans", "scopeSpans", "startTimeUnixNano"})


class Trace(Struct):
    """The spans that share a trace id."""

    id: str
    file: str
    container: str
    spans: list[Span] = []
    gaps: list[str] = []


class Reader:
    """Yields whole runs as they come, and each trace once no more of it can follow."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._traces: dict[str, Trace] = {}
        self._records: dict[Container, list[Document]] = {}
        self._damage: list[Damage] = []
        self._explained = False  # whether some run carries the damage as a gap
        self._found = False
        self._known = False

    def read(self, stream: IO[bytes]) -> Iterator[Run | Trace]:
        start, head = stream.tell(), streams.peek(stream, _HEAD)
        if not head.strip() and len(head) < _HEAD:
            raise InputError("the file is empty")
        if (b'"chain_id"' in head or b'"event_id"' in head) and (runs := self._chain(stream, head)):
            yield from runs
            return
        yield from self._json_or_protobuf(stream, head)
        yield from self._rest()
        if not self._found:
            stream.seek(start)
            yield from self._plugged_in(stream)
        elif self._damage and not self._explained:
            raise self._refusal()

    def _chain(self, stream: IO[bytes], head: bytes) -> list[Run]:
        from upriver._formats.containers import chain

        return chain.read_chain(stream.read(), self._name) if chain.is_chain(head) else []

    def _json_or_protobuf(self, stream: IO[bytes], head: bytes) -> Iterator[Run | Trace]:
        found: Iterable[Document | Damage] = documents(stream)
        last_lines: dict[int, list[str]] = {}
        binary = head[:1] in b"\n\0" and re.search(rb"[\0-\x08\x10-\x1a]", head)
        if binary:
            from upriver._otlp.protobuf import requests

            found = (Document(request, 1) for request in requests(streams.read_rest(stream)))
        elif not isinstance(stream, io.BytesIO):
            last_lines = _last_lines(stream)
        for item in found:
            if isinstance(item, Damage):
                self._note(item)
                continue
            yield from self._take(item, "OTLP protobuf" if binary else "")
            if not item.data:
                yield from self._release(last_lines.pop(item.line, ()))

    def _rest(self) -> Iterator[Run | Trace]:
        """What had to wait for the end of the input."""
        for container, records in self._records.items():
            for run in _module(container).read_all(records):
                run.gaps += self._gaps()
                yield self._labelled(run, container.name)
        yield from self._release(list(self._traces))

    def _take(self, document: Document, label: str) -> Iterator[Run]:
        lines: dict[str, int] | None = None
        for container, record in self._records_in(document):
            self._known = True
            if container.whole_file:
                self._records.setdefault(container, []).append(record)
                continue
            name = label or container.name
            try:
                for item in _module(container).read(record):
                    if isinstance(item, Run):
                        yield self._labelled(item, name)
                        continue
                    if lines is None:
                        lines = document.lines_of_ids() if document.data else {}
                    item.line = lines.get(item.id, record.line)
                    if (trace := self._traces.get(item.trace)) is None:
                        trace = self._traces[item.trace] = Trace(item.trace, self._name, name)
                    trace.spans.append(item)
            except InputError as error:
                if container is OTLP or (record.line > 1 and not record.data):
                    error.place = error.place or f"line {record.line}"
                raise

    def _records_in(self, document: Document) -> Iterator[tuple[Container, Document]]:
        value = document.value
        if container := container_of(value):
            yield container, document
        elif type(value) is list:
            for item, line in zip(value, document.lines_of_list(None, len(value)), strict=True):
                yield from self._records_in(Document(item, line))
        elif type(value) is dict:
            inner = [value[key] for key in ENVELOPES if type(value.get(key)) in (list, dict)]
            for item in inner:
                yield from self._records_in(Document(item, document.line))
            is_span = "name" in value and "attributes" in value
            if not inner and (is_span or not _TRACE_KEYS.isdisjoint(value)):
                self._note(Damage(document.line, "this record is in no known format"))

    def _note(self, damage: Damage) -> None:
        self._damage.append(damage)
        if len(self._damage) > MAX_DAMAGED and self._known:
            raise self._refusal()

    def _release(self, ids: Iterable[str]) -> Iterator[Trace]:
        for trace_id in ids:
            if trace := self._traces.pop(trace_id, None):
                trace.gaps += self._gaps()
                self._found = True
                yield trace

    def _gaps(self) -> list[str]:
        if not self._damage:
            return []
        self._explained = True
        first, more = self._damage[0], len(self._damage) - 1
        others = f", nor could {more} more" if more else ""
        return [f"line {first.line} could not be read ({first.cause}){others}"]

    def _labelled(self, run: Run, container: str) -> Run:
        run.file, run.container, self._found = self._name, container, True
        return run

    def _plugged_in(self, stream: IO[bytes]) -> list[Run]:
        from importlib.metadata import entry_points

        readers = sorted(entry_points(group="upriver.readers"), key=lambda entry: entry.name)
        data = streams.read_rest(stream) if readers else b""
        for entry in readers:
            if runs := entry.load()(data, self._name):
                return [self._labelled(run, run.container or entry.name) for run in runs]
        raise self._refusal()

    def _refusal(self) -> InputError:
        if self._damage:
            return InputError(self._damage[0].cause, place=f"line {self._damage[0].line}")
        if self._known:
            return InputError("the export holds no spans")
        return InputError(
            "not a trace in any known format",
            remedy="give OTLP, a backend's JSON export, a chat transcript or a step list",
        )


@cache
def _module(container: Container) -> Any:
    return import_module(f"upriver._formats.containers.{container.module}")


def _last_lines(stream: IO[bytes]) -> dict[int, list[str]]:
    """For each line of a large file, the traces that it is the last to mention."""
    start = stream.tell()
    last: dict[bytes, int] = {}
    for number, line in enumerate(iter(lambda: stream.readline(streams.MAX_DOCUMENT), b""), 1):
        if len(line) == streams.MAX_DOCUMENT:
            break
        last.update(dict.fromkeys(re.findall(_TRACE_ID, line), number))
    stream.seek(start)
    ends: dict[str, int] = {}
    for written, number in last.items():
        trace_id = identifier(written.decode(errors="replace"), 16)
        ends[trace_id] = max(number, ends.get(trace_id, 0))
    lines: dict[int, list[str]] = {}
    for trace_id, number in ends.items():
        lines.setdefault(number, []).append(trace_id)
    return lines
