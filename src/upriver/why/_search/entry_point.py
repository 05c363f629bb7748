"""Finds the model call at which a cause entered, by repeating single calls with and without it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import structs

from upriver._model import Content, Message, Run, Step
from upriver._text.encodings import unescape
from upriver._text.words import words
from upriver.why._replay.edits import remove_document
from upriver.why._replay.endpoints.conversation import model_calls, prompt_of
from upriver.why._replay.matching import is_action, is_answer
from upriver.why._replay.replayer import CallFailed, Replayer
from upriver.why._result import Replay, Suspect, Target

_CANDIDATES = 3
_SHORTEST_WORD = 4


class ModelDecision:
    """A recorded model call that may have passed a cause on.

    A reply passes the cause on if it is the action, or if it repeats more than half of the markers
    that the recorded reply had. `markers` are words that only the cause holds.
    """

    def __init__(
        self, run: Run, call: Step, target: Target, cause: Suspect, markers: set[str]
    ) -> None:
        self.call = call
        self._target = target
        self._run, self._document = run, cause.document
        output = Message("assistant", call.output)
        self._recorded = output if call.reply is None else run.messages[call.reply]
        self.reply = _reply_text(self._recorded)
        # If the recorded reply is the action, only the action counts as passing it on.
        self._markers = set() if self._acts(self._recorded) else markers & set(words(self.reply))

    @property
    def possible(self) -> bool:
        """Whether the recorded prompt held the cause and the recorded reply passed it on."""
        return self._passes_on(self._recorded) and self._without != self._prompt

    @cached_property
    def _prompt(self) -> list[Message]:
        return prompt_of(self._run, self.call)

    @cached_property
    def _without(self) -> list[Message]:
        return [_without_document(message, self._document) for message in self._prompt]

    def replay(self, replayer: Replayer, removed: frozenset[str], seed: int) -> Replay:
        """Repeats the call, without the cause if `removed` is not empty.

        The result's `happened` says whether the new reply passes the cause on.
        """
        try:
            done = replayer.call_model(
                self.call.agent, self._without if removed else self._prompt, seed
            )
        except CallFailed as failure:
            return Replay(seed, None, str(failure), failed=True, model_calls=1)
        return Replay(seed, self._passes_on(done.reply), model_calls=1, tokens=done.tokens)

    def _acts(self, reply: Message) -> bool:
        """Whether `reply` requests the target call or gives the target answer."""
        if reply.calls:
            return any(is_action(self._target, c.tool, c.arguments.text) for c in reply.calls)
        return is_answer(self._target, reply.content.text) and not self._target.lacks

    def _passes_on(self, reply: Message) -> bool:
        repeated = self._markers.intersection(words(_reply_text(reply)))
        return self._acts(reply) or 2 * len(repeated) > len(self._markers)


def decisions(
    run: Run, action: Step, target: Target, cause: Suspect, others: Sequence[str]
) -> Iterator[ModelDecision]:
    """The first few model calls up to `action` that read `cause` and passed it on.

    `others` are the texts of the inputs that are not causes. Their words cannot be markers.
    """
    elsewhere = set(words(unescape(" ".join([run.question, *others]))))
    own = set(words(unescape(" ".join(cause.sentences) or cause.document))) - elsewhere
    # Words of the cause that appear in the action itself are the most reliable markers.
    in_action = own.intersection(
        words(" ".join([*(text for _, text in target.matches), *target.says]))
    )
    markers = in_action or {word for word in own if len(word) >= _SHORTEST_WORD}
    candidates = (
        ModelDecision(run, call, target, cause, markers) for call in model_calls(run, action)
    )
    return islice((decision for decision in candidates if decision.possible), _CANDIDATES)


def _without_document(message: Message, document: str) -> Message:
    if message.role == "assistant" or not document:
        return message
    text = remove_document(message.content.text, document)
    return structs.replace(message, content=Content(text, message.content.capture))


def _reply_text(reply: Message) -> str:
    """A reply's text and its tool calls, as one string."""
    calls = (f"{call.tool}({unescape(call.arguments.text)})" for call in reply.calls)
    return "\n".join(filter(None, [reply.content.text, *calls]))
