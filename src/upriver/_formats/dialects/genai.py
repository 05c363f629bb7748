"""OpenTelemetry's GenAI and MCP conventions, under their old names and their current ones."""

from upriver._formats.dialects import genai_events
from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.requests import reply_of, system_of
from upriver._messages.usage import total
from upriver._messages.wrappers import arguments_of
from upriver._model import Call, Tool
from upriver._text.json_values import as_count, as_dict, as_id, objects
from upriver._text.lenient_json import dump, structured

_RETRIEVALS = ("retrieval", "retrieve", "vector_db_retrieve", "search_memory")
_KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm"), MODEL),
    **dict.fromkeys(("chat.completions", "completion", "responses", "generate"), MODEL),
    **dict.fromkeys(("execute_tool", "tools/call", *_RETRIEVALS), TOOL),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), AGENT),
    **dict.fromkeys(("create_agent", "embeddings", "embedding", "execute_task"), OTHER),
    **dict.fromkeys(("agent_step", "execute_event_loop_cycle", "chain", "plan"), OTHER),
    **dict.fromkeys(("rerank", "evaluate", "guardrail", "handoff", "agent_handoff"), OTHER),
}
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.args"),
    *("gen_ai.tool.input", "gen_ai.tool.parameters"),
)
_RESULT = (
    *("gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output"),
    *("gen_ai.tool.response", "gen_ai.output"),
)
_MCP_RESPONSE = ("mcp.response.value", "traceloop.entity.output", "output.value")
_PROMPT = ("gen_ai.input.messages", "gen_ai.prompt", "gen_ai.request.messages", "gen_ai.input")
_REPLY = ("gen_ai.output.messages", "gen_ai.completion", "gen_ai.response.text", "gen_ai.output")
_CACHE_READ = ("gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read.input_tokens")
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
)
_CACHE_KEYS = frozenset(_CACHE_READ + _CACHE_WRITE)
_DETAILS = frozenset(
    {
        "gen_ai.tool.description",
        "gen_ai.tool.json_schema",
        "mcp.tool.annotations",
        "error.type",
        "gen_ai.tool.status",
    }
)


def kind_of(span: Span) -> SpanKind | None:
    if found := _KINDS.get(span.text("gen_ai.operation.name", "mcp.method.name")):
        return found
    if "gen_ai.tool.name" in span.attributes or span.text("mcp.method.name") == "tools/call":
        return TOOL
    if method := span.text("mcp.method.name"):
        return TOOL if method == "resources/read" else OTHER
    return None


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    if span.events or "events" in span.attributes:
        genai_events.fill(span, parsed)
    if "gen_ai.agent.name" in span.attributes:
        parsed.agent = parsed.agent or span.text("gen_ai.agent.name")
    if parsed.kind is TOOL:
        _tool(span, parsed, cache)
        return
    if "tools/list" in span.name:
        listed = structured(span.get(*_RESULT, *_MCP_RESPONSE))
        listed = as_dict(listed).get("result", listed)
        cache.add_definitions(as_dict(listed).get("tools", listed))
    if parsed.tokens is None and parsed.kind is not OTHER:
        parsed.tokens = _tokens(span)
    cache.add_definitions(span.lazy("gen_ai.tool.definitions", "gen_ai.request.available_tools"))
    if parsed.kind is MODEL:
        _model(span, parsed, cache)
    else:
        parsed.fill_io(span.lazy(*_PROMPT), span.lazy(*_REPLY))


def _tool(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.name = parsed.name or span.text("gen_ai.tool.name", "mcp.tool.name")
    if not parsed.name and span.text("gen_ai.operation.name") in _RETRIEVALS:
        parsed.retrieves = True
        parsed.fill_io(output=span.get("gen_ai.retrieval.documents", "gen_ai.memory.records"))
    elif span.text("mcp.method.name") == "resources/read":
        parsed.retrieves, parsed.implied = True, span.lazy(*_RESULT) is None
        parsed.fill_io(output=span.get(*_RESULT, *_MCP_RESPONSE))
    parsed.call_id = parsed.call_id or as_id(span.get("gen_ai.tool.call.id", "gen_ai.tool.call_id"))
    parsed.fill_io(span.get(*_ARGUMENTS), span.get(*_RESULT))
    if parsed.input is None or parsed.output is None:
        parsed.fill_io(_unwrap_message(span.get(*_PROMPT)), _unwrap_message(span.get(*_REPLY)))
    if _DETAILS.isdisjoint(span.attributes):
        return
    if span.text("error.type") or span.text("gen_ai.tool.status") in ("error", "failed"):
        parsed.failed = True
    if parsed.name:
        schema = span.get("gen_ai.tool.json_schema") or ""
        cache.add_tool(
            Tool(
                parsed.name,
                span.text("gen_ai.tool.description"),
                schema if type(schema) is str else dump(schema),
                as_dict(structured(span.get("mcp.tool.annotations"))),
            )
        )


def _unwrap_message(value: object) -> object:
    """If a tool span gives its arguments or result as a chat message, its content; else `value`."""
    messages = [] if value is None else reply_of(value)
    if len(messages) != 1 or not any("role" in m for m in objects(structured(value))):
        return value
    content = messages[0].calls[0].arguments if messages[0].calls else messages[0].content
    return content.text if content.whole else None


def _model(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.name = parsed.name or span.text("gen_ai.request.model", "gen_ai.response.model")
    if parsed.lacks_prompt and (prompt := span.lazy(*_PROMPT)) is not None:
        parsed.fill_prompt(cache.read_prompt(prompt))
    if parsed.lacks_reply:
        value = span.get(*_REPLY)
        parsed.fill_reply(_bare_calls(value) or reply_of(value))
    if not parsed.system and (system := span.get("gen_ai.system_instructions")) is not None:
        parsed.system = system_of(system)
    if not parsed.finish and parsed.reply:
        parsed.finish = parsed.reply[-1].finish
    if not parsed.finish or parsed.finish == "stop":
        reasons = span.get("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
        parsed.finish = finish_reason(reasons) or parsed.finish


def _bare_calls(value: object) -> list[ChatMessage]:
    """The reply in `value`, if that is a JSON list of `{"tool.name", "tool.args"}` objects."""
    if type(value) is not str or not value.startswith('[{"tool.name"'):
        return []
    calls = tuple(
        Call("", str(call.get("tool.name")), arguments_of(call.get("tool.args")))
        for call in objects(structured(value))
    )
    return [ChatMessage("assistant", calls=calls)] if calls else []


def _tokens(span: Span) -> int | None:
    input_tokens = as_count(span.get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"))
    output_tokens = span.get("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    if input_tokens is None:
        return as_count(span.get("gen_ai.usage.total_tokens")) or as_count(output_tokens)
    if not _CACHE_KEYS.isdisjoint(span.attributes):
        # The input count should include cached tokens. If it is smaller than they are, it does not.
        cached = total(span.get(*_CACHE_READ), span.get(*_CACHE_WRITE)) or 0
        input_tokens += cached if cached > input_tokens else 0
    return input_tokens + (as_count(output_tokens) or 0)
