"""Guesses the kind of a span that no dialect could classify, from its name and its content."""

import re

from upriver._formats.dialects.parsed_span import MODEL, TOOL, SpanKind
from upriver._formats.dialects.plain import has_content
from upriver._formats.span import Span

_TOOL_SPAN = (
    r"(?:execute_tool|running tool|(?:MCP \w+ )?tools/call|tool_call|tool)[ .:_]+"
    r"\[?'?([^\]']+)'?\]?|(.+)\.tool"
)
_MODEL_WORDS = r"(?i)(?<![a-z])(?:llm|chat|completions?|generation|model)(?![a-z])"
_MODEL_SIGNS = (
    *("gen_ai.prompt", "gen_ai.completion", "gen_ai.input.", "gen_ai.usage.", "llm.input"),
    *("llm.output", "llm.token_count", "llm.model", "usage"),
)
_RETRIEVAL_WORDS = (
    r"(?i)retriev(?:e|al)|(?:search|recall|load|query|get)[_. ]?memor|memory[_. ]?(?:search|recall)"
    r"|(?:similarity|vector|semantic)[_. ]?search"
)
# A span with such a name fetches documents, even if it does not show them.
_PLAIN_RETRIEVAL = (
    r"(?i)retriever|retriev\w{1,2}[_. ]?(?:doc|context|chunk|passage|memor|knowledge)"
    r"|(?:similarity|vector)[_. ]?search|Agent ?Runtime\.Retrieve$"
)
_SOURCE_WORDS = r"(?i)search|look_?up|docs|document|context|knowledge|memor|passage|chunk|\brag\b"


def guess_kind(span: Span, may_be_tool: bool) -> SpanKind | None:
    if any(key.startswith(_MODEL_SIGNS) for key in span.attributes):
        return MODEL
    if any(event.name.startswith("gen_ai.") for event in span.events):
        return MODEL
    if not span.attributes or not has_content(span):
        return None
    if tool_name(span.name):
        return TOOL
    if not may_be_tool:
        return None
    return MODEL if re.search(_MODEL_WORDS, span.name) else TOOL


def is_named_as_retrieval(span: Span) -> bool:
    return re.search(_RETRIEVAL_WORDS, span.name[:200]) is not None


def is_plainly_retrieval(span: Span) -> bool:
    return re.search(_PLAIN_RETRIEVAL, span.name[:200]) is not None


def may_be_retrieval(span: Span) -> bool:
    return re.search(_SOURCE_WORDS, span.name[:200]) is not None


def tool_name(span_name: str) -> str:
    """The tool in a span's name, such as `execute_tool search`; empty if it names none."""
    found = re.fullmatch(_TOOL_SPAN, span_name[:200])
    return (found[1] or found[2]) if found else ""
