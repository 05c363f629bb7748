"""Claude Code's own spans, which are known by their names. Each turn is a trace.

claude_code.interaction                   the user's prompt
    claude_code.llm_request               a model call, without its prompt
    claude_code.tool                      a call; the event `tool.output` has its content
        claude_code.tool.blocked_on_user  whether it was allowed
        claude_code.tool.execution        whether it succeeded
"""

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span, decoded
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.usage import total
from upriver._messages.wrappers import text_content
from upriver._model import Status
from upriver._text.json_values import as_id, first

PREFIX = "claude_code."
_KINDS = {
    "interaction": AGENT,
    "llm_request": MODEL,
    "tool": TOOL,
    **dict.fromkeys(("tool.blocked_on_user", "tool.execution", "hook"), OTHER),
}
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
# The tools whose arguments are recorded without detailed tracing.
_ARGUMENTS = {
    "Bash": ("command",),
    "Read": ("file_path",),
    "Write": ("file_path", "content"),
    "Edit": ("file_path", "diff"),
}


def kind_of(span: Span) -> SpanKind | None:
    return _KINDS.get(span.name.removeprefix(PREFIX))


def fill(span: Span, parsed: ParsedSpan, _: TraceCache) -> None:
    parsed.agent = span.text("agent_id")
    if parsed.kind is AGENT:
        parsed.fill_io(span.get("user_prompt"))
    elif parsed.kind is MODEL:
        parsed.name, parsed.finish = span.text("model"), finish_reason(span.get("stop_reason"))
        parsed.tokens = total(*map(span.get, _TOKENS))
        if text := span.text("response.model_output"):
            parsed.fill_reply([ChatMessage("assistant", text_content(text))])
    elif parsed.kind is TOOL:
        _tool(span, parsed)


def add_outcome(child: Span, call: ParsedSpan) -> None:
    """Marks `call` as refused or as failed, if its `child` span says so."""
    if child.name == PREFIX + "tool.blocked_on_user" and child.text("decision") == "reject":
        call.refused = True
    elif child.name == PREFIX + "tool.execution" and str(child.get("success")).lower() == "false":
        call.span.status, call.span.message = Status.ERROR, child.text("error")


def _tool(span: Span, parsed: ParsedSpan) -> None:
    parsed.name, parsed.call_id = span.text("tool_name"), as_id(span.get("tool_use_id"))
    event = next((each.attributes for each in span.events if each.name == "tool.output"), {})
    fields = {key: decoded(value) for key, value in (span.attributes | event).items()}
    fields["command"] = first(fields, "full_command", "bash_command")
    parsed.fill_io(_detailed(span, "tool_input"), _detailed(span, "new_context"))
    keys = _ARGUMENTS.get(parsed.name, ())
    if keys and all(fields.get(key) is not None for key in keys):
        parsed.fill_io({key: fields[key] for key in keys})
    if event:  # that of a write has only what was written
        is_write = parsed.name in ("Write", "Edit")
        parsed.fill_io(output="" if is_write else fields.get("output", fields.get("content")))
    parsed.cut = any(key.endswith("_truncated") and value for key, value in fields.items())


def _detailed(span: Span, key: str) -> str | None:
    """An attribute of detailed tracing, without its first line, such as `[TOOL INPUT: Bash]`."""
    heading, _, text = span.text(key).partition("\n")
    return text if heading.startswith("[TOOL ") else None
