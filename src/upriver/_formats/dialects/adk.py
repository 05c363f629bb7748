"""Google's Agent Development Kit, which keeps Gemini's request and response as JSON."""

from typing import Any

from upriver._formats.dialects.draft import MODEL, OTHER, TOOL, Draft, Repeats, Role
from upriver._formats.span import Span
from upriver._messages.requests import prompt_of, reply_of
from upriver._messages.wrappers import sole
from upriver._text.json_values import as_dict, structured

_PREFIX = "gcp.vertex.agent."


def role(span: Span) -> Role | None:
    # One more span sums up the calls that were made at once; early releases had one for a result.
    if "(merged" in span.name or span.name.startswith("tool_response"):
        return OTHER
    return TOOL if _PREFIX + "tool_call_args" in span.attributes else MODEL


def fill(span: Span, draft: Draft, repeats: Repeats) -> None:
    if draft.role is TOOL:
        result = _captured(span, "tool_response")
        arguments = (
            span.get(_PREFIX + "tool_call_args") if result else _captured(span, "tool_call_args")
        )
        unwrapped = sole(structured(result), "result")
        draft.offer(arguments, unwrapped)
    elif draft.role is MODEL:
        request = structured(_captured(span, "llm_request"))
        draft.offer_prompt(prompt_of(request))
        draft.offer_reply(reply_of(_captured(span, "llm_response")))
        repeats.define(as_dict(as_dict(request).get("config")).get("tools"))


def _captured(span: Span, name: str) -> Any:
    """With capture off, ADK writes an empty object."""
    value = span.get(_PREFIX + name)
    return None if value in ("{}", {}) else value
