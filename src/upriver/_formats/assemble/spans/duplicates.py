"""Tells whether two spans report one call: a framework, a client and a server may trace it."""

import re

from upriver._formats.assemble.indirect_calls import dispatched_call
from upriver._formats.dialects.parsed_span import ParsedSpan
from upriver._formats.span import Span
from upriver._messages.wrappers import arguments_of


def is_mcp(parsed: ParsedSpan) -> bool:
    """Whether an MCP client or server wrote this span, and not the agent's framework."""
    span = parsed.span
    return "mcp.method.name" in span.attributes or span.scope.endswith("mcp")


def is_same_nested_call(outer: ParsedSpan, inner: ParsedSpan, *, only: bool) -> bool:
    """Whether a tool span and one inside it are one call. `only` says that it has no sibling.

    A framework may give an MCP tool another name, so the only MCP span in a call is that call,
    unless it has arguments of its own.
    """
    if outer.call_id and inner.call_id and not is_mcp(inner):
        return outer.call_id == inner.call_id
    if outer.retrieves and inner.retrieves:
        return only or inner.output is None
    name = dispatched_call(outer.name, arguments_of(outer.input))[0]
    return is_same_tool(name, inner.name) or (only and is_mcp(inner) and inner.input is None)


def is_same_tool_call(one: ParsedSpan, other: ParsedSpan) -> bool:
    """Whether two tool spans, of which neither is inside the other, are one call."""
    if not overlap(one.span, other.span) or not is_same_tool(one.name, other.name):
        return False
    if is_mcp(one) != is_mcp(other):
        return one.input is None or other.input is None or _same_input(one, other)
    return bool(one.call_id) and one.call_id == other.call_id


def is_same_tool(name: str, other: str) -> bool:
    """Whether the names are equal, or one is the other behind a server's prefix."""
    short, long = sorted((re.sub(r"[./-]", "_", each) for each in (name, other)), key=len)
    return long == short or long.endswith("_" + short)


def overlap(one: Span, other: Span) -> bool:
    """Whether two tracers' spans overlap in time. `other` is the one that starts later."""
    differ = one.name != other.name or one.scope != other.scope
    return differ and (other.start or 0) < (one.end or 0)


def _same_input(one: ParsedSpan, other: ParsedSpan) -> bool:
    # An MCP span may have the whole request, with the tool's name beside its arguments.
    given = (dispatched_call("mcp", arguments_of(parsed.input))[1] for parsed in (one, other))
    return len({content.text.replace(" ", "") for content in given}) == 1
