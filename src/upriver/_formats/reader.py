"""Reads one input: passes each JSON document to its container, and groups spans by trace."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import IO

from upriver._errors import InputError
from upriver._formats.containers import (
    GENERAL,
    binary_container_of,
    container_of,
    is_agent_file,
    otlp,
    transcript,
)
from upriver._formats.containers.container import ENVELOPES, Container, FileContainer
from upriver._formats.io import streams
from upriver._formats.io.documents import MAX_UNREADABLE, JsonDocument, Unreadable, documents
from upriver._formats.io.paging import MISSING_PAGE, Paging
from upriver._formats.io.side_files import SideFiles
from upriver._formats.span import Trace
from upriver._messages.unread import is_call_or_result, may_hold_step
from upriver._model import Run
from upriver._otlp import protobuf
from upriver._otlp.ids import identifier
from upriver._text.json_values import Json, as_text, first

_HEAD = 4096
_PAGED = (*ENVELOPES, "content", "events", "observations", "messages", "value", "rows")
_MAX_UNCLAIMED = 1000  # records that are kept in case a later one shows the file to be a session
_CHAIN_FIELDS = b"event_id|chain_id|type|name|input|output|timestamp|parent_event|hash"
_TRACE_ID = rb'"(?:traceId|traceID|trace_id|context\.trace_id)"\s*:\s*"([^"]{1,64})"'
# A record with one of these keys belongs to a trace. If no container takes it, it is unreadable.
_TRACE_KEYS = frozenset({"messages", "tool_calls", "spans", "scopeSpans", "startTimeUnixNano"})


class InputReader:
    """Reads one stream, called `name`. `read_chain` takes over if the stream is a chain."""

    def __init__(
        self,
        name: str,
        read_chain: Callable[[bytes, str], list[Run]],
        files: SideFiles | None = None,
    ) -> None:
        self._name = name
        self._files = files or SideFiles()
        self._session: FileContainer | None = None  # the format that has claimed the file
        self._unclaimed: list[JsonDocument] = []  # the records so far that no container matched
        self._read_chain = read_chain
        self._traces: dict[str, Trace] = {}
        self._records: dict[FileContainer, list[JsonDocument]] = {}
        self._paging = Paging()
        self._held: list[Run] = []  # read while a further page was due, or from a cut document
        self._is_cut_off = False
        self._unreadable: list[Unreadable] = []
        self._gap_reported = False  # whether some run lists the unreadable records as a gap
        self._yielded = False
        self._matched = 0  # records that a container took

    def read(self, stream: IO[bytes]) -> Iterator[Run | Trace]:
        """Yields each run as it is read, and each trace once all of its spans have been read.

        An unreadable record becomes a gap in the runs that it may belong to. If no run can report
        it, or nothing was recognised, this raises InputError.
        """
        start, head = stream.tell(), streams.peek(stream, _HEAD)
        if not head.strip() and len(head) < _HEAD:
            raise InputError("the file is empty")
        if _is_chain(head) and (runs := self._read_chain(stream.read(), self._name)):
            yield from runs
            return
        if binary := binary_container_of(head):
            path = self._files.own_path(binary.magic)
            found = binary.read_file(path) if path and binary.read_file else binary.read(stream)
            yield from (self._labelled(run, binary.name) for run in found)
            if self._yielded:
                return
            stream.seek(start)
        streams.refuse_archive(head)
        yield from self._json_or_protobuf(stream, head)
        yield from self._finish()
        if not self._yielded:
            stream.seek(start)
            yield from self._read_with_plugins(stream)
        elif self._unreadable and not self._gap_reported:
            raise self._error()

    def _json_or_protobuf(self, stream: IO[bytes], head: bytes) -> Iterator[Run | Trace]:
        found: Iterable[JsonDocument | Unreadable] = documents(stream)
        last_lines: dict[int, list[str]] = {}
        binary = head[:1] in b"\n\0" and re.search(rb"[\0-\x08\x10-\x1a]", head)
        if binary:
            found = (
                JsonDocument(request, 1) for request in protobuf.requests(streams.read_rest(stream))
            )
        elif not isinstance(stream, io.BytesIO):
            last_lines = _last_lines(stream)
        for item in found:
            if isinstance(item, Unreadable):
                self._add_unreadable(item)
                if item.whole_part and not self._matched and is_agent_file(item.whole_part):
                    self._is_cut_off = True
                    yield from self._read_document(JsonDocument(item.whole_part, 1), "")
                continue
            yield from self._read_document(item, "OTLP protobuf" if binary else "")
            if not item.data and not self._paging.is_incomplete:
                yield from self._release(last_lines.pop(item.line, ()))

    def _finish(self) -> Iterator[Run | Trace]:
        """Yields the runs of file containers and the remaining traces, at the end of the input."""
        if not self._session:
            for record in self._unclaimed:
                self._account_for(record)
        for run in self._held:
            run.gaps += self._gaps()
            yield run
        for container, records in self._records.items():
            for run in container.read(records, self._files):
                run.gaps += self._gaps()
                self._labelled(run, container.name)
                # Agents leave sessions in which nothing happened. They count as blank traces.
                is_blank = self._session is not None and not (run.steps or run.gaps)
                yield Trace("", self._name, container.name) if is_blank else run
        yield from self._release(list(self._traces))

    def _read_document(self, document: JsonDocument, label: str) -> Iterator[Run]:
        """Yields a document's runs and stores its spans. `label` overrides the container's name."""
        lines: dict[str, int] | None = None
        if type(document.value) is dict and (page := _page(document.value)) is not None:
            self._paging.add(*page)
        for container, record in self._records_in(document):
            self._matched += 1
            if isinstance(container, FileContainer):
                self._keep(container, record)
                continue
            name = label or container.name
            try:
                for item in container.read(record):
                    if isinstance(item, Run):
                        self._labelled(item, name)
                        if self._paging.is_incomplete or self._is_cut_off:
                            self._held.append(item)
                        else:
                            yield item
                        continue
                    if lines is None:
                        lines = document.lines_of_ids() if document.data else {}
                    item.line = lines.get(item.id, record.line)
                    if (trace := self._traces.get(item.trace)) is None:
                        trace = self._traces[item.trace] = Trace(item.trace, self._name, name)
                    trace.spans.append(item)
            except InputError as error:
                if container is otlp.CONTAINER or (record.line > 1 and not record.data):
                    error.place = error.place or f"line {record.line}"
                raise

    def _records_in(self, document: JsonDocument) -> Iterator[tuple[Container, JsonDocument]]:
        """Each record in `document` with its container, looking inside lists and envelopes."""
        value = document.value
        container = container_of(value)
        if self._session and type(value) is dict and (container is None or container in GENERAL):
            yield self._session, document
        elif container:
            yield container, document
        elif type(value) is list:
            for item, line in zip(value, document.lines_of_list(None, len(value)), strict=True):
                yield from self._records_in(JsonDocument(item, line))
        elif type(value) is dict:
            inner = [value[key] for key in ENVELOPES if type(value.get(key)) in (list, dict)]
            matched, unclaimed = self._matched, len(self._unclaimed)
            for item in inner:
                yield from self._records_in(JsonDocument(item, document.line))
            # An event has its type beside its `data`, which is then no list of records.
            if inner and (self._matched > matched or "type" not in value):
                return
            del self._unclaimed[unclaimed:]
            if len(self._unclaimed) < _MAX_UNCLAIMED:
                self._unclaimed.append(document)
            else:
                self._account_for(document)

    def _keep(self, container: FileContainer, record: JsonDocument) -> None:
        """Stores a record. A session's first also claims the file's earlier, unclaimed records."""
        records = self._records.setdefault(container, [])
        if container is not transcript.MESSAGE_LINES:
            if self._session is None:
                earlier = self._unclaimed + self._records.pop(transcript.MESSAGE_LINES, [])
                records += sorted(earlier, key=attrgetter("line"))
            self._session = container
        records.append(record)

    def _account_for(self, record: JsonDocument) -> None:
        """Counts a record that no container took as unreadable, if it belongs to a trace."""
        value = record.value
        is_span = "name" in value and "attributes" in value
        among_messages = transcript.MESSAGE_LINES in self._records and may_hold_step(value)
        if is_span or among_messages or is_call_or_result(value) or _TRACE_KEYS & value.keys():
            kind = as_text(first(value, "type", "kind", "event"))[:60]
            subject = f"this record, of type '{kind}'," if kind else "this record"
            self._add_unreadable(Unreadable(record.line, f"{subject} is in no known format"))

    def _add_unreadable(self, unreadable: Unreadable) -> None:
        self._unreadable.append(unreadable)
        if len(self._unreadable) > MAX_UNREADABLE and self._matched:
            raise self._error()

    def _release(self, ids: Iterable[str]) -> Iterator[Trace]:
        """Yields the traces with these ids, and forgets them."""
        for trace_id in ids:
            if trace := self._traces.pop(trace_id, None):
                trace.gaps += self._gaps()
                trace.on_last_page = self._paging.has_last_page
                self._yielded = True
                yield trace

    def _gaps(self) -> list[str]:
        """The unreadable records so far, and any missing page, as entries for `Run.gaps`."""
        pages = [MISSING_PAGE] if self._paging.is_incomplete else []
        if not self._unreadable:
            return pages
        self._gap_reported = True
        first, more = self._unreadable[0], len(self._unreadable) - 1
        others = f", nor could {more} more" if more else ""
        return [f"line {first.line} could not be read ({first.cause}){others}", *pages]

    def _labelled(self, run: Run, container: str) -> Run:
        run.file, run.container, self._yielded = self._name, container, True
        return run

    def _read_with_plugins(self, stream: IO[bytes]) -> list[Run]:
        """The runs from the first plug-in that knows the format. Raises InputError if none does."""
        from importlib.metadata import entry_points

        readers = sorted(entry_points(group="upriver.readers"), key=lambda entry: entry.name)
        data = streams.read_rest(stream) if readers else b""
        for entry in readers:
            if runs := entry.load()(data, self._name):
                return [self._labelled(run, run.container or entry.name) for run in runs]
        raise self._error()

    def _error(self) -> InputError:
        if self._unreadable:
            return InputError(self._unreadable[0].cause, place=f"line {self._unreadable[0].line}")
        if self._matched:
            return InputError("the export holds no spans")
        return InputError(
            "not a trace in any known format",
            remedy="give OTLP, a backend's JSON export, a chat transcript or a step list",
        )


def _page(reply: Json) -> tuple[Json, int] | None:
    """The fields around the records in what may be an API's reply, and how many records it has."""
    if "type" in reply or "name" in reply:
        return None  # a record, whose fields are not paging marks
    if otlp.matches(reply):
        return reply, otlp.count_records(reply)
    for key in _PAGED:
        if type(listed := reply.get(key)) is list:
            # In a saved chat these are the application's own, such as a graph's next node.
            own = {"metadata": None, "next": None} if key == "messages" else {}
            return reply | own, len(listed)
    for key in ENVELOPES:
        if type(inner := reply.get(key)) is dict and (page := _page(inner)):
            return reply | page[0], page[1]
    return None


def _is_chain(head: bytes) -> bool:
    """Whether a file that starts with `head` is a chain, even an edited one.

    A chain with junk before its events, or a list around them, must still count. Otherwise it
    would be read as another format, and never verified.
    """
    opening = rb'(?:\A(?:\xef\xbb\xbf)?[\s\[]*+\{\s*+|\n\{ ?)"(?:%s)"\s*+:' % _CHAIN_FIELDS
    return b'"event_id"' in head and b'"chain_id"' in head and bool(re.search(opening, head))


def _last_lines(stream: IO[bytes]) -> dict[int, list[str]]:
    """Maps a line number to the ids of the traces that no later line mentions.

    With this first pass, a large file can be checked without holding all its traces in memory.
    """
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
