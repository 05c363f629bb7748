"""Puts the messages of subagents, which were read apart, among those of their parent."""

from collections import deque
from typing import NamedTuple

from upriver._messages.message import ChatMessage


class Subagent(NamedTuple):
    call_id: str  # of the call that started it; empty if that is not known
    messages: list[ChatMessage]
    subagents: list["Subagent"]
    background: bool  # it goes on after its call has returned


def interleaved(messages: list[ChatMessage], subagents: list[Subagent]) -> list[ChatMessage]:
    """All messages in one order. A subagent's take the line of the parent's message before them.

    They follow the call that started it, and precede that call's result. Those of a subagent in
    the background, or of one whose call is not known, go by their times.
    """
    called = {call.id for message in messages for call in message.calls if call.id}
    waiting: dict[str, list[Subagent]] = {}
    for subagent in subagents:
        waiting.setdefault(subagent.call_id if subagent.call_id in called else "", []).append(
            subagent
        )
    merged: list[ChatMessage] = []
    running: list[deque[ChatMessage]] = []
    last: list[ChatMessage] = []  # with no call and no time to go by
    for subagent in waiting.pop("", ()):
        own = interleaved(subagent.messages, subagent.subagents)
        if own and own[0].time and messages and messages[-1].time:
            running.append(deque(own))
        else:
            last += own

    def take(own: deque[ChatMessage], until: int | None) -> None:
        while own and (until is None or (own[0].time or 0) <= until):
            own[0].line = merged[-1].line if merged else 1
            merged.append(own.popleft())

    for message in messages:
        if running and message.time:
            for queue in running:
                take(queue, message.time)
            running = list(filter(None, running))
        merged.append(message)
        for subagent in (each for call in message.calls for each in waiting.pop(call.id, ())):
            queue = deque(interleaved(subagent.messages, subagent.subagents))
            if subagent.background and message.time:
                running.append(queue)
            else:
                take(queue, None)
    for queue in (*running, deque(last)):
        take(queue, None)
    return merged
