"""A whole run as the events that the step-by-step analyses take, in their order."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._model import Kind, Run, Step


class Pending(NamedTuple):
    """A call that the model has asked for. It counts whether or not it then ran."""

    call: ToolCall


def timeline(run: Run, calls: Sequence[ToolCall]) -> Iterator[str | Step | Pending | ToolCall]:
    """The user's messages, the model's steps, and each call before and after it ran.

    `calls` are the run's tool calls, in order of completion.
    """
    pending = {call.position: call for call in _without_resumed(calls) if not call.step.history}
    unfinished, turn = deque(calls), 0
    # A trace that does not number its turns has the user's words before its first step.
    has_turns = any(step.turn for step in run.steps)
    for position, step in enumerate(run.steps):
        for message in run.user_messages[turn : step.turn if has_turns else None]:
            yield message.text
            turn += 1
        if step.kind in (Kind.REASON, Kind.ANSWER):
            yield step
        elif position in pending:
            yield Pending(pending[position])
        while unfinished and unfinished[0].position <= position:
            yield unfinished.popleft()


def _without_resumed(calls: Sequence[ToolCall]) -> Sequence[ToolCall]:
    """Without the calls that waited for approval and then ran, which would be reported twice."""
    if all(call.ran for call in calls):
        return calls
    ran = {(call.step.name, call.step.arguments) for call in calls if call.ran}
    return [call for call in calls if call.ran or (call.step.name, call.step.arguments) not in ran]
