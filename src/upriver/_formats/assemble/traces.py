"""From the spans of a trace to a run."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct

from upriver._formats.assemble.span_tree import Tree
from upriver._formats.assemble.steps import assemble
from upriver._formats.dialects.draft import TOOL, Draft, Repeats
from upriver._formats.reader import Trace
from upriver._formats.span import Span
from upriver._model import Run

_HELD = 4096  # traces of a single call that wait for the rest of their conversation


class Found(Struct):
    run: Run
    traces: tuple[str, ...] = ()  # the ids of the traces that it was made from
    rooted: bool = True  # whether a span with no parent was among them
    blank: bool = False  # it has spans, but no step


class _Read(Struct):
    trace: Trace
    tree: Tree
    repeats: Repeats


def runs_of(items: Iterable[Run | Trace]) -> Iterator[Found]:
    """Blank traces get dropped, so one that alone knows of damage does not count as blank."""
    witness, reported = None, False
    for found in _all_runs(items):
        if found.run.gaps and found.blank and witness is None:
            witness = found
            continue
        reported = reported or (bool(found.run.gaps) and not found.blank)
        yield found
    if witness is not None:
        witness.blank = reported
        yield witness


def _all_runs(items: Iterable[Run | Trace]) -> Iterator[Found]:
    single_calls: list[_Read] = []
    for item in items:
        if isinstance(item, Run):
            # A receiver gives every trace a chain, those with no step too.
            is_blank = not item.steps and item.chain is not None and not item.chain.cause
            yield Found(item, blank=is_blank)
            continue
        read = _read(item)
        if len(read.tree.steps) != 1:
            found = _found(read, (item.id,))
            del read  # the caller's work on the run can reuse the memory of its spans
            item.spans.clear()
            yield found
            continue
        single_calls.append(read)
        if len(single_calls) == _HELD:
            yield from _conversations(single_calls)
            single_calls = []
    yield from _conversations(single_calls)


def _read(trace: Trace) -> _Read:
    repeats = Repeats()
    return _Read(trace, Tree(_distinct(trace.spans), repeats), repeats)


def _found(read: _Read, ids: tuple[str, ...]) -> Found:
    trace = read.trace
    run = Run(trace.id or "trace", trace.file, tools=read.repeats.tools, container=trace.container)
    run.gaps += dict.fromkeys(trace.gaps)
    assemble(run, read.tree)
    rooted = any(not span.parent and not span.partial for span in trace.spans)
    return Found(run, tuple(filter(None, ids)), rooted, blank=not run.steps)


def _distinct(spans: list[Span]) -> list[Span]:
    """Each span once, in an order that does not depend on the file's, if the spans have times."""
    by_id: dict[str, Span] = {}
    found = []
    for number, span in enumerate(sorted(spans, key=attrgetter("partial")), 1):
        span.id = span.id or f"span-{number}"
        known = by_id.setdefault(span.id, span)
        if known is not span and (span.partial or _is_repeat(known, span)):
            known.absorb(span)
        else:
            found.append(span)
    for span in found:
        if len(span.events) > 1 and span.events[-1].time:
            _order_records(span)
    return sorted(found, key=lambda s: (s.start, s.end or 0, s.id) if s.start else (0, 0, ""))


def _is_repeat(one: Span, other: Span) -> bool:
    same_time = one.start == other.start and (one.start or one.attributes == other.attributes)
    return bool(same_time) and one.name == other.name


def _order_records(span: Span) -> None:
    """Log records come in any order, and twice if their export was retried."""
    span.events.sort(key=lambda event: event.time or 0)
    events = span.events
    span.events = [e for n, e in enumerate(events) if not (n and e.time and e == events[n - 1])]
    if span.partial:
        span.start = events[0].time


def _conversations(reads: list[_Read]) -> Iterator[Found]:
    """With no span around them, the calls of one tool loop are each a trace. This joins them."""
    groups: list[list[_Read]] = []
    waiting: dict[str, tuple[Draft, list[_Read]]] = {}  # by the id of a call that was asked for
    for read in sorted(reads, key=lambda r: (r.tree.steps[0].span.start or 0, r.trace.id)):
        step = read.tree.steps[0]
        asker, group = waiting.get(_answered(step), (None, []))
        if asker is None or not _continues(step, asker):
            groups.append(group := [])
        group.append(read)
        waiting.update((c.id, (step, group)) for said in step.reply for c in said.calls if c.id)
    for group in groups:
        first = group[0].trace
        spans = [span for read in group for span in read.trace.spans]
        gaps = [gap for read in group for gap in read.trace.gaps]
        whole = Trace(first.id, first.file, first.container, spans, gaps)
        yield _found(_read(whole) if group[1:] else group[0], tuple(r.trace.id for r in group))


def _answered(step: Draft) -> str:
    return step.prompt[-1].call_id if step.prompt else step.call_id


def _continues(step: Draft, asker: Draft) -> bool:
    if step.role is TOOL:
        return True
    return step.prompt[0].role == "tool" or step.prompt[: len(asker.prompt)] == asker.prompt
