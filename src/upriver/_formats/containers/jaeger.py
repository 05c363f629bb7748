"""Jaeger's JSON, from its query API or its download button."""

from collections.abc import Iterator
from typing import Any

from upriver._formats.containers.container import (
    RecordContainer,
    has_all,
)
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span, SpanEvent, status_of
from upriver._model import Status
from upriver._otlp.ids import identifier
from upriver._otlp.values import key_values
from upriver._text.json_values import Json, as_count, as_dict, as_text, first, nanoseconds, objects


def matches(record: Json) -> bool:
    is_trace = has_all(record, "traceID", "spans", "processes")
    return is_trace or has_all(record, "spanID", "operationName")


def read(document: JsonDocument) -> Iterator[Span]:
    record = document.value
    processes = {key: _resource(each) for key, each in as_dict(record.get("processes")).items()}
    for each in objects(record["spans"]) if "spans" in record else [record]:
        span = _span(each)
        span.resource = processes.get(as_text(each.get("processID"))) or _resource(
            each.get("process")
        )
        yield span


def _resource(process: Any) -> Json:
    fields = as_dict(process)
    return {"service.name": fields.get("serviceName")} | key_values(fields.get("tags"))


def _span(record: Json) -> Span:
    tags = key_values(record.get("tags"))
    references = objects(record.get("references"))
    parents = [r for r in references if r.get("refType") == "CHILD_OF"] or references
    start = nanoseconds(record.get("startTime"))
    logs = [key_values(log.get("fields")) for log in objects(record.get("logs"))]
    failed = tags.get("error") in (True, "true")
    return Span(
        _padded(record.get("traceID"), 16),
        _padded(record.get("spanID"), 8),
        _padded(parents[0].get("spanID") if parents else record.get("parentSpanID"), 8),
        as_text(record.get("operationName")),
        start,
        start and start + 1000 * (as_count(record.get("duration")) or 0),
        tags,
        [SpanEvent(as_text(fields.get("event")), fields) for fields in logs],
        Status.ERROR if failed else status_of(tags.get("otel.status_code")),
        as_text(tags.get("otel.status_description")),
        sum(
            as_count(tags.get(f"otel.dropped_{what}_count")) or 0
            for what in ("attributes", "events")
        ),
        as_text(first(tags, "otel.scope.name", "otel.library.name")),
    )


def _padded(value: Any, size: int) -> str:
    """Jaeger may leave out an id's leading zeros."""
    text = as_text(value)
    return identifier(text.zfill(size * 2) if text.isalnum() else text, size)


CONTAINER = RecordContainer("Jaeger JSON", matches, read)
