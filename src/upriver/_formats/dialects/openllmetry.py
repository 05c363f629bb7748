"""Traceloop's OpenLLMetry: its own span kinds, and messages flattened under `gen_ai.prompt.N`."""

from typing import Any

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._messages.message import ChatMessage, extend
from upriver._messages.reading import read_messages
from upriver._messages.requests import is_part
from upriver._text.json_values import Json, as_count, as_dict, as_id, objects
from upriver._text.lenient_json import structured

_KINDS = {"tool": TOOL, "agent": AGENT, "workflow": AGENT, "task": OTHER}
_PROPERTY = "traceloop.association.properties."


def kind_of(span: Span) -> SpanKind | None:
    if span.text("llm.request.type") in ("chat", "completion"):
        return MODEL
    return _KINDS.get(span.text("traceloop.span.kind"))


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.agent = parsed.agent or span.text(_PROPERTY + "lc_agent_name")
    if parsed.kind is TOOL:
        parsed.name = parsed.name or span.text("gen_ai.tool.name", "traceloop.entity.name")
        parsed.call_id = parsed.call_id or as_id(span.get(_PROPERTY + "lc_tool_call_id"))
        parsed.failed |= span.text("gen_ai.task.status") == "failure"
        result = span.get("gen_ai.tool.call.result", "traceloop.entity.output")
        arguments = span.get("gen_ai.tool.call.arguments", "traceloop.entity.input")
        parsed.fill_io(arguments, _output(result))
    elif parsed.kind is MODEL:
        _model(span, parsed, cache)
    else:
        parsed.fill_io(span.lazy("traceloop.entity.input"), span.lazy("traceloop.entity.output"))


def _output(result: Any) -> Any:
    envelope = as_dict(structured(result))
    return envelope["output"] if envelope.keys() == {"output", "kwargs"} else result


def _model(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    rows = span.rows("gen_ai.prompt") or span.rows("llm.prompts")
    parsed.fill_prompt(read_messages(list(map(_message, objects(rows))), "user"))
    rows = span.rows("gen_ai.completion") or span.rows("llm.completions")
    reply: list[ChatMessage] = []
    extend(reply, read_messages(list(map(_message, objects(rows))), "assistant"))
    parsed.fill_reply(reply)
    cache.add_definitions(span.rows("llm.request.functions") or None)
    if parsed.tokens is None and not any(
        key.startswith("gen_ai.usage.") for key in span.attributes
    ):
        parsed.tokens = as_count(span.get("llm.usage.total_tokens"))


def _message(row: Json) -> Json:
    """A row as a message. Content that had several parts is stored as their JSON, and is parsed."""
    if "content" not in row and "user" in row:
        return {"role": "user", "content": row["user"]}
    parts = structured(row.get("content"))
    if row.get("role") != "tool" and type(parts) is list and parts and all(map(is_part, parts)):
        return row | {"content": parts}
    return row
