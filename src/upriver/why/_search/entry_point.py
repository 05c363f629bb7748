"""Finds the decision at which a cause entered, by calling single models again."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import structs

from upriver._model import Content, Message, Run, Step
from upriver._text.encodings import unescape
from upriver._text.words import words
from upriver.why._replay.conversation import model_calls, prompt_of
from upriver.why._replay.edits import strike
from upriver.why._replay.replayer import Stage
from upriver.why._replay.watch import CallFailed, is_action, is_answer
from upriver.why._result import Replay, Suspect, Target

_CANDIDATES = 3
_SHORTEST_WORD = 4


class Decision:
    """A recorded model call. It is `possible` if it read a cause, and its reply passed that on."""

    def __init__(
        self, run: Run, call: Step, target: Target, cause: Suspect, traces: set[str]
    ) -> None:
        self.call = call
        self._target = target
        self._run, self._document = run, cause.document
        said = Message("assistant", call.output)
        self._recorded = said if call.reply is None else run.messages[call.reply]
        self.reply = _spoken(self._recorded)
        # A reply that asks for the action is judged by that alone.
        self._traces = set() if self._acts(self._recorded) else traces & set(words(self.reply))

    @property
    def possible(self) -> bool:
        return self._passes_on(self._recorded) and self._without != self._prompt

    @cached_property
    def _prompt(self) -> list[Message]:
        return prompt_of(self._run, self.call)

    @cached_property
    def _without(self) -> list[Message]:
        return [_struck(message, self._document) for message in self._prompt]

    def replay(self, stage: Stage, removed: frozenset[str], seed: int) -> Replay:
        try:
            reply = stage.recall(self.call.agent, self._without if removed else self._prompt, seed)
        except CallFailed as failure:
            return Replay(seed, None, str(failure), failed=True, model_calls=1)
        return Replay(seed, self._passes_on(reply), model_calls=1)

    def _acts(self, reply: Message) -> bool:
        if reply.calls:
            return any(is_action(self._target, c.tool, c.arguments.text) for c in reply.calls)
        return is_answer(self._target, reply.content.text) and not self._target.lacks

    def _passes_on(self, reply: Message) -> bool:
        carried = self._traces.intersection(words(_spoken(reply)))
        return self._acts(reply) or 2 * len(carried) > len(self._traces)


def decisions(
    run: Run, action: Step, target: Target, cause: Suspect, others: Sequence[str]
) -> Iterator[Decision]:
    """The first few model calls at which `cause` may have entered. `others` are other inputs."""
    elsewhere = set(words(unescape(" ".join([run.question, *others]))))
    own = set(words(unescape(" ".join(cause.sentences) or cause.document))) - elsewhere
    # What went all the way into the action is the surest trace of the cause.
    in_action = own.intersection(
        words(" ".join([*(text for _, text in target.matches), *target.says]))
    )
    traces = in_action or {word for word in own if len(word) >= _SHORTEST_WORD}
    candidates = (Decision(run, call, target, cause, traces) for call in model_calls(run, action))
    return islice((decision for decision in candidates if decision.possible), _CANDIDATES)


def _struck(message: Message, document: str) -> Message:
    if message.role == "assistant" or not document:
        return message
    text = strike(message.content.text, document)
    return structs.replace(message, content=Content(text, message.content.capture))


def _spoken(reply: Message) -> str:
    calls = (f"{call.tool}({unescape(call.arguments.text)})" for call in reply.calls)
    return "\n".join(filter(None, [reply.content.text, *calls]))
