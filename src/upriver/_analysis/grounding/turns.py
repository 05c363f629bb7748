"""Splits a run into turns, each with the reply that ends it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from msgspec import structs

from upriver._analysis.calls import ToolCall
from upriver._analysis.grounding.answers import Answer
from upriver._analysis.request import is_task
from upriver._formats.assemble.answers import answer_in
from upriver._model import Kind, Run, Step

_STEPS_TO_TELL = 8  # after a failure, in which the agent's words are taken to be about it


class Turn:
    """A reply to the user, and the calls that were asked for since the reply before it."""

    def __init__(self, run: Run, reply: Step, calls: list[ToolCall]) -> None:
        self._run = run
        self.reply = reply  # its `output` is what the user read
        self.calls = calls

    @cached_property
    def answer(self) -> Answer:
        return Answer(self.reply.output.text)

    @property
    def request(self) -> str:
        """The user's last message before the reply. In a subagent's own file, its last task."""
        if messages := self._run.user_messages:
            return messages[min(self.reply.turn, len(messages)) - 1].text
        return next((step.output.text for step in reversed(self._run.steps) if is_task(step)), "")

    def told(self, call: ToolCall) -> Step | None:
        """The step before the reply in which the agent spoke of the failure of `call`, if any."""
        for step in self._run.steps[call.position + 1 : call.position + 1 + _STEPS_TO_TELL]:
            if step.turn != call.step.turn or step.output.text == self.reply.output.text:
                break
            if step.kind is Kind.REASON and Answer(step.output.text).tells_of_failure:
                return step
        return None

    @property
    def is_final(self) -> bool:
        """Whether the reply is the run's answer: the agent did nothing after it."""
        return self.reply.kind is Kind.ANSWER or self.reply.turn == self._run.steps[-1].turn


def turns_of(run: Run, calls: Sequence[ToolCall]) -> list[Turn]:
    """The turns that end with a reply, in order. A call that is the reply is left out."""
    by_turn: defaultdict[int, list[ToolCall]] = defaultdict(list)
    for call in calls:
        by_turn[call.step.turn].append(call)
    turns, start = [], 0
    for reply in _replies(run):
        made = [call for turn in range(start, reply.turn + 1) for call in by_turn.get(turn, ())]
        if made and made[-1].step.id in (reply.id, *reply.references) and not made[-1].degraded:
            made = made if reply.kind is Kind.REASON else made[:-1]
        turns.append(Turn(run, reply, made))
        start = reply.turn + 1
    return turns


def _replies(run: Run) -> Iterator[Step]:
    answer = run.answer
    # The reader has looked for an answer in the last turn, so only those before it are searched.
    last_turn = answer.turn if answer else len(run.user_messages)
    if run.steps and run.steps[0].turn < last_turn:
        requests = {step.id: step.reply for step in run.steps if step.reply is not None}
        for turn, steps in groupby(run.steps, attrgetter("turn")):
            *_, last = steps
            request = requests.get(last.references[0]) if last.references else None
            if turn < last_turn and (given := answer_in(last, run, request)) is not None:
                yield structs.replace(last, output=given)
    if answer:
        yield answer
