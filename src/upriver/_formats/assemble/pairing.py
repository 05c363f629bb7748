"""Pairs up the copies of a tool call: the model's request, the tool's span, later histories.

Ids repeat or are missing, so an id only narrows the choice. Position and arguments settle it.
"""

from bisect import bisect_right
from collections import defaultdict
from operator import attrgetter

from msgspec import Struct

from upriver._messages.message import ChatMessage
from upriver._messages.wrappers import sole
from upriver._model import Call, Content, Step
from upriver._text.lenient_json import parse

WINDOW = 64  # how many candidates are compared, which keeps the pairing linear


class TrackedCall(Struct, eq=False):
    """One tool call, and which of its copies have been seen."""

    step: Step
    slot: int  # the step's place in the run
    number: int  # the order in which calls became known
    model_calls_before: int  # how many model calls came before that
    reply: int | None = None  # the message that asked for it
    requested: bool = False
    ran: bool = False  # it has a span
    answered: bool = False  # a model was shown its result


class CallIndex:
    def __init__(self) -> None:
        self.all: list[TrackedCall] = []
        self._by_id: defaultdict[str, list[TrackedCall]] = defaultdict(list)
        self._by_tool: defaultdict[str, list[TrackedCall]] = defaultdict(list)

    def add(self, step: Step, slot: int, model_calls_before: int) -> TrackedCall:
        tracked = TrackedCall(step, slot, len(self.all), model_calls_before)
        self.all.append(tracked)
        self._by_tool[step.name].append(tracked)
        if step.call_id:
            self._by_id[step.call_id].append(tracked)
        return tracked

    def unrequested_span(self, call: Call) -> TrackedCall | None:
        """The span of this request, if the clocks put it before the model call."""
        same = self._by_id.get(call.id)
        return same[-1] if same and not same[-1].requested and not same[-1].answered else None

    def match_span(self, call_id: str, tool: str, arguments: Content) -> TrackedCall | None:
        """The request that a tool's span carries out."""
        same = self._by_id.get(call_id) or ()
        if len(same) == 1 and not same[0].ran:
            return same[0]
        waiting = [c for c in same[-WINDOW:] if not c.ran and c.step.name == tool] or [
            c
            for c in self._by_tool.get(tool, [])[-WINDOW:]
            if not (c.ran or c.answered or c.step.history)
        ]
        if not waiting:
            return None
        latest = [c for c in waiting if c.model_calls_before == waiting[-1].model_calls_before]
        return (
            _with_arguments(latest, arguments) or _with_arguments(waiting, arguments) or latest[0]
        )

    def match_history(
        self, call: Call, after: int, taken: list[TrackedCall], now: int
    ) -> TrackedCall | None:
        """The call that a history repeats. `after` numbers the last one earlier in that history."""
        same = self._by_id.get(call.id)
        if same and len(same) == 1 and same[0].number > after and same[0].model_calls_before < now:
            return same[0] if same[0] not in taken[-WINDOW:] else None
        known = same or self._by_tool.get(call.tool, [])
        start = bisect_right(known, after, key=attrgetter("number"))
        free = [
            c
            for c in known[start : start + WINDOW]
            if c.step.name == call.tool and c.model_calls_before < now and c not in taken[-WINDOW:]
        ]
        if equal := _with_arguments(free, call.arguments):
            return equal
        if same:
            earlier = [
                c for c in same[-WINDOW:] if c.model_calls_before < now and c.step.name == call.tool
            ]
            return free[0] if free else _with_arguments(earlier, call.arguments)
        return next(
            (c for c in free if not (c.step.arguments.whole and call.arguments.whole)), None
        )

    def match_result(self, result: ChatMessage, waiting: list[TrackedCall]) -> TrackedCall | None:
        """The call that a result answers. It leaves `waiting`, the conversation's open calls."""
        if len(waiting) == 1 and waiting[0].step.call_id == result.call_id:
            return waiting.pop()
        near = waiting[:WINDOW]
        if result.call_id:
            fitting = [c for c in near if c.step.call_id == result.call_id]
            if not fitting and (same := self._by_id.get(result.call_id)):
                return same[-1]
            near = fitting or [c for c in near if not c.step.call_id]
        if not near:
            return None
        chosen = near[0]
        if len(near) > 1:
            chosen = next((c for c in near if c.step.name == result.name), chosen)
        waiting.remove(chosen)
        return chosen

    def alias(self, tracked: TrackedCall, call_id: str) -> None:
        """Notes the id that the messages use for a call whose span gave none, or another."""
        if call_id and tracked.step.call_id != call_id:
            tracked.step.call_id = call_id
            self._by_id[call_id].append(tracked)

    def first_unanswered(self, model_calls_before: int) -> TrackedCall | None:
        """The first of the latest calls whose result no model has been shown."""
        latest = self.all[-WINDOW:]
        return next(
            (c for c in latest if c.model_calls_before >= model_calls_before and not c.answered),
            None,
        )


def _with_arguments(candidates: list[TrackedCall], arguments: Content) -> TrackedCall | None:
    if not candidates or not arguments.whole:
        return None
    if candidates[0].step.arguments == arguments:
        return candidates[0]
    wanted = parse(arguments.text)
    return next(
        (c for c in candidates if _same_arguments(parse(c.step.arguments.text), wanted)), None
    )


def _same_arguments(one: object, other: object) -> bool:
    """A span may give a tool's only argument without its name, or all of them as `input`."""
    one, other = sole(one, "input"), sole(other, "input")
    if isinstance(one, dict) == isinstance(other, dict):
        return bool(one == other)
    named, bare = (one, other) if isinstance(one, dict) else (other, one)
    return isinstance(named, dict) and [str(value) for value in named.values()] == [str(bare)]


def better_arguments(requested: Content, ran: Content) -> Content:
    """What the tool was really given, unless the model's copy says more."""
    if not ran.whole:
        return requested if requested.whole or len(requested.text) > len(ran.text) else ran
    named = ran.text.startswith('{"') and not ran.text.startswith(('{"input"', '{"args"'))
    return requested if not named and requested.whole and requested.text.startswith("{") else ran


def better_result(kept: Content, other: Content) -> Content:
    if kept.whole:
        return other if other.text and not kept.text else kept
    return other if other.whole or len(other.text) > len(kept.text) else kept
