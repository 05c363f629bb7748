"""Puts the steps of a trace in order: by call ids and histories first, and by clocks last.

Tools often run on other hosts than the model's client, and the clocks of two hosts differ.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from heapq import heapify, heappop, heappush

from upriver._formats.assemble.retrieved import RetrievedText
from upriver._formats.dialects.parsed_span import MODEL, TOOL, ParsedSpan
from upriver._messages.wrappers import result_of, span_arguments
from upriver._model import Call
from upriver._text.lenient_json import dump, parse

Edge = tuple[ParsedSpan, ParsedSpan]  # the first came before the second

_TOLERANCE = 250_000_000  # nanoseconds by which a span may seem to start before its parent


class Order:
    """`steps` come by the clocks. `callers` has the tool call that each one ran inside."""

    def __init__(self, steps: list[ParsedSpan], callers: dict[ParsedSpan, ParsedSpan]) -> None:
        self._steps, self._callers = steps, callers
        self._models = [step for step in steps if step.kind is MODEL]
        self._requesters: dict[str, ParsedSpan | None] = {}  # by call id; None if it repeats
        for model in self._models:
            for message in model.reply:
                for call in message.calls:
                    self._requesters[call.id] = None if call.id in self._requesters else model
        self._requesters.pop("", None)
        self._requested_by = self._match_tools()

    def sorted(self) -> list[ParsedSpan]:
        """The steps, with each held back until those that are known to precede it have come.

        Times that contradict this order are corrected.
        """
        position = {step: number for number, step in enumerate(self._steps)}
        edges = list(self._edges())
        if all(position[earlier] < position[later] for earlier, later in edges):
            return self._steps
        nested = [(self._callers[s], s) for s in self._steps if self._callers.get(s) in position]
        found = _topological(self._steps, position, edges + nested)
        found = found or _topological(self._steps, position, edges)
        _correct_times(found, edges)
        return found or self._steps

    def unplaced(self, parents: dict[ParsedSpan, ParsedSpan | None]) -> ParsedSpan | None:
        """A tool call whose clock is plainly wrong, and that no model call is known to precede."""
        for step in self._steps if len(self._steps) > 1 else ():
            parent = parents[step]
            if step.kind is not TOOL or parent is None or step in self._requested_by:
                continue
            if step.span.start and step.span.start + _TOLERANCE < (parent.span.start or 0):
                return step
        return None

    def _match_tools(self) -> dict[ParsedSpan, ParsedSpan]:
        """The model call that asked for each tool call, by its id, or else by its arguments."""
        found, unmatched = {}, defaultdict(list)
        for step in self._steps:
            if step.kind is TOOL and (model := self._requesters.get(step.call_id)):
                found[step] = model
            elif step.kind is TOOL and not step.retrieves:
                unmatched[step.name].append(step)
        if not unmatched:
            return found
        requests: defaultdict[str, list[tuple[ParsedSpan, Call]]] = defaultdict(list)
        taken = {step.call_id for step in found}
        for model in self._models:
            for call in (c for message in model.reply for c in message.calls):
                if call.tool in unmatched and call.id not in taken:
                    requests[call.tool].append((model, call))
        for name, asked in requests.items():
            found.update(_paired(unmatched[name], asked))
        return found

    def _edges(self) -> Iterator[Edge]:
        consumers: dict[ParsedSpan, ParsedSpan] = {}  # the first call to get a reply's results
        for model in self._models:
            requester = self._answered_by(model)
            if requester is not None and requester is not model:
                consumers.setdefault(requester, model)
                yield requester, model
        for tool, requester in self._requested_by.items():
            yield requester, tool
            consumer = consumers.get(requester)
            by_id = bool(self._requesters.get(tool.call_id))
            has_result = consumer and (not by_id or _has_result(consumer, tool.call_id))
            if consumer and has_result and self._callers.get(consumer) is not tool:
                yield tool, consumer
        yield from self._late_retrieval()

    def _answered_by(self, model: ParsedSpan) -> ParsedSpan | None:
        """The model call whose request is answered by the result that ends `model`'s prompt."""
        if not model.prompt or model.prompt[-1].role != "tool":
            return None
        if requester := self._requesters.get(model.prompt[-1].call_id):
            return requester
        calls = next((message.calls for message in model.prompt[:-65:-1] if message.calls), ())
        return self._by_content.get(_content(calls[-1])) if calls else None

    @cached_property
    def _by_content(self) -> dict[tuple[str, str], ParsedSpan | None]:
        """As `_requesters`, by tool and arguments, for calls whose ids are missing or repeat."""
        found: dict[tuple[str, str], ParsedSpan | None] = {}
        for model in self._models:
            for key in (_content(call) for message in model.reply for call in message.calls):
                found[key] = None if key in found else model
        return found

    def _late_retrieval(self) -> Iterator[Edge]:
        """The first retrieval comes before the first model call if that one's prompt quotes it."""
        late = next((s for s in self._steps if s.retrieves and s not in self._callers), None)
        if late and self._models and (model := self._models[0]).prompt:
            retrieved = RetrievedText()
            retrieved.add(result_of(late.output)[0].text, span_arguments(late.input).text)
            if any(retrieved.without(m.content.text) != m.content.text for m in model.prompt):
                yield late, model


