"""The containers: which one a JSON value is in, and the module that reads it.

A module has `read(document)`, which yields spans or whole runs. If one run is spread over all
the records of a file, it has `read_all(documents)` instead. It is imported on first use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from upriver._formats.containers.otlp import Request
from upriver._messages.reading import is_message
from upriver._text.json_values import Json, as_dict, as_list


class Container(NamedTuple):
    name: str
    module: str
    holds: Callable[[Json], bool]
    whole_file: bool = False


def _any_of(*keys: str) -> Callable[[Json], bool]:
    return lambda record: not record.keys().isdisjoint(keys)


def _all_of(*keys: str) -> Callable[[Json], bool]:
    return lambda record: record.keys() >= set(keys)


def _is_log_record(record: Json) -> bool:
    return "body" in record and "name" not in record and _has_span_id(record)


def _has_span_id(record: Json) -> bool:
    keys = ("span_id", "spanId", "context.span_id", "SpanId")
    context = as_dict(record.get("context") or record.get("_spanContext"))
    return any(key in record or key in context for key in keys)


def _is_claude_code(record: Json) -> bool:
    in_session = "sessionId" in record or "session_id" in record or "parentUuid" in record
    return in_session and "type" in record and "role" in as_dict(record.get("message"))


def _is_step_list(record: Json) -> bool:
    if type(record.get("steps")) is list:
        return True
    return ("steps" in record or "question" in record) and record.keys().isdisjoint(ENVELOPES)


def _is_transcript(record: Json) -> bool:
    if type(record.get("messages")) is list or record.get("object") in _RESPONSE_OBJECTS:
        return True
    if any(map(is_message, as_list(record.get("input") or record.get("contents"))[:1])):
        return True
    if "input" in record and "model" in record:
        return True
    return any(_is_transcript(record[key]) for key in REQUEST_KEYS if type(record.get(key)) is dict)


_RESPONSE_OBJECTS = ("response", "chat.completion")
REQUEST_KEYS = ("request", "responses_create_params", "request_body", "body")

OTLP = Container(
    "OTLP JSON",
    "otlp",
    _any_of("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"),
)
TRANSCRIPT = Container("chat transcript", "transcript", _is_transcript)
CONTAINERS = (
    OTLP,
    Container("Jaeger JSON", "jaeger", _all_of("spanID", "operationName")),
    Container("LangSmith runs", "langsmith", _any_of("run_type", "dotted_order")),
    Container("Langfuse export", "langfuse", _all_of("traceId", "id", "type", "startTime")),
    Container("Langfuse export", "langfuse", _any_of("parent_observation_id", "observations")),
    Container("OpenTelemetry log records", "logs", _is_log_record),
    Container("span list", "spanlist", _has_span_id),
    Container("span list", "spanlist", _all_of("traceId", "id", "name")),
    Container("Claude Code transcript", "claude_code", _is_claude_code, whole_file=True),
    Container("Strands AgentResult", "strands_result", _all_of("stop_reason", "message")),
    TRANSCRIPT,
    Container("step list", "steplist", _is_step_list),
    Container("chat transcript", "transcript", is_message, whole_file=True),
)

# Keys under which an export or an API's response keeps its records.
ENVELOPES = ("data", "spans", "traces", "trace", "runs", "result", "results", "records", "items")


def container_of(value: Any) -> Container | None:
    if type(value) is Request:
        return OTLP
    if type(value) is list:
        is_chat = value and is_message(value[0]) and container_of(value[0]) is CONTAINERS[-1]
        return TRANSCRIPT if is_chat else None
    if type(value) is not dict:
        return None
    return next((container for container in CONTAINERS if container.holds(value)), None)
