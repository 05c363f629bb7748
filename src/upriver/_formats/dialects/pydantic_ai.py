"""What Pydantic AI adds to the GenAI conventions, and the names that its early releases used."""

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import structured

_HISTORY = ("pydantic_ai.all_messages", "all_messages_events")


def kind_of(span: Span) -> SpanKind | None:
    return AGENT if span.lazy(*_HISTORY, "final_result") is not None else None


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.agent = parsed.agent or span.text("agent_name")
    if parsed.kind is TOOL:
        parsed.fill_io(span.get("tool_arguments"), span.get("tool_response"))
    elif parsed.kind is AGENT:
        parsed.fill_io(span.lazy(*_HISTORY), span.lazy("final_result"))
    elif "gen_ai.tool.definitions" not in span.attributes:
        parameters = as_dict(structured(span.get("model_request_parameters")))
        cache.add_definitions(parameters.get("function_tools"))
