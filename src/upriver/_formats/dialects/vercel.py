"""The Vercel AI SDK's own `ai.*` attributes, up to version 6."""

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._messages.message import finish_reason
from upriver._messages.reading import read_message
from upriver._messages.usage import total
from upriver._text.json_values import as_id

_TEXT = ("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")


def kind_of(span: Span) -> SpanKind | None:
    operation = span.text("ai.operationId") or span.name
    if "ai.toolCall.name" in span.attributes:
        return TOOL
    if operation.endswith((".doGenerate", ".doStream")):
        return MODEL
    return AGENT if operation.startswith(("ai.generate", "ai.stream")) else OTHER


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.agent = span.text("ai.telemetry.functionId")
    if parsed.kind is TOOL:
        parsed.name, parsed.call_id = (
            span.text("ai.toolCall.name"),
            as_id(span.get("ai.toolCall.id")),
        )
        parsed.fill_io(
            span.get("ai.toolCall.args", "ai.toolCall.input"),
            span.get("ai.toolCall.result", "ai.toolCall.output"),
        )
        return
    parsed.tokens = total(
        span.get("ai.usage.inputTokens", "ai.usage.promptTokens"),
        span.get("ai.usage.outputTokens", "ai.usage.completionTokens"),
    )
    if parsed.kind is not MODEL:
        parsed.fill_io(span.lazy("ai.prompt"), span.lazy(*_TEXT))
        return
    parsed.name = span.text("ai.model.id")
    parsed.finish = finish_reason(span.get("ai.response.finishReason", "ai.finishReason"))
    cache.add_definitions(span.lazy("ai.prompt.tools"))
    if (prompt := span.lazy("ai.prompt.messages")) is not None:
        parsed.fill_prompt(cache.read_prompt(prompt))
    text, calls = span.get(*_TEXT), span.get("ai.response.toolCalls", "ai.result.toolCalls")
    if text is not None or calls is not None:
        parsed.fill_reply(read_message({"content": text, "tool_calls": calls}, "assistant"))
