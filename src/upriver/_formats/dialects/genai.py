"""OpenTelemetry's GenAI and MCP conventions, under their old names and their current ones."""

from upriver._formats.dialects.draft import AGENT, MODEL, OTHER, TOOL, Draft, Repeats, Role
from upriver._formats.span import Span
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.requests import reply_of, system_of
from upriver._messages.usage import total
from upriver._messages.wrappers import arguments_of
from upriver._model import Call, Tool
from upriver._text.json_values import as_count, as_dict, as_id, objects, structured
from upriver._text.lenient_json import dump

_ROLES = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm"), MODEL),
    **dict.fromkeys(("chat.completions", "completion", "responses", "generate"), MODEL),
    **dict.fromkeys(("execute_tool", "tools/call", "retrieval"), TOOL),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), AGENT),
    **dict.fromkeys(("create_agent", "embeddings", "embedding", "execute_task"), OTHER),
    **dict.fromkeys(("agent_step", "execute_event_loop_cycle", "chain"), OTHER),
}
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.args"),
    *("gen_ai.tool.input", "gen_ai.tool.parameters", "gen_ai.retrieval.query.text"),
)
_RESULT = (
    *("gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output"),
    *("gen_ai.tool.response", "gen_ai.retrieval.documents", "gen_ai.output"),
)
_PROMPT = ("gen_ai.input.messages", "gen_ai.prompt", "gen_ai.request.messages", "gen_ai.input")
_REPLY = ("gen_ai.output.messages", "gen_ai.completion", "gen_ai.response.text", "gen_ai.output")
_CACHED = ("gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read.input_tokens")
_CACHING = ("gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_creation.input_tokens")
_CACHE_KEYS = frozenset(_CACHED + _CACHING)
_DETAILS = frozenset(
    {
        "gen_ai.tool.description",
        "gen_ai.tool.json_schema",
        "mcp.tool.annotations",
        "error.type",
        "gen_ai.tool.status",
    }
)


def role(span: Span) -> Role | None:
    if found := _ROLES.get(span.text("gen_ai.operation.name", "mcp.method.name")):
        return found
    if "gen_ai.tool.name" in span.attributes or span.text("mcp.method.name") == "tools/call":
        return TOOL
    return None


def fill(span: Span, draft: Draft, repeats: Repeats) -> None:
    if span.events or "events" in span.attributes:
        from upriver._formats.dialects import genai_events

        genai_events.fill(span, draft)
    if "gen_ai.agent.name" in span.attributes:
        draft.agent = draft.agent or span.text("gen_ai.agent.name")
    if draft.role is TOOL:
        _tool(span, draft, repeats)
        return
    if draft.tokens is None and draft.role is not OTHER:
        draft.tokens = _tokens(span)
    repeats.define(span.lazy("gen_ai.tool.definitions", "gen_ai.request.available_tools"))
    if draft.role is MODEL:
        _model(span, draft, repeats)
    else:
        draft.offer(span.lazy(*_PROMPT), span.lazy(*_REPLY))


def _tool(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.name = draft.name or span.text("gen_ai.tool.name", "mcp.tool.name")
    draft.call_id = draft.call_id or as_id(span.get("gen_ai.tool.call.id", "gen_ai.tool.call_id"))
    draft.offer(span.get(*_ARGUMENTS), span.get(*_RESULT))
    if draft.given is None or draft.returned is None:
        draft.offer(_carried(span.get(*_PROMPT)), _carried(span.get(*_REPLY)))
    if _DETAILS.isdisjoint(span.attributes):
        return
    if span.text("error.type") or span.text("gen_ai.tool.status") in ("error", "failed"):
        draft.failed = True
    if draft.name:
        schema = span.get("gen_ai.tool.json_schema") or ""
        repeats.describe(
            Tool(
                draft.name,
                span.text("gen_ai.tool.description"),
                schema if type(schema) is str else dump(schema),
                as_dict(structured(span.get("mcp.tool.annotations"))),
            )
        )


def _carried(value: object) -> object:
    """The arguments or the result that a tool's span gives in the form of a message."""
    messages = [] if value is None else reply_of(value)
    if len(messages) != 1 or not any("role" in m for m in objects(structured(value))):
        return value
    content = messages[0].calls[0].arguments if messages[0].calls else messages[0].content
    return content.text if content.whole else None


def _model(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.name = draft.name or span.text("gen_ai.request.model", "gen_ai.response.model")
    if draft.lacks_prompt and (prompt := span.lazy(*_PROMPT)) is not None:
        draft.offer_prompt(repeats.prompt(prompt))
    if draft.lacks_reply:
        value = span.get(*_REPLY)
        draft.offer_reply(_bare_calls(value) or reply_of(value))
    if not draft.system and (system := span.get("gen_ai.system_instructions")) is not None:
        draft.system = system_of(system)
    if not draft.finish and draft.reply:
        draft.finish = draft.reply[-1].finish
    if not draft.finish or draft.finish == "stop":
        reasons = span.get("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
        draft.finish = finish_reason(reasons) or draft.finish


def _bare_calls(value: object) -> list[ChatMessage]:
    """A reply that is only a list of calls, under the names of the tool attributes."""
    if type(value) is not str or not value.startswith('[{"tool.name"'):
        return []
    calls = tuple(
        Call("", str(call.get("tool.name")), arguments_of(call.get("tool.args")))
        for call in objects(structured(value))
    )
    return [ChatMessage("assistant", calls=calls)] if calls else []


def _tokens(span: Span) -> int | None:
    read = as_count(span.get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"))
    written = span.get("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    if read is None:
        return as_count(span.get("gen_ai.usage.total_tokens")) or as_count(written)
    if not _CACHE_KEYS.isdisjoint(span.attributes):
        # The input should include these. One that is smaller than they are plainly does not.
        cached = total(span.get(*_CACHED), span.get(*_CACHING)) or 0
        read += cached if cached > read else 0
    return read + (as_count(written) or 0)