def _paired(
    spans: list[ParsedSpan], requests: list[tuple[ParsedSpan, Call]]
) -> Iterator[tuple[ParsedSpan, ParsedSpan]]:
    """Each span of one tool with its requester, where as many calls were made as were asked for.

    Spans of one tool share a clock, so they are in order among themselves.
    """
    if len(spans) == len(requests):
        yield from zip(spans, (model for model, _ in requests), strict=True)
        return
    made, asked = defaultdict(list), defaultdict(list)
    for span in spans:
        made[_canonical(span_arguments(span.input).text)].append(span)
    for model, call in requests:
        asked[_canonical(call.arguments.text)].append(model)
    for arguments, same in made.items():
        if arguments and len(same) == len(asked[arguments]):
            yield from zip(same, asked[arguments], strict=True)


def _has_result(model: ParsedSpan, call_id: str) -> bool:
    return any(message.call_id == call_id for message in model.prompt[:-65:-1])


def _content(call: Call) -> tuple[str, str]:
    return call.tool, _canonical(call.arguments.text)


def _canonical(arguments: str) -> str:
    return dump(parse(arguments), sort=True)


def _correct_times(steps: list[ParsedSpan], edges: list[Edge]) -> None:
    """Moves the times of the ordered `steps` so that they agree with `edges`.

    The model's client keeps the time, so a model call moves only to follow another one.
    """
    position = {step: number for number, step in enumerate(steps)}
    for earlier, later in sorted(edges, key=lambda edge: position[edge[1]]) if steps else ():
        first, second = earlier.span, later.span
        if not (first.start and second.start):
            continue
        if second.start < first.start and (later.kind is TOOL or earlier.kind is MODEL):
            duration = (second.end or second.start) - second.start
            second.start = first.end or first.start
            second.end = second.start + duration
        elif earlier.kind is TOOL and (first.end or first.start) > second.start:
            first.start, first.end = min(first.start, second.start), second.start


def _topological(
    steps: list[ParsedSpan], position: dict[ParsedSpan, int], edges: list[Edge]
) -> list[ParsedSpan]:
    """`steps` in the order of `edges`, and else as they were. Empty if they have a cycle."""
    followers, waits = defaultdict(list), [0] * len(steps)
    for earlier, later in edges:
        followers[position[earlier]].append(position[later])
        waits[position[later]] += 1
    ready = [number for number, count in enumerate(waits) if not count]
    heapify(ready)
    found = []
    while ready:
        found.append(steps[number := heappop(ready)])
        for follower in followers[number]:
            waits[follower] -= 1
            if not waits[follower]:
                heappush(ready, follower)
    return found if len(found) == len(steps) else []
