"""OpenInference, which Phoenix and Arize define, and most frameworks have an instrumentor for."""

from typing import Any

from upriver._formats.dialects.draft import AGENT, MODEL, OTHER, TOOL, Draft, Repeats, Role
from upriver._formats.span import Span
from upriver._messages.message import ChatMessage, extend, finish_reason
from upriver._messages.message import Role as Speaker
from upriver._messages.reading import read_messages
from upriver._messages.usage import total
from upriver._messages.wrappers import PLACEHOLDERS
from upriver._model import Tool
from upriver._text.json_values import Json, as_count, as_dict, as_id, as_text, objects, structured
from upriver._text.lenient_json import dump

_ROLES = {"LLM": MODEL, "TOOL": TOOL, "RETRIEVER": TOOL, "AGENT": AGENT}


def role(span: Span) -> Role | None:
    kind = span.text("openinference.span.kind").upper()
    if kind == "TOOL" and span.name.startswith("handoff") and "tool.name" not in span.attributes:
        return OTHER  # the model's request for it is the message between the agents
    if kind == "LLM" and "._prepare_" in span.name:
        return OTHER  # LlamaIndex puts a request together under this kind
    return _ROLES.get(kind, OTHER) if kind not in ("", "UNKNOWN") else None


def fill(span: Span, draft: Draft, repeats: Repeats) -> None:
    if draft.role is OTHER:
        return
    metadata = as_dict(structured(span.get("metadata")))
    draft.agent = draft.agent or span.text("agent.name") or as_text(metadata.get("lc_agent_name"))
    if draft.role is TOOL:
        call_id = span.get("tool.id", "tool_call.id") or metadata.get("lc_tool_call_id")
        draft.call_id = draft.call_id or as_id(call_id)
        _tool(span, draft, repeats)
        return
    if draft.tokens is None:
        counts = span.get("llm.token_count.prompt"), span.get("llm.token_count.completion")
        draft.tokens = total(*counts) or as_count(span.get("llm.token_count.total"))
    if draft.role is MODEL:
        _model(span, draft, repeats)


def _tool(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.name = draft.name or span.text("tool.name", "tool_call.function.name")
    documents = [as_dict(row.get("document")) for row in objects(span.rows("retrieval.documents"))]
    if any("content" in document for document in documents):
        draft.offer(returned="\n\n".join(as_text(d.get("content")) for d in documents))
    draft.offer(span.get("input.value", "tool_call.function.arguments"), span.get("output.value"))
    # Some instrumentors give the schema under this name, and others the arguments.
    parameters = as_dict(structured(span.get("tool.parameters")))
    is_schema = "properties" in parameters or all(type(v) is dict for v in parameters.values())
    if not is_schema:
        draft.offer(given=parameters)
    if draft.name:
        schema = dump(parameters) if "properties" in parameters else ""
        repeats.describe(Tool(draft.name, span.text("tool.description"), schema))


def _model(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.name = draft.name or span.text("llm.model_name")
    draft.finish = draft.finish or finish_reason(span.get("llm.finish_reason"))
    if draft.lacks_prompt:
        draft.offer_prompt(_messages(span, "llm.input_messages", "user"))
    if draft.lacks_reply:
        reply: list[ChatMessage] = []
        extend(reply, _messages(span, "llm.output_messages", "assistant"))
        draft.offer_reply(reply)
    rows = objects(span.rows("llm.tools"))
    repeats.define([as_dict(row.get("tool")).get("json_schema") for row in rows] or None)


def _messages(span: Span, key: str, default: Speaker) -> list[ChatMessage]:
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
