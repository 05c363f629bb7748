"""Langfuse: a trace with its observations, as the UI or the API gives it, or observations alone."""

from collections.abc import Iterator
from typing import Any

from upriver._formats.containers.container import RecordContainer, has_all, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span, attributes_of
from upriver._model import Status
from upriver._text.json_values import (
    Json,
    as_count,
    as_dict,
    as_id,
    as_text,
    first,
    nanoseconds,
    objects,
)
from upriver._text.lenient_json import parse


def matches(record: Json) -> bool:
    return has_all(record, "traceId", "id", "type", "startTime") or has_any(
        record, "parent_observation_id", "observations"
    )


def read(document: JsonDocument) -> Iterator[Span]:
    record = document.value
    if "observations" not in record:
        yield _span(record, "")
        return
    trace = as_dict(record.get("trace")) or record
    trace_id = as_id(trace.get("id"))
    root = f"trace-{trace_id}"
    attributes = _content(trace) | {"span.type": "agent"}
    yield Span(trace_id, root, attributes=attributes, resource=_resource(trace))
    for observation in objects(record["observations"] or trace.get("observations")):
        span = _span(observation, trace_id)
        span.parent = span.parent or root
        yield span


def _span(observation: Json, trace_id: str) -> Span:
    metadata = as_dict(_decoded(observation.get("metadata"), deep=True))
    # An observation that came in as an OpenTelemetry span still has most of its attributes.
    attributes = attributes_of(metadata.get("attributes")) | _content(observation)
    usage = first(observation, "usageDetails", "usage_details") or observation.get("usage")
    extra = {
        "span.type": as_text(observation.get("type")),
        "model": first(observation, "model", "provided_model_name"),
        "usage": usage if any(map(as_count, as_dict(usage).values())) else None,
        "agent": metadata.get("lc_agent_name"),
        "tools": metadata.get("tools"),
    }
    return Span(
        trace_id or as_id(first(observation, "traceId", "trace_id")),
        as_id(observation.get("id")),
        as_id(first(observation, "parentObservationId", "parent_observation_id")),
        as_text(observation.get("name")),
        nanoseconds(first(observation, "startTime", "start_time")),
        nanoseconds(first(observation, "endTime", "end_time")),
        attributes | {key: value for key, value in extra.items() if value},
        status=Status.ERROR if observation.get("level") == "ERROR" else Status.UNSET,
        message=as_text(first(observation, "statusMessage", "status_message")),
        scope=as_text(as_dict(metadata.get("scope")).get("name")),
        resource=_resource(observation),
    )


def _resource(record: Json) -> Json:
    """What a trace or an observation says of its session, user, release and environment."""
    metadata = as_dict(_decoded(record.get("metadata"), deep=True))
    keys = ("sessionId", "session_id", "userId", "user_id", "release", "version", "environment")
    own = {key: record[key] for key in keys if record.get(key)}
    return metadata | attributes_of(metadata.get("resourceAttributes")) | own


def _content(record: Json) -> Json:
    return {
        key: _decoded(record[key]) for key in ("input", "output") if record.get(key) is not None
    }


def _decoded(value: Any, *, deep: bool = False) -> Any:
    """Undoes the extra JSON encoding of a UI download. With `deep`, objects are parsed too."""
    return parse(value) if type(value) is str and (deep or value.startswith('"')) else value


CONTAINER = RecordContainer("Langfuse export", matches, read)
