"""Spans that give little more than a type, an input and an output.

Langfuse, LangSmith, MLflow, Braintrust, Mastra and Haystack write such spans, as do people by
hand. This dialect also fills what another one left empty, if the span has the raw request too.
"""

from itertools import takewhile
from typing import Any

from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import AGENT, MODEL, OTHER, TOOL, ParsedSpan, SpanKind
from upriver._formats.span import Span
from upriver._messages.requests import prompt_of, reply_of, system_of
from upriver._messages.usage import tokens_of
from upriver._model import Tool
from upriver._text.json_values import as_dict, as_id, as_list, first
from upriver._text.lenient_json import structured

_TYPE = (
    *("span.type", "span_type", "langsmith.span.kind", "langfuse.observation.type"),
    *("mlflow.spanType", "mastra.span.type", "braintrust.span.type", "spring.ai.kind"),
    *("haystack.component.type", "type", "kind"),
)
_RETRIEVALS = ("retriever", "retrieval", "memory", "rag_vector_operation")
_WORDS = {
    MODEL: "llm generation chat chat_model model model_generation llm_generation llm_call",
    TOOL: "tool function tool_call mcp_tool_call client_tool_call "
    "provider_tool_call " + " ".join(_RETRIEVALS),
    AGENT: "agent agent_run workflow workflow_run",
    OTHER: "span chain event embedding prompt parser guardrail evaluator task model_step "
    "model_chunk advisor chat_client reranker general score eval review automation facet "
    "preprocessor classifier",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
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


def kind_of(span: Span) -> SpanKind | None:
    if span.lazy(*_TOOL_NAME) is not None:
        return TOOL
    word = span.text(*_TYPE).strip('"').lower()
    is_model = word.endswith("generator") or span.lazy(*_MODEL_SIGNS) is not None
    return MODEL if is_model else TOOL if word.endswith("retriever") else _KINDS.get(word)


def has_content(span: Span) -> bool:
    return span.lazy(*_ARGUMENTS, *_RESULT) is not None


def fill(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.agent = parsed.agent or span.text("agent.name", "agent")
    if parsed.kind is TOOL:
        _tool(span, parsed, cache)
    elif parsed.kind is MODEL:
        _model(span, parsed, cache)
    else:
        parsed.fill_io(span.lazy(*_INPUT), span.lazy(*_OUTPUT))
    if parsed.tokens is None and parsed.kind in (MODEL, AGENT):
        usage = span.get("usage", "langfuse.observation.usage_details", "mlflow.chat.tokenUsage")
        parsed.tokens = tokens_of(structured(usage))


def _tool(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.name = parsed.name or span.text(*_TOOL_NAME)
    parsed.retrieves |= span.text(*_TYPE).strip('"').lower().endswith(_RETRIEVALS)
    parsed.call_id = parsed.call_id or as_id(
        span.get("tool.call_id", "tool_call_id", "haystack.tool.call.id")
    )
    parsed.failed |= span.get("haystack.tool.error") is True
    parsed.fill_io(span.get(*_ARGUMENTS), span.get(*_RESULT))
    parsed.fill_io(_by_suffix(span, ".input"), _by_suffix(span, ".output"))
    if "openinference.span.kind" not in span.attributes:  # there it may be the tool's schema
        parsed.fill_io(input=span.get("tool.parameters"))
    if description := span.text("tool.description", "spring.ai.tool.definition.description"):
        cache.add_tool(Tool(parsed.name or span.name, description))


def _model(span: Span, parsed: ParsedSpan, cache: TraceCache) -> None:
    parsed.name = parsed.name or span.text("model", "llm.model", "mlflow.llm.model").strip('"')
    if parsed.lacks_prompt:
        request = structured(span.get(*_INPUT) or _by_suffix(span, ".input"))
        parsed.fill_prompt(prompt_of(request))
        cache.add_definitions(first(as_dict(request), "tools", "functions") or _listed(request))
    if not parsed.system and "instructions" in span.attributes:
        parsed.system = system_of(span.get("instructions"))
    cache.add_definitions(span.get("tools", "mlflow.chat.tools"))
    if parsed.lacks_reply or not parsed.finish or parsed.tokens is None:
        reply = reply_of(span.get(*_OUTPUT) or _by_suffix(span, ".output"))
        parsed.fill_reply(reply)
        if reply:
            parsed.finish = parsed.finish or reply[-1].finish
            if parsed.tokens is None and "usage" not in span.attributes:
                parsed.tokens = reply[-1].tokens


def _listed(request: Any) -> list[Any] | None:
    """The tools' definitions that Langfuse lists at the end of the messages."""
    contents = (as_dict(as_dict(m).get("content")) for m in reversed(as_list(request)))
    return list(takewhile(lambda content: "function" in content, contents))[::-1] or None


def _by_suffix(span: Span, suffix: str) -> Any:
    """The Mastra or Haystack attribute that ends in `suffix`, such as `mastra.tool_call.input`."""
    own = (key for key in span.attributes if key.startswith(("mastra.", "haystack.")))
    return span.get(*(key for key in own if key.endswith(suffix)))
