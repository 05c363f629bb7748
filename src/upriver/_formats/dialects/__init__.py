"""Dialects: the conventions for span attributes, a module for each.

A module has two functions. `kind_of(span)` gives the span's kind, `OTHER` for one that is no step,
or None if the dialect cannot tell. `fill(span, parsed, cache)` copies what it understands into the
`ParsedSpan`. To add a dialect, write these and add a row to `DIALECTS`. `vercel.py` is a short one.

One span may use several dialects. They are applied in the order of the table, and the first value
for a field wins.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from upriver._formats.dialects import (
    adk,
    claude_code,
    genai,
    openinference,
    openllmetry,
    plain,
    pydantic_ai,
    retrieval,
    vercel,
)
from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span


class Dialect(NamedTuple):
    name: str
    kind_of: Callable[[Span], SpanKind | None]
    fill: Callable[[Span, ParsedSpan, TraceCache], None]
    markers: tuple[str, ...]  # prefixes of the attribute names that show it is in use
    capture_hint: str


_GENAI_HINT = (
    "set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
)
_CLAUDE_CODE = Dialect(
    "Claude Code",
    claude_code.kind_of,
    claude_code.fill,
    (),  # it is known by the span's name
    "set OTEL_LOG_USER_PROMPTS=1, OTEL_LOG_TOOL_DETAILS=1 and OTEL_LOG_TOOL_CONTENT=1, "
    "or check the session's own file",
)
DIALECTS = (
    _CLAUDE_CODE,
    Dialect(
        "Vercel AI SDK",
        vercel.kind_of,
        vercel.fill,
        ("ai.operationId", "ai.toolCall.", "ai.prompt", "ai.model."),
        "set recordInputs and recordOutputs to true in the call's telemetry options",
    ),
    Dialect(
        "Google ADK",
        adk.kind_of,
        adk.fill,
        ("gcp.vertex.agent.llm_", "gcp.vertex.agent.tool_"),
        "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
    ),
    Dialect(
        "OpenInference",
        openinference.kind_of,
        openinference.fill,
        ("openinference.span.kind", "llm.input_messages", "llm.output_messages", "llm.token_count"),
        "unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS",
    ),
    Dialect(
        "Pydantic AI",
        pydantic_ai.kind_of,
        pydantic_ai.fill,
        ("pydantic_ai.", "model_request_parameters", "all_messages_events", "tool_arguments"),
        "instrument the agent with InstrumentationSettings(include_content=True)",
    ),
    Dialect(
        "OpenLLMetry",
        openllmetry.kind_of,
        openllmetry.fill,
        ("traceloop.", "gen_ai.prompt.0", "gen_ai.completion.0", "llm.request.type", "llm.prompts"),
        "set TRACELOOP_TRACE_CONTENT=true",
    ),
    Dialect(
        "OpenTelemetry GenAI",
        genai.kind_of,
        genai.fill,
        ("gen_ai.", "mcp.method.name"),
        _GENAI_HINT,
    ),
    Dialect(
        "OpenTelemetry GenAI", retrieval.kind_of, retrieval.fill, retrieval.MARKERS, _GENAI_HINT
    ),
    Dialect(
        "plain attributes",
        plain.kind_of,
        plain.fill,
        (
            *("input", "output", "tool", "span.type", "span_type", "type", "kind", "prompt"),
            *("langsmith.", "langfuse.", "mlflow.", "mastra.", "haystack.", "spring.ai."),
            *("braintrust.", "request_data", "arguments", "llm.", "openinference."),
        ),
        "record the input and the output of each model call and tool call",
    ),
)
_BY_NAME = {dialect.name: dialect for dialect in DIALECTS}
# Attributes that state a span's kind, each from a list that a convention or a backend fixes.
_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "span.type"),
    *("mlflow.spanType", "langsmith.span.kind", "langfuse.observation.type"),
)

# Producers that use a common dialect but have their own capture switch, by instrumentation scope.
_PRODUCERS = {
    "strands": (
        "Strands Agents",
        "remove gen_ai_unredacted_attributes from OTEL_SEMCONV_STABILITY_OPT_IN",
    ),
    "openinference.instrumentation.openai_agents": (
        "OpenAI Agents (OpenInference)",
        "set OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true, and "
        + _BY_NAME["OpenInference"].capture_hint,
    ),
    "pydantic-ai": ("Pydantic AI", _BY_NAME["Pydantic AI"].capture_hint),
    "gen_ai": ("Vercel AI SDK", _BY_NAME["Vercel AI SDK"].capture_hint),
    "agent_framework": ("Microsoft Agent Framework", "set ENABLE_SENSITIVE_DATA=true"),
    "semantic_kernel": (
        "Semantic Kernel",
        "set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true",
    ),
    "langsmith": ("LangSmith", "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"),
    "braintrust": ("Braintrust", "log each span's input and output, and set no masking function"),
    "mlflow": (
        "MLflow",
        "set each span's inputs and outputs, and use no processor that clears them",
    ),
    "openlit": ("OpenLIT", "call openlit.init(capture_message_content=True)"),
    "haystack": ("Haystack", "set HAYSTACK_CONTENT_TRACING_ENABLED=true"),
    "org.springframework": ("Spring AI", "set spring.ai.tools.observations.include-content=true"),
}


def parse_span(span: Span, cache: TraceCache, kind: SpanKind | None = None) -> ParsedSpan:
    """What the dialects find in `span`. A given `kind` overrides theirs."""
    dialects = _dialects_of(tuple(span.attributes), bool(span.events))
    if span.name.startswith(claude_code.PREFIX):
        dialects = [_CLAUDE_CODE, *dialects]
    parsed = ParsedSpan(span, kind, dialects[0].name if dialects else "")
    for dialect in dialects:
        parsed.kind = parsed.kind or dialect.kind_of(span)
    if parsed.kind is OTHER:
        parsed.evaluates = span.text(*_KIND_KEYS).strip('"').lower() == "evaluator"
    elif parsed.kind is None:
        stated = span.text(*_KIND_KEYS).strip('"')
        parsed.unknown_kind = "" if stated.lower() == "unknown" else stated
    for dialect in dialects:
        dialect.fill(span, parsed, cache)
    if parsed.kind is TOOL and "(merged" in parsed.name:
        parsed.kind = OTHER  # Google ADK's summary of parallel calls, in whichever dialect
    return parsed


def producer_of(parsed: ParsedSpan) -> tuple[str, str]:
    """The name of what wrote this span, and how to make it record content."""
    for scope, producer in _PRODUCERS.items():
        if parsed.span.scope.startswith(scope):
            return producer
    dialect = _BY_NAME.get(parsed.dialect, DIALECTS[-1])
    return dialect.name, dialect.capture_hint


@lru_cache(maxsize=128)
def _dialects_of(keys: tuple[str, ...], has_events: bool) -> list[Dialect]:
    """The dialects that apply to a span with these attribute names."""
    return [
        dialect
        for dialect in DIALECTS
        if any(key.startswith(dialect.markers) for key in keys)
        or (has_events and dialect.fill is genai.fill)
    ]
