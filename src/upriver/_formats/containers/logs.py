"""OpenTelemetry log records. Those that carry GenAI content become events of the span they name."""

from collections.abc import Iterator
from typing import Any

from upriver._formats.containers.container import RecordContainer, has_span_id
from upriver._formats.containers.spanlist import resource_of
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span, SpanEvent, attributes_of
from upriver._otlp.ids import identifier
from upriver._text.json_values import Json, as_dict, as_text, first, nanoseconds, objects
from upriver._text.lenient_json import structured

_TIME = ("timeUnixNano", "timestamp", "observedTimeUnixNano", "observed_timestamp")


def matches(record: Json) -> bool:
    return "body" in record and "name" not in record and has_span_id(record)


def read(document: JsonDocument) -> Iterator[Span]:
    record = document.value
    return spans_of(record, record.get("body"), resource_of(record))


def spans_of(record: Json, body: Any, resource: Json) -> Iterator[Span]:
    """A partial span with the record's GenAI content as its events; nothing if it has none."""
    attributes = attributes_of(record.get("attributes"))
    name = as_text(first(record, "eventName", "event_name") or attributes.get("event.name"))
    time = next(filter(None, (nanoseconds(record.get(key)) for key in _TIME)), None)
    fields = as_dict(structured(body))
    span = Span(
        identifier(first(record, "traceId", "trace_id"), 16),
        identifier(first(record, "spanId", "span_id"), 8),
        start=time,
        partial=True,
        resource=resource | attributes,
    )
    if name.startswith("gen_ai."):
        content = fields or ({"content": body} if body else {})
        span.events = [SpanEvent(name, attributes | content, time)]
        span.id = span.id or ("log" if name.endswith((".message", ".choice")) else f"log-{time}")
        yield span
    elif events := _aws_events(fields):
        # The real span overrides this type. If it is missing, the record must not become a call.
        span.events, span.attributes = events, {"span.type": "agent"}
        yield span


def _aws_events(body: Json) -> list[SpanEvent]:
    """An event for each message in `body`. AWS logs all of a span's messages in one record."""
    events = []
    for side in ("input", "output"):
        for message in objects(as_dict(body.get(side)).get("messages")):
            content = message.get("content")
            key = "content" if side == "input" else "message"
            name = f"gen_ai.{message.get('role')}.message" if side == "input" else "gen_ai.choice"
            events.append(SpanEvent(name, as_dict(content) or {key: content}))
    return events


CONTAINER = RecordContainer("OpenTelemetry log records", matches, read)
