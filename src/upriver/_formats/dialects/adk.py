"""Google's Agent Development Kit, which keeps Gemini's request and response as JSON."""

from typing import Any

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._messages.requests import prompt_of, reply_of
from upriver._messages.wrappers import sole
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import structured

_PREFIX = "gcp.vertex.agent."


def kind_of(span: Span) -> SpanKind | None:
    # Not calls: the summary of parallel calls, and the result span of early releases.
    if "(merged" in span.name or span.name.startswith("tool_response"):
        return OTHER
    return TOOL if _PREFIX + "tool_call_args" in span.attributes else MODEL


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    if parsed.kind is TOOL:
        result = _captured(span, "tool_response")
        arguments = (
            span.get(_PREFIX + "tool_call_args") if result else _captured(span, "tool_call_args")
        )
        unwrapped = sole(structured(result), "result")
        parsed.fill_io(arguments, unwrapped)
    elif parsed.kind is MODEL:
        request = structured(_captured(span, "llm_request"))
        parsed.fill_prompt(prompt_of(request))
        parsed.fill_reply(reply_of(_captured(span, "llm_response")))
        cache.add_definitions(as_dict(as_dict(request).get("config")).get("tools"))


def _captured(span: Span, name: str) -> Any:
    """An ADK attribute, or None if it is the empty object that ADK writes with capture off."""
    value = span.get(_PREFIX + name)
    return None if value in ("{}", {}) else value
