"""Spans as plain objects: the console exporter, SDK dumps, Phoenix, Zipkin, database rows."""

from collections.abc import Iterator
from typing import Any

from upriver._formats.containers.container import RecordContainer, has_all, has_span_id
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span, SpanEvent, attributes_of, status_of
from upriver._model import Status
from upriver._otlp.ids import identifier
from upriver._text.json_values import Json, as_count, as_dict, as_text, first, nanoseconds, objects

_TRACE = ("trace_id", "traceId", "context.trace_id", "TraceId")
_SPAN = ("span_id", "spanId", "context.span_id", "SpanId")
_PARENT = ("parent_span_id", "parentSpanId", "parent_id", "parentId", "ParentSpanId")
_START = ("start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time_ns")
_END = ("end_time", "endTimeUnixNano", "end_time_unix_nano", "endTime", "end_time_ns")
_DROPPED = (
    *("droppedAttributesCount", "dropped_attributes_count", "dropped_attributes"),
    *("droppedEventsCount", "dropped_events_count", "dropped_events"),
)
_COLUMN = "attributes."


def matches(record: Json) -> bool:
    return has_span_id(record) or has_all(record, "traceId", "id", "name")


def read(document: JsonDocument) -> Iterator[Span]:
    pending: list[tuple[Json, Span | None]] = [(document.value, None)]
    while pending:
        record, above = pending.pop()
        span = span_of(record)
        if above is not None:
            span.trace, span.parent = span.trace or above.trace, span.parent or above.id
        yield span
        children = objects(first(record, "children", "child_spans", "spans"))
        pending += ((child, span) for child in reversed(children))


def span_of(record: Json) -> Span:
    ids = as_dict(first(record, "context", "_spanContext", "spanContext")) | record
    parent = first(record, *_PARENT, "parent", "parentSpanContext")
    attributes = _attributes(record)
    status, message = _status(record, attributes)
    return Span(
        identifier(first(ids, *_TRACE), 16),
        identifier(first(ids, *_SPAN, "id"), 8),
        identifier(first(parent, *_SPAN) if type(parent) is dict else parent, 8),
        as_text(first(record, "name", "span_name", "SpanName")),
        nanoseconds(first(record, *_START, "timestamp", "Timestamp")),
        nanoseconds(first(record, *_END)),
        attributes,
        [_event(event) for event in objects(first(record, "events", "span_events"))],
        status,
        message,
        sum(as_count(record.get(key)) or 0 for key in _DROPPED),
        as_text(as_dict(first(record, "scope", "instrumentationScope")).get("name")),
        resource=resource_of(record),
    )


def resource_of(record: Json) -> Json:
    """The attributes of the process that wrote a span or a log record."""
    resource = first(record, "resource", "resource_attributes", "ResourceAttributes")
    fields = as_dict(resource)
    found = attributes_of(first(fields, "attributes", "_attributes") or resource)
    endpoint = as_dict(record.get("localEndpoint"))  # Zipkin
    service = first(record | endpoint, "service_name", "serviceName", "ServiceName")
    return {"service.name": service} | found if service else found


def _attributes(record: Json) -> Json:
    columns = {key[len(_COLUMN) :]: v for key, v in record.items() if key.startswith(_COLUMN)}
    attributes = attributes_of(columns)
    attributes |= attributes_of(first(record, "attributes", "tags", "SpanAttributes"))
    if kind := as_text(record.get("span_kind")):
        attributes.setdefault("openinference.span.kind", kind)
    for key in ("input", "output", "inputs", "outputs", "type", "span_type"):
        if record.get(key) is not None:
            attributes.setdefault(key, record[key])
    return attributes


def _status(record: Json, attributes: Json) -> tuple[Status, str]:
    status: Any = first(record, "status", "status_code", "StatusCode")
    message = first(record, "status_message", "StatusMessage")
    if type(status) is dict:
        message = first(status, "message", "description")
        status = first(status, "code", "status_code")
    if status is None and "error" in as_dict(record.get("tags")):  # Zipkin
        return Status.ERROR, as_text(attributes.get("error"))
    return status_of(status), as_text(message)


def _event(event: Json) -> SpanEvent:
    return SpanEvent(
        as_text(first(event, "name", "event_name")), attributes_of(event.get("attributes"))
    )


CONTAINER = RecordContainer("span list", matches, read)
