"""OpenInference, which Phoenix and Arize define, and most frameworks have an instrumentor for."""

from typing import Any

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._messages.message import ChatMessage, MessageRole, extend, finish_reason
from upriver._messages.reading import read_messages
from upriver._messages.usage import total
from upriver._messages.wrappers import PLACEHOLDERS
from upriver._model import Tool
from upriver._text.json_values import Json, as_count, as_dict, as_id, as_text, objects
from upriver._text.lenient_json import dump, structured

_KINDS = {
    "LLM": MODEL,
    "TOOL": TOOL,
    "RETRIEVER": TOOL,
    "AGENT": AGENT,
    **dict.fromkeys(("CHAIN", "EMBEDDING", "RERANKER", "GUARDRAIL", "EVALUATOR", "PROMPT"), OTHER),
    **dict.fromkeys(("INTERNAL", "CLIENT", "SERVER"), OTHER),  # OTLP's own span kinds
}


def kind_of(span: Span) -> SpanKind | None:
    kind = span.text("openinference.span.kind").upper()
    if kind == "TOOL" and span.name.startswith("handoff") and "tool.name" not in span.attributes:
        return OTHER  # the hand-off is already read from the model's tool call
    if kind == "LLM" and "._prepare_" in span.name:
        return OTHER  # LlamaIndex gives this kind to the span that only builds the request
    return _KINDS.get(kind)


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    if parsed.kind is OTHER:
        return
    parsed.retrieves |= span.text("openinference.span.kind").upper() == "RETRIEVER"
    metadata = as_dict(structured(span.get("metadata")))
    parsed.agent = parsed.agent or span.text("agent.name") or as_text(metadata.get("lc_agent_name"))
    if parsed.kind is TOOL:
        call_id = span.get("tool.id", "tool_call.id") or metadata.get("lc_tool_call_id")
        parsed.call_id = parsed.call_id or as_id(call_id)
        _tool(span, parsed, cache)
        return
    if parsed.tokens is None:
        counts = span.get("llm.token_count.prompt"), span.get("llm.token_count.completion")
        parsed.tokens = total(*counts) or as_count(span.get("llm.token_count.total"))
    if parsed.kind is MODEL:
        _model(span, parsed, cache)


def _tool(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.name = parsed.name or span.text("tool.name", "tool_call.function.name")
    documents = [as_dict(row.get("document")) for row in objects(span.rows("retrieval.documents"))]
    if any("content" in document for document in documents):
        parsed.fill_io(output="\n\n".join(as_text(d.get("content")) for d in documents))
    elif documents and span.lazy("output.value") is None:
        parsed.fill_io(output=documents)
    parsed.fill_io(
        span.get("input.value", "tool_call.function.arguments"), span.get("output.value")
    )
    # Some instrumentors give the schema under this name, and others the arguments.
    parameters = as_dict(structured(span.get("tool.parameters")))
    is_schema = "properties" in parameters or all(type(v) is dict for v in parameters.values())
    if not is_schema:
        parsed.fill_io(input=parameters)
    if parsed.name:
        schema = dump(parameters) if "properties" in parameters else ""
        cache.add_tool(Tool(parsed.name, span.text("tool.description"), schema))


def _model(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.name = parsed.name or span.text("llm.model_name")
    parsed.finish = parsed.finish or finish_reason(span.get("llm.finish_reason"))
    if parsed.lacks_prompt:
        parsed.fill_prompt(_messages(span, "llm.input_messages", "user"))
    if parsed.lacks_reply:
        reply: list[ChatMessage] = []
        extend(reply, _messages(span, "llm.output_messages", "assistant"))
        parsed.fill_reply(reply)
    rows = objects(span.rows("llm.tools"))
    cache.add_definitions([as_dict(row.get("tool")).get("json_schema") for row in rows] or None)
    if not rows:  # earlier instrumentors left the tools among the request's parameters
        cache.add_definitions(
            as_dict(structured(span.get("llm.invocation_parameters"))).get("tools")
        )


def _messages(span: Span, key: str, default: MessageRole) -> list[ChatMessage]:
    rows = objects(span.rows(key) or structured(span.get(key)))
    return read_messages([_message(as_dict(row.get("message")) or row) for row in rows], default)


def _message(message: Json) -> Json:
    if parts := objects(message.get("contents")):
        blocks: list[Any] = [part.get("message_content", part) for part in parts]
        text = message.get("content")
        if not text or as_text(text) in PLACEHOLDERS:
            return message | {"content": blocks}
    if name := message.get("function_call_name"):
        arguments = message.get("function_call_arguments_json")
        return message | {"function_call": {"name": name, "arguments": arguments}}
    return message
