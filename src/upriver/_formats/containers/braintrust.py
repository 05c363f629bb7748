"""Braintrust's rows, one a span: from its fetch API, a BTQL query, or a download from its UI."""

from collections.abc import Iterator

from upriver._formats.containers.container import RecordContainer, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span
from upriver._model import Status
from upriver._text.json_values import (
    Json,
    as_count,
    as_dict,
    as_id,
    as_list,
    as_text,
    first,
    nanoseconds,
    objects,
)
from upriver._text.lenient_json import dump, structured

# A traced function may be a tool or any other code, so its kind is left to be guessed.
_TYPES = {"function": None, "score": "evaluator", "decision": "span", "question": "span"}


def matches(record: Json) -> bool:
    return _is_row(record) or any(map(_is_row, _listed(record)[:1]))


def read(document: JsonDocument) -> Iterator[Span]:
    record = document.value
    rows = [record] if _is_row(record) else _listed(record)
    return (_span(row) for row in rows if not row.get("_object_delete"))


def _is_row(record: Json) -> bool:
    return has_any(record, "span_attributes", "span_parents", "root_span_id", "_xact_id") and (
        not has_any(record, "trace_id", "traceId")  # a database's row of OpenTelemetry's spans
    )


def _listed(reply: Json) -> list[Json]:
    return objects(as_list(first(reply, "events", "rows")))


def _span(row: Json) -> Span:
    described, metrics, metadata = (
        as_dict(structured(row.get(key))) for key in ("span_attributes", "metrics", "metadata")
    )
    kind = "score" if described.get("purpose") == "scorer" else as_text(described.get("type"))
    parent = as_id(next(iter(as_list(row.get("span_parents"))), ""))
    kind = "agent" if kind == "task" and not parent else kind
    parameters = as_dict(metadata.get("invocation_params")) | metadata
    attributes = {
        "span.type": _TYPES.get(kind, kind or None),
        "input": row.get("input"),
        "output": row.get("output"),
        "tool_call_id": first(metadata, "tool_call_id", "toolCallId", "gen_ai.tool.call.id"),
    }
    if kind == "llm" or (not kind and "prompt_tokens" in metrics):
        tokens = as_count(metrics.get("tokens"))
        attributes["usage"] = metrics | {"total_tokens": tokens}
        attributes["model"] = first(parameters | row, "model") or parameters.get("model")
        attributes["tools"] = parameters.get("tools")
        attributes["instructions"] = first(parameters, "instructions", "system")
    error = row.get("error")
    return Span(
        as_id(row.get("root_span_id")),
        as_id(first(row, "span_id", "id")),
        parent,
        as_text(described.get("name")),
        nanoseconds(metrics.get("start") or row.get("created")),
        nanoseconds(metrics.get("end")),
        {key: value for key, value in attributes.items() if value is not None},
        status=Status.ERROR if error else Status.UNSET,
        message=as_text(error) or (dump(error) if error else ""),
        scope="braintrust",
        partial=row.get("_is_merge") is True,
        resource=as_dict(metadata.get("metadata")) | metadata,
    )


CONTAINER = RecordContainer("Braintrust export", matches, read)
