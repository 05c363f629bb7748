"""Replays the agents that wrote to the one that acted, so that a cause is followed through them.

Each sender is replayed until it writes its message again. The recipient then reads the new text in
place of the recorded one.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from upriver._errors import InputError
from upriver._model import Message, Run, Step
from upriver._text.json_values import as_dict, as_text
from upriver._text.lenient_json import parse
from upriver.why._replay.edits import FILLER, Edits
from upriver.why._replay.endpoints.conversation import model_calls, prompt_of
from upriver.why._replay.endpoints.replay import EndpointReplayer
from upriver.why._replay.observer import ReplayObserver
from upriver.why._replay.replayer import Completion
from upriver.why._result import Replay, Target, Tokens
from upriver.why._seeds import derive_seed

_FEWEST_WORDS = 3  # a shorter reply may be part of a message by coincidence


class Sender(NamedTuple):
    """A model call that wrote a message, or a part of one."""

    replayer: EndpointReplayer  # its target is the reply, or the call that carried the text
    argument: str  # of that call
    text: str  # as it stands in `message`
    message: Step


def find_senders(
    run: Run, actor: EndpointReplayer, replayer_for: Callable[[Target, str], EndpointReplayer]
) -> list[Sender]:
    """Who wrote the messages that `actor` read, and those that they read, in the run's order."""
    recorded = {step.id: step for step in run.steps}
    senders: dict[tuple[str, str], Sender] = {}
    readers = [actor]
    for reader in readers:
        for message in reader.editable:
            if message.id in reader.pasted:  # its output is then only the sentences of the text
                message = recorded[message.id]
            for call, target, argument, text in _parts(run, reader, message):
                if (call.id, message.id) not in senders:
                    with suppress(InputError):  # the trace lacks this sender's prompt
                        readers.append(replayer_for(target, call.agent))
                        senders[call.id, message.id] = Sender(readers[-1], argument, text, message)
    return sorted(senders.values(), key=lambda each: run.steps.index(each.replayer.action))


def _parts(
    run: Run, reader: EndpointReplayer, message: Step
) -> Iterator[tuple[Step, Target, str, str]]:
    """The texts in `message` that other agents wrote, as (model call, target, argument, text).

    A tool's result can only hold the reply of an agent that the call started.
    """
    started = {s.recipient for s in run.steps if s.recipient and message.id in s.references}
    if not (message.recipient or started):
        return
    sent = next((s for s in run.steps if s.recipient and s.id == message.id), reader.action)
    rest = message.output.text
    for call in reversed(model_calls(run, sent)):
        if call.agent == reader.action.agent or not (message.recipient or call.agent in started):
            continue
        for target, argument, text in _written(run, call):
            is_telling = len(text.split()) >= _FEWEST_WORDS or text == rest.strip()
            spellings = (text, json.dumps(text, ensure_ascii=False)[1:-1], json.dumps(text)[1:-1])
            if is_telling and (found := next((each for each in spellings if each in rest), "")):
                rest = rest.replace(found, "")
                yield call, target, argument, found
                break


def _written(run: Run, call: Step) -> Iterator[tuple[Target, str, str]]:
    """The answer of a model call, or else its calls' arguments, as (target, argument, text)."""
    reply = Message("assistant", call.output) if call.reply is None else run.messages[call.reply]
    if not reply.calls:
        yield Target(step=call.id), "", reply.content.text.strip()
        return
    tools = [each.tool for message in prompt_of(run, call) for each in message.calls]
    for each in reply.calls:
        tools.append(each.tool)
        target = Target(each.tool, times=tools.count(each.tool), step=call.id)
        texts = {k: as_text(v).strip() for k, v in as_dict(parse(each.arguments.text)).items()}
        for argument in sorted(texts, key=lambda name: -len(texts[name])):
            yield target, argument, texts[argument]


class AgentsReplayer:
    """A `Replayer` that replays `senders[start:]`, and then the agent that acted."""

    def __init__(self, actor: EndpointReplayer, senders: Sequence[Sender], start: int) -> None:
        self._actor, self._senders = actor, senders[start:]
        replayers = [*(each.replayer for each in self._senders), actor]
        self.level, self.first = actor.level, replayers[0]
        self.agents = {each.action.agent for each in replayers}
        self.model_calls = sum(each.model_calls for each in replayers)
        authors = {each.message.id: each.replayer.action.agent for each in senders}
        steps: dict[str, Step] = {}
        for replayer in replayers:
            reader = replayer.action.agent
            for step in replayer.editable:
                if step.id in authors:  # also a subagent's report, which is a tool's result
                    recipient = step.recipient or reader or "agent"
                    step = structs.replace(step, agent=authors[step.id], recipient=recipient)
                elif not step.recipient:
                    step = structs.replace(step, agent=reader)
                steps.setdefault(step.id, step)
        self.editable = list(steps.values())

    def call_model(self, agent: str, prompt: Sequence[Message], seed: int) -> Completion:
        return self._actor.call_model(agent, prompt, seed)

    def replay(self, edits: Edits, seed: int) -> Replay:
        written: dict[str, str | None] = {}
        parts: list[Replay] = []
        for replayer, argument, old, message in self._senders:
            observer = ReplayObserver(replayer.target, seed)
            own_seed = derive_seed(seed, replayer.action.id)
            done = replayer.replay(written | dict(edits), own_seed, observer)
            if done.reason:  # it is unknown, or the sender never ended
                return _joined([*parts, done], edits)
            parts.append(structs.replace(done, events=done.events[:-1]))  # its reader notes it
            new = observer.action_text
            new = as_text(as_dict(parse(new)).get(argument)) if argument else new
            text = written.get(message.id) or message.output.text
            written[message.id] = text.replace(old, new or FILLER)
        return _joined([*parts, self._actor.replay(written | dict(edits), seed)], edits)


def _joined(parts: Sequence[Replay], edits: Edits) -> Replay:
    """The agents' replays as one, with the last one's outcome. Only `edits` count as changes."""
    events = (event for part in parts for event in part.events)
    return structs.replace(
        parts[-1],
        events=tuple(structs.replace(e, changed=e.changed and e.step in edits) for e in events),
        fallbacks=sum(part.fallbacks for part in parts),
        model_calls=sum(part.model_calls for part in parts),
        tokens=sum((part.tokens for part in parts), Tokens()),
        recorded=parts[0].recorded,
    )
