"""Spans that say little more than their type, their input and their output.

That is what Langfuse, LangSmith, MLflow, Braintrust, Mastra and Haystack record, and what people
write by hand. It also completes the other dialects, where a raw request stands beside them.
"""

from typing import Any

from upriver._formats.dialects.draft import AGENT, MODEL, OTHER, TOOL, Draft, Repeats, Role
from upriver._formats.span import Span
from upriver._messages.requests import prompt_of, reply_of
from upriver._messages.usage import tokens_of
from upriver._model import Tool
from upriver._text.json_values import as_dict, as_id, first, structured

_TYPE = (
    *("span.type", "span_type", "langsmith.span.kind", "langfuse.observation.type"),
    *("mlflow.spanType", "mastra.span.type", "braintrust.span.type", "spring.ai.kind"),
    *("haystack.component.type", "type", "kind"),
)
_WORDS = {
    MODEL: "llm generation chat chat_model model model_generation llm_generation llm_call",
    TOOL: "tool function tool_call mcp_tool_call client_tool_call "
    "provider_tool_call retriever retrieval",
    AGENT: "agent agent_run workflow workflow_run",
    OTHER: "span chain event embedding prompt parser guardrail evaluator task model_step "
    "model_chunk advisor chat_client",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_TOOL_NAME = (
    "tool.name",
    "tool_name",
    "tool",
    "spring.ai.tool.definition.name",
    "haystack.tool.name",
)
_MODEL_SIGNS = ("request_data", "haystack.agent.step.llm.input")
_INPUT = (
    *("input.value", "input", "inputs", "langfuse.observation.input", "mlflow.spanInputs"),
    *("braintrust.input_json", "request_data", "llm.input"),
    *("llm.prompt", "prompt"),
)
_OUTPUT = (
    *("output.value", "output", "outputs", "langfuse.observation.output", "mlflow.spanOutputs"),
    *("braintrust.output_json", "response_data", "llm.output"),
    *("llm.response", "llm.completion", "completion", "response"),
)
_ARGUMENTS = (
    *("tool.arguments", "tool.args", "tool.input", "tool_input", "tool_args", "arguments", "args"),
    *("spring.ai.tool.call.arguments", *_INPUT, "tool_parameters"),
)
_RESULT = (
    *("tool.result", "tool.output", "tool_output", "tool_result", "tool_response", "result"),
    *("spring.ai.tool.call.result", *_OUTPUT),
)


def role(span: Span) -> Role | None:
    if span.lazy(*_TOOL_NAME) is not None:
        return TOOL
    word = span.text(*_TYPE).strip('"').lower()
    is_model = word.endswith("generator") or span.lazy(*_MODEL_SIGNS) is not None
    return MODEL if is_model else _ROLES.get(word)


def has_content(span: Span) -> bool:
    return span.lazy(*_ARGUMENTS, *_RESULT) is not None


def fill(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.agent = draft.agent or span.text("agent.name", "agent")
    if draft.role is TOOL:
        _tool(span, draft, repeats)
    elif draft.role is MODEL:
        _model(span, draft, repeats)
    else:
        draft.offer(span.lazy(*_INPUT), span.lazy(*_OUTPUT))
    if draft.tokens is None and draft.role in (MODEL, AGENT):
        usage = span.get("usage", "langfuse.observation.usage_details", "mlflow.chat.tokenUsage")
        draft.tokens = tokens_of(structured(usage))


def _tool(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.name = draft.name or span.text(*_TOOL_NAME)
    draft.call_id = draft.call_id or as_id(
        span.get("tool.call_id", "tool_call_id", "haystack.tool.call.id")
    )
    draft.failed |= span.get("haystack.tool.error") is True
    draft.offer(span.get(*_ARGUMENTS), span.get(*_RESULT))
    draft.offer(_by_suffix(span, ".input"), _by_suffix(span, ".output"))
    if "openinference.span.kind" not in span.attributes:  # there it may be the tool's schema
        draft.offer(given=span.get("tool.parameters"))
    if description := span.text("tool.description", "spring.ai.tool.definition.description"):
        repeats.describe(Tool(draft.name or span.name, description))


def _model(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.name = draft.name or span.text("model", "llm.model")
    if draft.lacks_prompt:
        request = structured(span.get(*_INPUT) or _by_suffix(span, ".input"))
        draft.offer_prompt(prompt_of(request))
        repeats.define(first(as_dict(request), "tools", "functions"))
    repeats.define(span.get("tools"))
    if draft.lacks_reply or not draft.finish or draft.tokens is None:
        reply = reply_of(span.get(*_OUTPUT) or _by_suffix(span, ".output"))
        draft.offer_reply(reply)
        if reply:
            draft.finish = draft.finish or reply[-1].finish
            if draft.tokens is None and "usage" not in span.attributes:
                draft.tokens = reply[-1].tokens


def _by_suffix(span: Span, suffix: str) -> Any:
    """Two frameworks name these after the span's type, as in `mastra.tool_call.input`."""
    own = (key for key in span.attributes if key.startswith(("mastra.", "haystack.")))
    return span.get(*(key for key in own if key.endswith(suffix)))
