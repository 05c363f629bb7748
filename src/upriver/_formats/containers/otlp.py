"""OTLP JSON, traces and logs, as the SDKs, the Collector and Tempo write it."""

from collections.abc import Iterator
from functools import lru_cache

from upriver._formats.containers.container import RecordContainer, has_any
from upriver._formats.containers.logs import spans_of
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span, SpanEvent, decoded, status_of
from upriver._messages.usage import total
from upriver._model import Status
from upriver._otlp.ids import identifier
from upriver._otlp.request import ExportRequest, OtlpSpan, convert_request, lazy_attributes
from upriver._otlp.values import any_value
from upriver._text.json_values import Json, as_count, as_list, first, nanoseconds, objects

_KEYS = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")


def matches(record: Json) -> bool:
    return has_any(record, *_KEYS)


def count_records(reply: Json) -> int:
    """How many spans or log records `reply` has."""
    lists = objects(first(reply, *_KEYS))
    scopes = (scope for each in lists for key in each for scope in objects(each[key]))
    return sum(len(as_list(first(scope, "spans", "logRecords", "log_records"))) for scope in scopes)


def read(document: JsonDocument) -> Iterator[Span]:
    request = (
        document.value if type(document.value) is ExportRequest else convert_request(document.value)
    )
    for resource, scope in request.scopes():
        scope_name = (scope.scope and scope.scope.name) or ""
        for span in scope.spans or ():
            yield _span(span, scope_name, resource)
        for record in scope.log_records or ():
            yield from spans_of(record, any_value(record.get("body")), resource)


def _span(span: OtlpSpan, scope_name: str, resource: Json) -> Span:
    status, start, end = span.status, span.start_time_unix_nano, span.end_time_unix_nano
    dropped = span.dropped_attributes_count, span.dropped_events_count
    found = Span(
        _cached_id(span.trace_id, 16),
        identifier(span.span_id, 8),
        _cached_id(span.parent_span_id, 8),
        span.name or "",
        as_count(start) or nanoseconds(start),
        as_count(end) or nanoseconds(end),
        lazy_attributes(span.attributes),
        [],
        status_of(status.code) if status and status.code else Status.UNSET,
        (status and status.message) or "",
        (total(*dropped) or 0) if any(dropped) else 0,
        scope_name,
        resource=resource,
    )
    for event in span.events or ():
        fields = {key: decoded(value) for key, value in lazy_attributes(event.attributes).items()}
        found.events.append(SpanEvent(event.name or "", fields))
        found.dropped += as_count(event.dropped_attributes_count) or 0
    return found


_cached_id = lru_cache(maxsize=256)(identifier)


CONTAINER = RecordContainer("OTLP JSON", matches, read)
