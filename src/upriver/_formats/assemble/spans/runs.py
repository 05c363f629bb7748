"""Turns traces into runs: removes duplicate spans, and joins traces that are one conversation."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import attrgetter

from msgspec import Struct

from upriver._formats.assemble.assembled_run import AssembledRun, passed_through
from upriver._formats.assemble.spans.duplicates import is_mcp, is_same_tool
from upriver._formats.assemble.spans.steps import fill_run
from upriver._formats.assemble.spans.tree import SpanTree
from upriver._formats.dialects.cache import TraceCache
from upriver._formats.dialects.parsed_span import TOOL, ParsedSpan
from upriver._formats.span import Span, Trace
from upriver._model import Run

_MAX_PENDING = 4096  # how many traces of one call are held back to be joined
_Interval = tuple[str, int, int]  # a step's name, start and end


class _ParsedTrace(Struct):
    trace: Trace
    tree: SpanTree
    cache: TraceCache


def assembled(items: Iterable[Run | Trace]) -> Iterator[AssembledRun]:
    """A run for each trace in `items`, or for several that are joined. Runs pass through."""
    single_calls: list[_ParsedTrace] = []
    calls: deque[_Interval] = deque(maxlen=_MAX_PENDING)
    for item in items:
        if isinstance(item, Run):
            yield passed_through(item)
            continue
        parsed = _parse(item)
        if len(parsed.tree.steps) != 1:
            found = _assemble(parsed, (item.id,))
            calls += [(s.name, s.start or 0, s.end or 0) for s in found.run.steps]
            del parsed  # frees the spans before the caller works on the run
            item.spans.clear()
            yield found
            continue
        single_calls.append(parsed)
        if len(single_calls) == _MAX_PENDING:
            yield from _join_single_calls(_without_mcp_copies(single_calls, calls))
            single_calls = []
    yield from _join_single_calls(_without_mcp_copies(single_calls, calls))


def _without_mcp_copies(
    traces: list[_ParsedTrace], calls: Iterable[_Interval]
) -> list[_ParsedTrace]:
    """`traces`, less MCP spans that lost their parent and that ran during a call of their tool."""

    def is_copy(step: ParsedSpan) -> bool:
        start = step.span.start or 0
        during = (name for name, begin, end in calls if begin <= start < end)
        return is_mcp(step) and any(is_same_tool(name, step.name) for name in during)

    return [each for each in traces if each.trace.gaps or not is_copy(each.tree.steps[0])]


def _parse(trace: Trace) -> _ParsedTrace:
    cache = TraceCache()
    return _ParsedTrace(trace, SpanTree(_deduplicate(trace.spans), cache), cache)


def _assemble(parsed: _ParsedTrace, ids: tuple[str, ...]) -> AssembledRun:
    trace = parsed.trace
    run = Run(trace.id or "trace", trace.file, tools=parsed.cache.tools, container=trace.container)
    run.gaps += dict.fromkeys(trace.gaps)
    fill_run(run, parsed.tree)
    rooted = any(not span.parent and not span.partial for span in trace.spans)
    return AssembledRun(run, tuple(filter(None, ids)), rooted, blank=not run.steps)


def _deduplicate(spans: list[Span]) -> list[Span]:
    """Each span once, sorted by time, so that the order in the file does not matter."""
    by_id: dict[str, Span] = {}
    found = []
    for number, span in enumerate(sorted(spans, key=attrgetter("partial")), 1):
        span.id = span.id or f"span-{number}"
        known = by_id.setdefault(span.id, span)
        if known is not span and (span.partial or _is_duplicate(known, span)):
            known.merge(span)
        else:
            found.append(span)
    for span in found:
        if len(span.events) > 1 and span.events[-1].time:
            _order_records(span)
    return sorted(found, key=lambda s: (s.start, s.end or 0, s.id) if s.start else (0, 0, ""))


def _is_duplicate(one: Span, other: Span) -> bool:
    same_time = one.start == other.start and (one.start or one.attributes == other.attributes)
    return bool(same_time) and one.name == other.name


def _order_records(span: Span) -> None:
    """Sorts a span's events by time, and drops those that a retried export sent twice."""
    span.events.sort(key=lambda event: event.time or 0)
    events = span.events
    span.events = [e for n, e in enumerate(events) if not (n and e.time and e == events[n - 1])]
    if span.partial:
        span.start = events[0].time


def _join_single_calls(traces: list[_ParsedTrace]) -> Iterator[AssembledRun]:
    """Joins traces of one call each into runs, where one continues another.

    Without a parent span, each call of a tool loop is exported as a trace of its own.
    """
    groups: list[list[_ParsedTrace]] = []
    waiting: dict[str, tuple[ParsedSpan, list[_ParsedTrace]]] = {}  # by the id of a requested call
    for parsed in sorted(traces, key=lambda r: (r.tree.steps[0].span.start or 0, r.trace.id)):
        step = parsed.tree.steps[0]
        known = [waiting[call] for call in _answered_call_ids(step) if call in waiting]
        earlier = {id(g): g for requester, g in known if g and _continues(step, requester)}
        group, *others = earlier.values() or [[]]
        if not group:
            groups.append(group)
        for other in others:  # a model call without its prompt had begun a group of its own
            group += other
            other.clear()
        group.append(parsed)
        waiting.update(
            (c.id, (step, group)) for message in step.reply for c in message.calls if c.id
        )
    for group in groups:  # a tool whose clock is behind came before its request
        lone = group[0].tree.steps[0] if len(group) == 1 else None
        if lone and lone.kind is TOOL and (later := waiting.get(lone.call_id)) and later[1]:
            later[1].append(group.pop())
    for group in filter(None, groups):
        first = group[0].trace
        spans = [span for parsed in group for span in parsed.trace.spans]
        gaps = [gap for parsed in group for gap in parsed.trace.gaps]
        whole = Trace(first.id, first.file, first.container, spans, gaps)
        yield _assemble(_parse(whole) if group[1:] else group[0], tuple(r.trace.id for r in group))


def _answered_call_ids(step: ParsedSpan) -> list[str]:
    """The calls that a tool span carries out, or whose results a prompt has in its last turn."""
    turn = takewhile(lambda message: message.role != "user", step.prompt[:-65:-1])
    return [message.call_id for message in turn if message.call_id][::-1] or [step.call_id]


def _continues(step: ParsedSpan, requester: ParsedSpan) -> bool:
    if step.kind is TOOL or not step.prompt:
        return True
    return step.prompt[0].role == "tool" or step.prompt[: len(requester.prompt)] == requester.prompt
