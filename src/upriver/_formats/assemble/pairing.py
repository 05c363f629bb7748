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


class Pairing(Struct, eq=False):
    """One tool call, and which of its copies have been seen."""

    step: Step
    slot: int  # the step's place in the run
    number: int  # the order in which calls became known
    known_at: int  # how many model calls came before that
    reply: int | None = None  # the message that asked for it
    asked: bool = False
    ran: bool = False  # it has a span
    answered: bool = False  # a model was shown its result


class CallBook:
    def __init__(self) -> None:
        self.all: list[Pairing] = []
        self._by_id: defaultdict[str, list[Pairing]] = defaultdict(list)
        self._by_tool: defaultdict[str, list[Pairing]] = defaultdict(list)

    def add(self, step: Step, slot: int, known_at: int) -> Pairing:
        pairing = Pairing(step, slot, len(self.all), known_at)
        self.all.append(pairing)
        self._by_tool[step.name].append(pairing)
        if step.call_id:
            self._by_id[step.call_id].append(pairing)
        return pairing

    def ran_unasked(self, call: Call) -> Pairing | None:
        """The span of this request, if the clocks put it before the model call."""
        same = self._by_id.get(call.id)
        return same[-1] if same and not same[-1].asked and not same[-1].answered else None

    def request_of(self, call_id: str, tool: str, arguments: Content) -> Pairing | None:
        """The request that a tool's span carries out."""
        same = self._by_id.get(call_id) or ()
        if len(same) == 1 and not same[0].ran:
            return same[0]
        waiting = [p for p in same[-WINDOW:] if not p.ran and p.step.name == tool] or [
            p
            for p in self._by_tool.get(tool, [])[-WINDOW:]
            if not (p.ran or p.answered or p.step.history)
        ]
        if not waiting:
            return None
        latest = [p for p in waiting if p.known_at == waiting[-1].known_at]
        return (
            _with_arguments(latest, arguments) or _with_arguments(waiting, arguments) or latest[0]
        )

    def original_of(self, call: Call, after: int, taken: list[Pairing], now: int) -> Pairing | None:
        """The call that a history repeats. `after` numbers the last one earlier in that history."""
        same = self._by_id.get(call.id)
        if same and len(same) == 1 and same[0].number > after and same[0].known_at < now:
            return same[0] if same[0] not in taken[-WINDOW:] else None
        known = same or self._by_tool.get(call.tool, [])
        start = bisect_right(known, after, key=attrgetter("number"))
        free = [
            p
            for p in known[start : start + WINDOW]
            if p.step.name == call.tool and p.known_at < now and p not in taken[-WINDOW:]
        ]
        if equal := _with_arguments(free, call.arguments):
            return equal
        if same:
            earlier = [p for p in same[-WINDOW:] if p.known_at < now and p.step.name == call.tool]
            return free[0] if free else _with_arguments(earlier, call.arguments)
        return next(
            (p for p in free if not (p.step.arguments.whole and call.arguments.whole)), None
        )

    def answered_by(self, result: ChatMessage, waiting: list[Pairing]) -> Pairing | None:
        """The call that a result answers. It leaves `waiting`, the conversation's open calls."""
        if len(waiting) == 1 and waiting[0].step.call_id == result.call_id:
            return waiting.pop()
        near = waiting[:WINDOW]
        if result.call_id:
            fitting = [p for p in near if p.step.call_id == result.call_id]
            if not fitting and (same := self._by_id.get(result.call_id)):
                return same[-1]
            near = fitting or [p for p in near if not p.step.call_id]
        if not near:
            return None
        chosen = near[0]
        if len(near) > 1:
            chosen = next((p for p in near if p.step.name == result.name), chosen)
        waiting.remove(chosen)
        return chosen

    def alias(self, pairing: Pairing, call_id: str) -> None:
        """Notes the id that the messages use for a call whose span gave none, or another."""
        if call_id and pairing.step.call_id != call_id:
            pairing.step.call_id = call_id
            self._by_id[call_id].append(pairing)

    def unanswered(self, known_at: int) -> Pairing | None:
        """The first of the latest calls whose result no model has been shown."""
        latest = self.all[-WINDOW:]
        return next((p for p in latest if p.known_at >= known_at and not p.answered), None)


def _with_arguments(pairings: list[Pairing], arguments: Content) -> Pairing | None:
    if not pairings or not arguments.whole:
        return None
    if pairings[0].step.arguments == arguments:
        return pairings[0]
    wanted = parse(arguments.text)
    return next((p for p in pairings if _agree(parse(p.step.arguments.text), wanted)), None)


def _agree(one: object, other: object) -> bool:
    """A span may give a tool's only argument without its name, or all of them as `input`."""
    one, other = sole(one, "input"), sole(other, "input")
    if isinstance(one, dict) == isinstance(other, dict):
        return bool(one == other)
    named, bare = (one, other) if isinstance(one, dict) else (other, one)
    return isinstance(named, dict) and [str(value) for value in named.values()] == [str(bare)]


def better_arguments(asked: Content, ran: Content) -> Content:
    """What the tool was really given, unless the model's copy says more."""
    if not ran.whole:
        return asked if asked.whole or len(asked.text) > len(ran.text) else ran
    named = ran.text.startswith('{"') and not ran.text.startswith(('{"input"', '{"args"'))
    return asked if not named and asked.whole and asked.text.startswith("{") else ran


def better_result(kept: Content, other: Content) -> Content:
    if kept.whole:
        return other if other.text and not kept.text else kept
    return other if other.whole or len(other.text) > len(kept.text) else kept
