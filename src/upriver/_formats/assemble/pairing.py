"""Matches the copies of one tool call: the model's request, the tool's span, later prompts.

Call ids may repeat or be missing, so an id only narrows the choice. Position and arguments decide
the rest.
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
    slot: int  # the step's index in `StepLog.slots`; -1 once a span has replaced it
    number: int  # the order in which calls became known
    model_calls_before: int  # how many model calls came before it was known
    reply: int | None = None  # the index in `Run.messages` of the reply that requested it
    requested: bool = False
    ran: bool = False  # it has a span
    answered: bool = False  # a model was shown its result
    resolved: bool = False  # if it stands for another call or a message, its step says so


class CallIndex:
    """The tool calls that are known so far, by id and by tool."""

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
        """The call with this id that has a span but no request yet, as with skewed clocks."""
        same = self._by_id.get(call.id)
        return same[-1] if same and not same[-1].requested and not same[-1].answered else None

    def match_span(self, call_id: str, tool: str, arguments: Content) -> TrackedCall | None:
        """The requested call that a tool span with these values carries out."""
        same = self._by_id.get(call_id) or ()
        if len(same) == 1 and not same[0].ran:
            return same[0]
        open_calls = [c for c in same[-WINDOW:] if not c.ran and c.step.name == tool] or [
            c
            for c in self._by_tool.get(tool, [])[-WINDOW:]
            if not (c.ran or c.answered or c.step.history)
        ]
        if not open_calls:
            return None
        latest = [
            c for c in open_calls if c.model_calls_before == open_calls[-1].model_calls_before
        ]
        return (
            _with_arguments(latest, arguments)
            or _with_arguments(open_calls, arguments)
            or latest[0]
        )

    def match_history(
        self, call: Call, after: int, taken: list[TrackedCall], now: int
    ) -> TrackedCall | None:
        """The known call of which `call`, found in a prompt, is a copy.

        `after` is the number of the last call earlier in that prompt. `taken` has the calls that
        the same message has matched already. `now` is the number of model calls so far.
        """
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

    def match_result(
        self, result: ChatMessage, open_calls: list[TrackedCall]
    ) -> TrackedCall | None:
        """The call that `result` answers. It is removed from the conversation's `open_calls`."""
        if len(open_calls) == 1 and open_calls[0].step.call_id == result.call_id:
            return open_calls.pop()
        near = open_calls[:WINDOW]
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
        open_calls.remove(chosen)
        return chosen

    def alias(self, tracked: TrackedCall, call_id: str) -> None:
        """Gives a call the id that the messages use, if its span had none or a different one."""
        if call_id and tracked.step.call_id != call_id:
            tracked.step.call_id = call_id
            self._by_id[call_id].append(tracked)

    def first_unanswered(self, model_calls_before: int) -> TrackedCall | None:
        """The first call without a result, among those after at least that many model calls."""
        latest = self.all[-WINDOW:]
        return next(
            (c for c in latest if c.model_calls_before >= model_calls_before and not c.answered),
            None,
        )


def _with_arguments(candidates: list[TrackedCall], arguments: Content) -> TrackedCall | None:
    """The first of `candidates` that has these arguments."""
    if not candidates or not arguments.whole:
        return None
    if candidates[0].step.arguments == arguments:
        return candidates[0]
    wanted = parse(arguments.text)
    return next(
        (c for c in candidates if _same_arguments(parse(c.step.arguments.text), wanted)), None
    )


def _same_arguments(one: object, other: object) -> bool:
    """Whether the two are equal. A span may leave out an only argument's name, or add `input`."""
    one, other = sole(one, "input"), sole(other, "input")
    if isinstance(one, dict) == isinstance(other, dict):
        return bool(one == other)
    named, bare = (one, other) if isinstance(one, dict) else (other, one)
    return isinstance(named, dict) and [str(value) for value in named.values()] == [str(bare)]


def better_arguments(requested: Content, ran: Content) -> Content:
    """The arguments in the span (`ran`), unless those in the request are more complete."""
    if not ran.whole:
        return requested if requested.whole or len(requested.text) > len(ran.text) else ran
    named = ran.text.startswith('{"') and not ran.text.startswith(('{"input"', '{"args"'))
    return requested if not named and requested.whole and requested.text.startswith("{") else ran


def better_result(kept: Content, other: Content) -> Content:
    """The more complete of two copies of a result; `kept` if they are equally so."""
    if kept.whole:
        return other if other.text and not kept.text else kept
    return other if other.whole or len(other.text) > len(kept.text) else kept
