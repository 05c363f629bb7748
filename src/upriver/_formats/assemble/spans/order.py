"""Puts the steps of a trace in order: by call ids and histories first, and by clocks last.

Tools often run on other hosts than the model's client, and the clocks of two hosts differ.
"""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heapify, heappop, heappush

from upriver._formats.assemble.retrieved import RetrievedText
from upriver._formats.dialects.parsed_span import MODEL, TOOL, ParsedSpan
from upriver._messages.wrappers import result_of, span_arguments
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
        """The steps, with each held back until those that are known to precede it have come."""
        position = {step: number for number, step in enumerate(self._steps)}
        edges = list(self._edges())
        if all(position[earlier] < position[later] for earlier, later in edges):
            return self._steps
        nested = [(self._callers[s], s) for s in self._steps if self._callers.get(s) in position]
        return (
            _topological(self._steps, position, edges + nested)
            or _topological(self._steps, position, edges)
            or self._steps
        )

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
        requests, spans = defaultdict(list), defaultdict(list)
        for model in self._models:
            for call in (c for message in model.reply for c in message.calls):
                if call.tool in unmatched and call.arguments.whole:
                    requests[call.tool, _canonical(call.arguments.text)].append(model)
        for name, steps in unmatched.items() if requests else ():
            for step in steps:
                spans[name, _canonical(span_arguments(step.input).text)].append(step)
        for key, steps in spans.items():
            if len(steps) == len(requests[key]):
                found.update(zip(steps, requests[key], strict=True))
        return found

    def _edges(self) -> Iterator[Edge]:
        consumers: dict[ParsedSpan, ParsedSpan] = {}  # the first call to get a reply's results
        for model in self._models:
            last = model.prompt[-1] if model.prompt else None
            requester = self._requesters.get(last.call_id) if last else None
            if requester is not None and requester is not model:
                consumers.setdefault(requester, model)
                yield requester, model
        for tool, requester in self._requested_by.items():
            yield requester, tool
            consumer = consumers.get(requester)
            if consumer and _has_result(consumer, tool) and self._callers.get(consumer) is not tool:
                yield tool, consumer
        yield from self._late_retrieval()

    def _late_retrieval(self) -> Iterator[Edge]:
        """The first retrieval comes before the first model call if that one's prompt quotes it."""
        late = next((s for s in self._steps if s.retrieves and s not in self._callers), None)
        if late and self._models and (model := self._models[0]).prompt:
            retrieved = RetrievedText()
            retrieved.add(result_of(late.output)[0].text, span_arguments(late.input).text)
            if any(retrieved.without(m.content.text) != m.content.text for m in model.prompt):
                yield late, model


def _has_result(model: ParsedSpan, tool: ParsedSpan) -> bool:
    """Whether `model` got the result of `tool`. Without an id, it got those of the whole reply."""
    return not tool.call_id or any(m.call_id == tool.call_id for m in model.prompt[:-65:-1])


def _canonical(arguments: str) -> str:
    return dump(parse(arguments), sort=True)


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
