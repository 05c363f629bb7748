"""Builds a run from model calls, tool spans or a transcript, given in order.

Each prompt repeats the conversation so far. The builder finds the messages that are new, and
passes each to `ToolCalls` or `UserMessages`. Processing a message twice changes nothing.

Three arguments recur:

- `at`: the model call whose prompt holds the message.
- `caller`: the id of the tool step that the model call ran inside, as a subagent's calls do.
- `history`: whether the message belongs to an earlier turn, not to this run.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from upriver._formats.assemble.answers import final_answer
from upriver._formats.assemble.conversation import ConversationState, MessageCounts
from upriver._formats.assemble.step_log import StepLog
from upriver._formats.assemble.text_protocol import TextProtocol
from upriver._formats.assemble.tool_calls import ToolCalls
from upriver._formats.assemble.unread import UnreadLog
from upriver._formats.assemble.user_messages import UserMessages
from upriver._messages.message import ChatMessage, Origin
from upriver._messages.pool import MessagePool
from upriver._model import ABSENT, EMPTY, Content, Kind, Message, Run, Status, Step

_MAX_CONVERSATIONS = 16  # followed at once; an older one is processed again from its start


class RunBuilder:
    """Fills `run`. For a chat, call `transcript`, once or in several goes, and then `finish`.

    `traced` says that the input is spans. Their prompts repeat each other, and a framework may
    write in the user's role. `tool_spans` says that the tool calls have spans of their own.
    """

    def __init__(self, run: Run, *, traced: bool = False, tool_spans: bool = False) -> None:
        self.run = run
        self._traced = traced
        self._tool_spans = tool_spans
        self._log = StepLog(run)
        self._pool = MessagePool(run.messages)
        self._counts = MessageCounts()
        self._calls = ToolCalls(self._log, self._counts, traced=traced, tool_spans=tool_spans)
        self._user_messages = UserMessages(self._log, traced=traced)
        self._conversations: list[ConversationState] = []
        self._chats: dict[str, ConversationState] = {}  # a transcript's conversations, by agent
        self._text = TextProtocol(run)
        self._gaps: list[str] = []  # those of `Run.gaps` that the builder found
        self.unread = UnreadLog()

    def transcript(self, messages: list[ChatMessage]) -> None:
        """Adds a chat, or its next messages. Each assistant message becomes a model call."""
        for agent, part in groupby(messages, attrgetter("agent")):
            conversation = self._chats.setdefault(agent, ConversationState())
            self._log.new_inputs = conversation.new_inputs  # no other agent is shown these
            self._add_chat(part, conversation, Step("", Kind.REASON, agent=agent), agent or None)

    def history(self, prompt: list[ChatMessage], at: Step) -> None:
        """Adds the start of a later prompt, for model calls that the trace has lost."""
        self._add_prompt(prompt, Step("", Kind.REASON, agent=at.agent, line=at.line), None)

    def model_call(
        self, step: Step, prompt: list[ChatMessage], reply: list[ChatMessage], caller: str | None
    ) -> None:
        """Adds the new messages of `prompt`, then `step`, then the calls that `reply` asks for."""
        conversation = self._add_prompt(prompt, step, caller)
        if len(reply) > len(prompt) and reply[: len(prompt)] == prompt:
            reply = reply[len(prompt) :]  # a graph's output is its whole state
        # The next prompt may repeat the reply in another form, so the reply gets its own state.
        after = ConversationState(last_message=conversation.last_message)
        if reply and reply[0].role == "assistant":
            self._add_reply(reply[0], after, step)
            reply = reply[1:]
        else:
            step.output = EMPTY if step.status is Status.ERROR else ABSENT
            self._log.add_model_call(step, after.last_message)
        if not reply and step.reply is not None:
            conversation.after_reply = after
        if reply:  # the provider ran tools itself, and the reply goes on with their results
            after.counts = dict(conversation.counts)
            self._add_chat(reply, after, step, caller)

    def tool_span(self, step: Step, *, retrieves: bool = False) -> None:
        """Adds a call that is known to have been started. A retrieval's text goes into prompts."""
        self._calls.add_span(step)
        found = self._user_messages.retrieved if retrieves else self._user_messages.results
        # Before the first model call, the arguments are the application's or the user's words.
        is_own_query = retrieves or not self._log.model_calls
        found.add(step.output.text, step.arguments.text if is_own_query else "")

    def add(self, step: Step) -> None:
        """Adds a step that is neither a model call nor a tool call."""
        self._log.add(step)

    def so_far(self) -> Run:
        """The run up to the last message, for a chat that goes on: `transcript` may follow again.

        Steps are only ever appended. There is no answer step, and a call that has no result yet
        has an absent output, which is filled in when the result comes.
        """
        self._calls.resolve_answered()
        self._update_gaps()
        self.run.steps += filter(None, self._log.slots[len(self.run.steps) :])
        return self.run

    def finish(self, stated_answer: Content = ABSENT, *, delegated: bool = False) -> Run:
        """The finished run, with its answer. See `final_answer` for the arguments."""
        chat = self._chats.get("")
        if chat and chat.last_reply and chat.ends_with_reply:
            for call in self._text.pending(chat.last_reply):
                self._calls.add_request(call, self._log.model_calls[-1])
        self._calls.finish()
        self._update_gaps()
        last = self._log.last
        if last is not None and last.kind is not Kind.ANSWER:
            answer = final_answer(last, self.run, stated_answer, delegated=delegated)
            if answer is not None:
                self._log.add(answer)
        self.run.steps = self._calls.in_order([s for s in self._log.slots if s is not None])
        return self.run

    def _update_gaps(self) -> None:
        others = [gap for gap in self.run.gaps if gap not in self._gaps]
        self._gaps = self.unread.gaps() + self._text.gaps()
        self.run.gaps = others + self._gaps

    def _add_prompt(
        self, prompt: list[ChatMessage], at: Step, caller: str | None
    ) -> ConversationState:
        """Adds the messages of `prompt` that are new, and returns its conversation."""
        conversation = self._conversation_of(prompt)
        start = len(conversation.prompt)
        current_turn = start or self._start_of_turn(prompt)
        if start < len(prompt) and conversation.skip_reply(prompt[start]):
            start += 1
        conversation.after_reply = None
        for index in range(start, len(prompt)):
            self._add_input(prompt[index], conversation, at, caller, history=index < current_turn)
        conversation.prompt = prompt
        return conversation

    def _conversation_of(self, prompt: list[ChatMessage]) -> ConversationState:
        """The conversation whose latest prompt `prompt` starts with, or else a new one."""
        for known in reversed(self._conversations):
            if known.prompt and prompt[: len(known.prompt)] == known.prompt:
                return known
        conversation = ConversationState()
        if prompt and prompt[0].role == "tool":
            # The provider stores the history, and the prompt holds only what is new.
            conversation.last_message = self._calls.requesting_reply(prompt[0])
        self._conversations.append(conversation)
        del self._conversations[:-_MAX_CONVERSATIONS]
        return conversation

    def _start_of_turn(self, prompt: list[ChatMessage]) -> int:
        """The index in a conversation's first prompt before which calls are of earlier turns."""
        if self._tool_spans and self._log.model_calls:
            return len(prompt)
        return next((n for n in reversed(range(len(prompt))) if prompt[n].role == "user"), 0)

    def _add_chat(
        self,
        messages: Iterable[ChatMessage],
        conversation: ConversationState,
        at: Step,
        caller: str | None,
    ) -> None:
        """Adds messages that have no spans, with a model call made up for each assistant's."""
        for message in messages:
            name = f"{at.id or 'model'}-{len(self._log.model_calls) + 1}"
            line = message.line or at.line
            step = Step(name, Kind.REASON, message.model or at.name, at.agent, line=line)
            step.start, step.end = message.time or at.end, message.time
            if message.place:
                step.place, step.line = message.place, self._calls.lines.get(at.agent, line)
            if message.role == "assistant":
                step.tokens = None if self._traced else message.tokens
                self._add_reply(message, conversation, step)
            else:
                self._add_input(message, conversation, step, caller, history=False)

    def _add_reply(self, reply: ChatMessage, conversation: ConversationState, step: Step) -> None:
        """Adds the model call `step`, which gave `reply`, and the calls that it asks for."""
        step.output = reply.content
        step.finish = step.finish or reply.finish
        step.agent = step.agent or reply.name
        self._log.add_model_call(step, conversation.last_message)
        step.reply = self._store(reply, conversation, step)
        self._user_messages.note_reply(step)
        conversation.add_reply(reply, [self._calls.add_request(call, step) for call in reply.calls])

    def _add_input(
        self,
        message: ChatMessage,
        conversation: ConversationState,
        at: Step,
        caller: str | None,
        *,
        history: bool,
    ) -> None:
        """Adds one message of a prompt."""
        self._store(message, conversation, at)
        if message.role == "assistant":
            self._calls.add_earlier_reply(message, conversation, at, history)
            return
        results = [message] if message.role == "tool" else []
        if message.role == "user" and message.origin is Origin.USER:
            results = self._text.results(message, conversation)
        conversation.ends_with_reply = False
        text = message.content.text
        if results:
            self._calls.add_results(results, conversation, at, history)
        elif not text:
            return
        elif message.origin not in (Origin.USER, Origin.HARNESS):
            if not self._traced or self._counts.is_new(f"{message.origin} {text}", conversation):
                self._user_messages.add_foreign(message, at, caller)
        elif message.role == "system" or message.origin is Origin.HARNESS:
            if self._counts.is_new(f"system {text}", ConversationState()):
                self._user_messages.add_system(message, at)
        elif self._counts.is_new(text, conversation):
            self._user_messages.add(message, conversation, at, caller)

    def _store(self, message: ChatMessage, conversation: ConversationState, at: Step) -> int:
        """Appends `message` to the conversation in `Run.messages`, and returns its index."""
        for kind in message.unread:
            self.unread.add("part", kind, message.line or at.line)
        previous = conversation.last_message
        stored = Message(
            message.role,
            message.content,
            message.calls,
            message.call_id,
            previous,
            message.reasoning,
        )
        conversation.last_message = self._pool.add(stored)
        return conversation.last_message
