"""Turns model calls, tool spans and transcripts, given in order, into the steps of one run.

Every prompt repeats the history, so each message of it is only a possible sighting of something
new. Hearing a message twice changes nothing.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from upriver._formats.assemble import speakers
from upriver._formats.assemble.answers import answer_after
from upriver._formats.assemble.conversation import Thread
from upriver._formats.assemble.indirect_calls import may_be_disguised, unmask
from upriver._formats.assemble.pairing import (
    WINDOW,
    CallBook,
    Pairing,
    better_arguments,
    better_result,
)
from upriver._messages.message import ChatMessage
from upriver._messages.pool import MessagePool
from upriver._model import ABSENT, EMPTY, Call, Content, Kind, Message, Run, Status, Step

_THREADS = 16  # conversations that may be going on at once before one has to be heard again
_RECENT = 16  # steps that a message is searched for quotes of


class RunBuilder:
    def __init__(self, run: Run, *, traced: bool = False, tool_spans: bool = False) -> None:
        self.run = run
        self._traced = traced  # spans, in which frameworks too write to the model as `user`
        self._tool_spans = tool_spans
        self._steps: list[Step | None] = []
        self._calls = CallBook()
        self._pool = MessagePool(run.messages)
        self._threads: list[Thread] = []
        self._ids: dict[str, int] = {}
        self._counts: dict[str, int] = {}
        self._new_inputs: list[str] = []
        self._models: list[Step] = []
        self._authors: dict[str, Step] = {}  # who said what
        self._skewed = False
        self._last: Step | None = None  # None once the user has had the last word

    def transcript(self, messages: list[ChatMessage]) -> None:
        """A conversation in which each reply is a model call."""
        threads: dict[str, Thread] = {}
        for agent, part in groupby(messages, attrgetter("agent")):
            thread = threads.setdefault(agent, Thread())
            self._converse(part, thread, Step("", Kind.REASON, agent=agent), agent or None)

    def model_call(
        self, step: Step, prompt: list[ChatMessage], reply: list[ChatMessage], caller: str | None
    ) -> None:
        """`caller` is the tool step inside which the call was made, if there is one."""
        thread = self._thread_of(prompt)
        current_turn = len(thread.heard) or self._start_of_turn(prompt)
        start = len(thread.heard)
        if start < len(prompt) and thread.skip_reply(prompt[start]):
            start += 1
        thread.expected = None
        for index in range(start, len(prompt)):
            self._hear(prompt[index], thread, step, caller, history=index < current_turn)
        thread.heard = prompt
        # The next prompt has its own copy of the reply, so the thread stays where it is.
        after = Thread(tip=thread.tip)
        if reply and reply[0].role == "assistant":
            self._reply(reply[0], after, step)
            reply = reply[1:]
        else:
            step.output = EMPTY if step.status is Status.ERROR else ABSENT
            self._add_model(step, after)
        if not reply and step.reply is not None:
            thread.expected = after
        if reply:
            after.counts = dict(thread.counts)
            self._converse(reply, after, step, caller)

    def tool_span(self, step: Step) -> None:
        pairing = self._calls.request_of(step.call_id, step.name, step.arguments)
        if pairing is None:
            slot = self.add(step)
            if step.status is not Status.PAUSED:
                self._calls.add(step, slot, len(self._models) - 1).ran = True
            return
        asked = pairing.step
        step.references, step.call_id = asked.references, asked.call_id or step.call_id
        step.arguments = better_arguments(asked.arguments, step.arguments)
        step.agent = step.agent or asked.agent
        if pairing.answered:  # the clocks disagree with the messages, which already refer to it
            asked.output = better_result(step.output, asked.output)
            if asked.status is not Status.ERROR:
                asked.status = step.status
            asked.error, asked.line = step.error, step.line
            asked.start, asked.end = step.start, step.end
            pairing.ran = self._skewed = True
            return
        if pairing.slot >= 0:
            self._steps[pairing.slot] = None
        pairing.slot = -1
        self.add(step)
        if step.status is not Status.PAUSED:
            pairing.step, pairing.ran = step, True

    def add(self, step: Step) -> int:
        """Appends a step under an id of its own, and returns its place."""
        while step.id in self._ids:
            self._ids[step.id] += 1
            step.id = f"{step.id}#{self._ids[step.id]}"
        self._ids[step.id] = 1
        step.turn = len(self.run.user_messages)
        self._steps.append(step)
        self._last = step
        return len(self._steps) - 1

    def finish(self, stated_answer: Content = ABSENT, *, delegated: bool = False) -> Run:
        """Settles the calls, and adds the answer; `answer_after` explains the arguments."""
        for pairing in self._calls.all:
            step = pairing.step
            # With no spans to tell, a call after which the model went on must have been made.
            went_on = not self._tool_spans and pairing.known_at < len(self._models) - 1
            if not (pairing.ran or pairing.answered or went_on):
                step.status, step.output = Status.PAUSED, EMPTY  # asked for, and never made
            elif step.error and step.output == ABSENT and step.arguments.whole:
                step.output = Content(step.error)
            # A span with hidden arguments may be a transfer of money, not of the conversation.
            if may_be_disguised(step.name) and (step.arguments.whole or not pairing.ran):
                unmask(step)
        last = self._last
        if last and (answer := answer_after(last, self.run, stated_answer, delegated=delegated)):
            self.add(answer)
        self.run.steps = [step for step in self._steps if step is not None]
        if self._skewed:
            self.run.steps = _siblings_by_start(self.run.steps)
        return self.run

    def _thread_of(self, prompt: list[ChatMessage]) -> Thread:
        for thread in reversed(self._threads):
            if thread.heard and prompt[: len(thread.heard)] == thread.heard:
                return thread
        thread = Thread()
        if (
            prompt and prompt[0].role == "tool"
        ):  # the provider keeps the history, and this adds to it
            pairing = self._calls.answered_by(prompt[0], [])
            thread.tip = pairing.reply if pairing else None
        self._threads.append(thread)
        del self._threads[:-_THREADS]
        return thread

    def _start_of_turn(self, prompt: list[ChatMessage]) -> int:
        """Where the calls that this run made begin, in a conversation not heard before."""
        if self._tool_spans:
            return len(prompt)
        return next((n for n in reversed(range(len(prompt))) if prompt[n].role == "user"), 0)

    def _converse(
        self, messages: Iterable[ChatMessage], thread: Thread, at: Step, caller: str | None
    ) -> None:
        for said in messages:
            name = f"{at.id or 'model'}-{len(self._models) + 1}"
            step = Step(
                name, Kind.REASON, at.name, at.agent, start=at.end, line=said.line or at.line
            )
            if said.role == "assistant":
                step.tokens = None if self._traced else said.tokens
                self._reply(said, thread, step)
            else:
                self._hear(said, thread, step, caller, history=False)

    def _reply(self, said: ChatMessage, thread: Thread, step: Step) -> None:
        step.output = said.content
        step.finish = step.finish or said.finish
        step.agent = step.agent or said.name
        self._add_model(step, thread)
        step.reply = self._pooled(said, thread)
        if said.content.text:
            self._authors[said.content.text] = step
        asked = []
        for call in said.calls:
            pairing = self._calls.ran_unasked(call) or self._new_call(call, step)
            pairing.step.references = (step.id,)
            pairing.asked, pairing.reply = True, step.reply
            pairing.known_at = len(self._models) - 1
            asked.append(pairing)
        self._await(said, asked, thread)

    def _add_model(self, step: Step, thread: Thread) -> None:
        step.prompt, step.references = thread.tip, tuple(self._new_inputs)
        self._new_inputs = []
        self._models.append(step)
        self.add(step)

    def _new_call(self, call: Call, at: Step, *, history: bool = False) -> Pairing:
        name = call.id or f"call-{len(self._calls.all) + 1}"
        step = Step(name, Kind.TOOL, call.tool or "unknown_tool", at.agent, call.arguments, ABSENT)
        step.call_id, step.history, step.start, step.line = call.id, history, at.end, at.line
        return self._calls.add(step, self.add(step), len(self._models))

    def _await(self, said: ChatMessage, calls: list[Pairing], thread: Thread) -> None:
        if thread.replying:
            thread.waiting += calls
        else:
            thread.waiting = calls
        thread.last_reply, thread.replying = said, True

    def _pooled(self, said: ChatMessage, thread: Thread) -> int:
        message = Message(said.role, said.content, said.calls, said.call_id, thread.tip)
        thread.tip = self._pool.add(message)
        return thread.tip

    def _hear(
        self, said: ChatMessage, thread: Thread, at: Step, caller: str | None, *, history: bool
    ) -> None:
        """Takes in one message of a prompt. `at` is the model call that it is shown to."""
        self._pooled(said, thread)
        if said.role == "assistant":
            self._recall(said, thread, at, history)
            return
        thread.replying = False
        if said.role == "tool":
            self._result(said, thread, at, history)
        elif not said.content.text:
            return
        elif said.role == "system":
            if self._is_new(f"system {said.content.text}", Thread()):
                self.run.system_prompts.append(said.content)
        elif thread.last_reply and (seen := speakers.observation(said.content.text)) is not None:
            self._result(
                ChatMessage("tool", Content(seen, said.content.capture)), thread, at, history
            )
        elif self._is_new(said.content.text, thread):
            self._user(said, thread, at, caller)

    def _is_new(self, text: str, thread: Thread) -> bool:
        """Whether this conversation now holds `text` more often than any did before."""
        count = thread.counts[text] = thread.counts.get(text, 0) + 1
        if count <= self._counts.get(text, 0):
            return False
        self._counts[text] = count
        return True

    def _recall(self, said: ChatMessage, thread: Thread, at: Step, history: bool) -> None:
        found: list[Pairing] = []
        for call in said.calls:
            pairing = self._calls.original_of(call, thread.last_call, found, len(self._models))
            if pairing is not None:
                step = pairing.step
                if not pairing.asked or not step.arguments.whole:
                    step.arguments = better_arguments(call.arguments, step.arguments)
                if call.arguments.whole:
                    self._calls.alias(pairing, call.id)
            elif call.arguments.whole or not self._tool_spans:
                pairing = self._new_call(call, at, history=history)
            else:
                continue
            pairing.asked = True
            found.append(pairing)
        for pairing in found:
            thread.last_call = max(thread.last_call, pairing.number)
        self._await(said, found, thread)

    def _result(self, said: ChatMessage, thread: Thread, at: Step, history: bool) -> None:
        pairing = self._calls.answered_by(said, thread.waiting)
        if pairing is None:
            if not said.content.text or not self._is_new(f"tool {said.content.text}", thread):
                return
            pairing = self._calls.unanswered(len(self._models) - 1)
        if pairing is None:
            reply = thread.last_reply.content.text if thread.last_reply else ""
            pairing = self._new_call(speakers.action(reply, said.name), at, history=history)
        elif pairing.answered and self._is_another_result(said, pairing):
            step = pairing.step
            pairing = self._new_call(Call(step.call_id, step.name, step.arguments), at)
        step = pairing.step
        step.output = better_result(step.output, said.content)
        if said.failed:
            step.status = Status.ERROR
        if not pairing.answered:
            pairing.answered = True
            self._new_inputs.append(step.id)

    def _is_another_result(self, said: ChatMessage, pairing: Pairing) -> bool:
        """A transcript repeats nothing, so a second result under one id is a second call."""
        return not self._traced and said.content != pairing.step.output

    def _user(self, said: ChatMessage, thread: Thread, at: Step, caller: str | None) -> None:
        text = speakers.own_words(said.content.text)
        if not text:
            return
        source = self._source_of(text, thread, at) if self._traced else None
        opens_for_another = (
            thread.last_reply is None and bool(self._models) and self._models[0].agent != at.agent
        )
        from_agent = bool(said.name) and any(m.agent == said.name for m in self._models[-WINDOW:])
        if caller is None and not (
            source or opens_for_another or from_agent or speakers.is_relayed(text)
        ):
            self.run.user_messages.append(Content(text, said.content.capture))
            self._last = None
            return
        origin = source.id if source else caller
        message = Step(f"message-{len(self._steps) + 1}", Kind.REASON, output=said.content)
        message.agent = source.agent if source else said.name
        message.recipient = at.agent or "agent"
        message.references = (origin,) if origin and origin in self._ids else ()
        message.start, message.line = at.start, at.line
        self.add(message)
        self._new_inputs.append(message.id)

    def _source_of(self, text: str, thread: Thread, at: Step) -> Step | None:
        """The step whose output a framework has put into this message, if there is one."""
        author = self._authors.get(text)
        if author is not None and author.agent != at.agent:
            return author
        for step in reversed(self._steps[-_RECENT:]):
            if step is None or step.recipient or step.history:
                continue
            # In a chat a person may well quote the model, so that counts only in a fresh one.
            relevant = step.kind is Kind.TOOL or thread.last_reply is None
            if (relevant and speakers.quotes(text, step.output)) or speakers.delegates(
                step, text, at
            ):
                return step
        return None


def _siblings_by_start(steps: list[Step]) -> list[Step]:
    """Puts the calls that one reply asked for into the order in which they began."""
    groups = groupby(steps, lambda step: step.references if step.kind is Kind.TOOL else step.id)
    return [step for _, group in groups for step in sorted(group, key=lambda s: s.start or 0)]
