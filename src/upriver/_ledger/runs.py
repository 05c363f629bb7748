"""Converts a run to the events that store it, and back.

Only where the run was read from is lost: its file, its container and its line numbers. The field
names below are a stored format, so they are listed here and not derived from the model's classes.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from upriver._ledger.envelope import unwrap, wrap
from upriver._ledger.event import Event
from upriver._model import EMPTY, Call, Content, Kind, Message, Run, Step, Tool

LOOSE = "loose steps"  # the container of steps without a `run` event, as the SDK writes them
KINDS = ("run", "prompt", "step")
RUN_FACTS = ("id", "tokens", "producer", "capture_hint", "gaps", "declared")
OPTIONAL_RUN_FACTS = ("attributes", "folder")
STEP_FACTS = (
    *("id", "agent", "status", "error", "references", "call_id", "turn", "history", "recipient"),
    *("prompt", "reply", "tokens", "finish", "result_count", "expected_count", "start", "end"),
)
_TYPES = {Kind.TOOL: "tool_call", Kind.REASON: "model_call", Kind.ANSWER: "decision"}
_BLANK_STEP = Step("", Kind.TOOL)


def run_to_events(run: Run, chain_id: str, *, prefix: str = "") -> list[Event]:
    """The events that store `run`. Runs in one chain each need a `prefix` for their event ids."""
    steps, stored, turn = [], 0, 0
    for number, step in enumerate(run.steps, 1):
        while turn < min(step.turn, len(run.user_messages)):
            turn += 1
            steps.append(
                prompt_event(f"{prefix}prompt_{turn}", chain_id, run.user_messages[turn - 1])
            )
        # A message is stored once, with the first step that needs it.
        needed = max(stored, _messages_needed(step))
        messages = [_message(message) for message in run.messages[stored:needed]]
        extra = {"turn": step.turn, "messages": messages} if messages else {"turn": step.turn}
        steps.append(step_event(f"{prefix}step_{number}", chain_id, step, **extra))
        stored = needed
    for number, text in enumerate(run.user_messages[turn:], turn + 1):
        steps.append(prompt_event(f"{prefix}prompt_{number}", chain_id, text))
    envelope = wrap(
        "run",
        **{name: getattr(run, name) for name in RUN_FACTS},
        **{name: value for name in OPTIONAL_RUN_FACTS if (value := getattr(run, name))},
        steps=len(run.steps),
        system_prompts=[_content(text) for text in run.system_prompts],
        tools={name: _tool(tool) for name, tool in run.tools.items()},
        last_messages=[_message(message) for message in run.messages[stored:]],
    )
    return [Event(f"{prefix}run", chain_id, "run", run.id, envelope), *steps]


def _messages_needed(step: Step) -> int:
    return max((at + 1 for at in (step.prompt, step.reply) if at is not None), default=0)


def prompt_event(event_id: str, chain_id: str, text: Content) -> Event:
    envelope = wrap("prompt", {"text": _content(text)})
    return Event(event_id, chain_id, "prompt", "user_request", envelope)


def step_event(event_id: str, chain_id: str, step: Step, **extra: Any) -> Event:
    facts = {
        name: value
        for name in STEP_FACTS
        if (value := getattr(step, name)) != getattr(_BLANK_STEP, name)
    }
    arguments = {} if step.arguments == EMPTY else {"arguments": _content(step.arguments)}
    return Event(
        event_id,
        chain_id,
        "message" if step.recipient else _TYPES[step.kind],
        step.name or None,
        wrap("step", arguments, step=step.kind.value, **{**facts, **extra}),
        {"text": _content(step.output)},
    )


def events_to_runs(events: Iterable[tuple[int, Event]]) -> Iterator[Run]:
    """The runs that `events` store, given as (line number, event). Other events are skipped.

    Raises ValueError if an envelope is malformed.
    """
    builder, seen = None, set()
    for line, event in events:
        envelope = unwrap(event)
        if envelope.get("kind") not in KINDS or event.hash in seen:  # a line was copied
            continue
        seen.add(event.hash)
        if builder and envelope["kind"] == "run":
            yield builder.finish()
            builder = None
        builder = builder or _StoredRunBuilder(event.chain_id)
        try:
            builder.add(line, event, envelope)
        except (msgspec.ValidationError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(
                f"event '{event.event_id}' has a malformed envelope: {error}"
            ) from None
    if builder:
        yield builder.finish()


class _StoredRunBuilder:
    """Rebuilds one run from its events, in the chain's order. Some of them may be lost."""

    def __init__(self, chain_id: str) -> None:
        self._run = Run(chain_id, container=LOOSE)
        self._messages: dict[int, Message] = {}  # by their index in the run that was stored
        self._last_messages: list[Message] = []
        self._has_lost_start = False
        self._expected_steps = 0

    def add(self, line: int, event: Event, envelope: dict[str, Any]) -> None:
        content = event.input or {}
        if envelope["kind"] == "run":
            self._begin(envelope)
        elif envelope["kind"] == "prompt":
            self._run.user_messages.append(_read_content(content["text"]))
        else:
            facts = {name: envelope[name] for name in STEP_FACTS if name in envelope}
            implied = {"id": event.event_id, "turn": len(self._run.user_messages)}
            step = msgspec.convert({**implied, **facts, "kind": envelope["step"]}, Step)
            step.name, step.line = event.name or "", line
            step.arguments = _read_content(content.get("arguments", ""))
            step.output = _read_content((event.output or {}).get("text", ""))
            self._run.steps.append(step)
            messages = [_read_message(message) for message in envelope.get("messages", ())]
            self._messages.update(enumerate(messages, _messages_needed(step) - len(messages)))
            if self._run.container == LOOSE and ("turn" in envelope or _messages_needed(step)):
                self._run.container, self._has_lost_start = "", True  # the SDK writes neither
            if "description" in envelope:
                description = msgspec.convert(envelope["description"], str)
                self._run.tools[step.name] = Tool(step.name, description)

    def _begin(self, envelope: dict[str, Any]) -> None:
        facts = {name: envelope[name] for name in (*RUN_FACTS, "tools")}
        facts |= {name: envelope[name] for name in OPTIONAL_RUN_FACTS if name in envelope}
        self._run = msgspec.convert(facts, Run)
        self._run.system_prompts = [_read_content(text) for text in envelope["system_prompts"]]
        self._last_messages = [_read_message(message) for message in envelope["last_messages"]]
        self._expected_steps = msgspec.convert(envelope["steps"], int)

    def finish(self) -> Run:
        run = self._run
        if self._has_lost_start:
            self._finish_partly("the chain lacks the event that opens the run")
        elif (held := len(run.steps)) < self._expected_steps:
            self._finish_partly(f"the chain holds {held} of the run's {self._expected_steps} steps")
        else:
            run.messages = [self._messages[at] for at in sorted(self._messages)]
            run.messages += self._last_messages
        # An index that points forwards or out of range would hang or crash the analysis.
        pointers = [(message.previous, at) for at, message in enumerate(run.messages)]
        pointers += [(at, len(run.messages)) for s in run.steps for at in (s.prompt, s.reply)]
        if any(at is not None and not 0 <= at < limit for at, limit in pointers):
            raise ValueError(f"run '{run.id}' refers to a message that the chain does not hold")
        if len({step.id for step in run.steps}) < len(run.steps):
            raise ValueError(f"two steps of run '{run.id}' have the same id")
        return run

    def _finish_partly(self, gap: str) -> None:
        """Numbers the messages that are left anew, and drops the pointers to the lost ones."""
        run = self._run
        run.gaps.append(gap)
        now: dict[int | None, int] = {was: at for at, was in enumerate(sorted(self._messages))}
        for _, message in sorted(self._messages.items()):
            run.messages.append(replace(message, previous=now.get(message.previous)))
        for step in run.steps:
            step.prompt, step.reply = now.get(step.prompt), now.get(step.reply)


def _content(content: Content) -> str | dict[str, str]:
    if content.whole:
        return content.text
    return {"text": content.text, "capture": content.capture.value}


def _read_content(stored: Any) -> Content:
    return Content(stored) if isinstance(stored, str) else msgspec.convert(stored, Content)


def _tool(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "annotations": dict(tool.annotations),
    }


def _message(message: Message) -> dict[str, Any]:
    calls = [
        {
            "id": call.id,
            "tool": call.tool,
            "arguments": _content(call.arguments),
            "extra": call.extra,
        }
        for call in message.calls
    ]
    return {
        "role": message.role,
        "content": _content(message.content),
        "calls": calls,
        "call_id": message.call_id,
        "previous": message.previous,
        **({"reasoning": list(message.reasoning)} if message.reasoning else {}),
    }


def _read_message(stored: dict[str, Any]) -> Message:
    calls = [
        msgspec.convert({**call, "arguments": _read_content(call["arguments"])}, Call)
        for call in stored["calls"]
    ]
    content = _read_content(stored["content"])
    return msgspec.convert({**stored, "content": content, "calls": calls}, Message)
