"""What Pydantic AI adds to the GenAI conventions, and the names that its early releases used."""

from upriver._formats.dialects.draft import AGENT, TOOL, Draft, Repeats, Role
from upriver._formats.span import Span
from upriver._text.json_values import as_dict, structured

_HISTORY = ("pydantic_ai.all_messages", "all_messages_events")


def role(span: Span) -> Role | None:
    return AGENT if span.lazy(*_HISTORY, "final_result") is not None else None


def fill(span: Span, draft: Draft, repeats: Repeats) -> None:
    draft.agent = draft.agent or span.text("agent_name")
    if draft.role is TOOL:
        draft.offer(span.get("tool_arguments"), span.get("tool_response"))
    elif draft.role is AGENT:
        draft.offer(span.lazy(*_HISTORY), span.lazy("final_result"))
    elif "gen_ai.tool.definitions" not in span.attributes:
        parameters = as_dict(structured(span.get("model_request_parameters")))
        repeats.define(parameters.get("function_tools"))
