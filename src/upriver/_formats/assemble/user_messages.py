"""Decides whose words a message in the user's or the system's role holds."""

from msgspec.structs import replace

from upriver._formats.assemble import speakers
from upriver._formats.assemble.conversation import ConversationState
from upriver._formats.assemble.pairing import WINDOW
from upriver._formats.assemble.retrieved import RetrievedText
from upriver._formats.assemble.step_log import StepLog
from upriver._messages.message import ChatMessage, Origin
from upriver._model import RECAP, Content, Kind, Step

_RECENT = 16  # how many of the latest steps a message is compared with


class UserMessages:
    """`traced`, `at` and `caller` mean what they do in `RunBuilder`."""

    def __init__(self, log: StepLog, *, traced: bool) -> None:
        self._log = log
        self._traced = traced
        self.retrieved = RetrievedText()
        # Other tools' results. A person may quote one in mid-chat, so they are taken only out of
        # what a program wrote: a system prompt, or the opening of a further conversation.
        self.results = RetrievedText()
        self._reminders: set[Content] = set()
        self._replies: dict[str, Step] = {}  # model calls, by the text of their reply

    def note_reply(self, model_call: Step) -> None:
        """Remembers a reply, which a framework may pass to another agent in the user's role."""
        if model_call.output.text:
            self._replies[model_call.output.text] = model_call

    def add(
        self, message: ChatMessage, conversation: ConversationState, at: Step, caller: str | None
    ) -> None:
        """Adds what a person typed to `Run.user_messages`, and the rest of `message` as steps."""
        if speakers.is_recap(message.content.text):
            self.add_foreign(replace(message, origin=Origin.RECAP), at, caller)
            return
        text = self._own_words(message, at)
        if not text:
            return
        log, is_opening = self._log, conversation.last_reply is None
        source = self._source_of(text, at, is_opening) if self._traced else None
        models = log.model_calls
        starts_subagent = is_opening and bool(models) and models[0].agent != at.agent
        from_agent = bool(message.name) and any(m.agent == message.name for m in models[-WINDOW:])
        content = Content(text, message.content.capture)
        if caller is None and not (
            source or starts_subagent or from_agent or speakers.is_relayed(text)
        ):
            if text := self._without_results(text) if is_opening else self._noted(text):
                log.run.user_messages.append(Content(text, content.capture))
                log.last = None
            return
        origin = source.id if source else caller
        references = (origin,) if origin and log.has(origin) else ()
        self._add_message(content, source.agent if source else message.name, references, at)

    def add_system(self, message: ChatMessage, at: Step) -> None:
        """Adds a system prompt to `Run.system_prompts`, less what was pasted into it."""
        if speakers.is_recap(message.content.text):
            self.add_foreign(replace(message, origin=Origin.RECAP), at, None)
        elif message.origin is Origin.HARNESS and speakers.is_instruction_file(
            message.content.text
        ):
            self.add_foreign(message, at, None)
        elif text := self._without_results(self._own_words(message, at)):
            self._log.run.system_prompts.append(Content(text, message.content.capture))

    def add_foreign(self, message: ChatMessage, at: Step, caller: str | None) -> None:
        """Adds a message whose `origin` is not the user."""
        log = self._log
        if message.origin is Origin.HARNESS:
            if message.content in self._reminders:
                return
            self._reminders.add(message.content)
            if speakers.is_instruction_file(message.content.text):
                pasted = replace(message, origin=Origin.PASTED, name="instructions")
                self.add_foreign(pasted, at, None)
            else:
                log.run.system_prompts.append(message.content)
        elif message.origin is Origin.PASTED:
            name = message.name or "attachment"
            step = Step(f"{name}-{len(log.slots) + 1}", Kind.TOOL, name, at.agent, Content("{}"))
            step.output, step.history = message.content, True  # a source, but no call of this run
            self._add_step(step, at)
        elif message.origin is Origin.RECAP:
            sources = log.take_inputs_of(at.agent)
            self._add_message(message.content, at.agent, sources, at, RECAP)
        else:
            origin = message.call_id or caller or ""
            sources = log.take_inputs_of(origin) if origin and origin != at.agent else ()
            sources = sources or ((origin,) if log.has(origin) else ())
            self._add_message(message.content, message.name, sources, at)
            if origin and origin != at.agent:
                log.inputs_of[origin].append(log.new_inputs[-1])  # a later report builds on this

    def _own_words(self, message: ChatMessage, at: Step) -> str:
        """The text of `message`, less retrieved text and the harness's blocks, which are added."""
        text, blocks = speakers.split_blocks(message.content.text)
        for block in blocks:
            if block.origin is not Origin.AGENT:
                block.content = Content(self.retrieved.without(block.content.text))
            if block.content.text:
                self.add_foreign(block, at, None)
        return self.retrieved.without(text)

    def _without_results(self, text: str) -> str:
        return self._noted(self.results.without(text))

    def _noted(self, text: str) -> str:
        """Notes `text` as trusted, which it stays if a later result repeats it."""
        self.results.add("", text)
        return text

    def _add_message(
        self, content: Content, sender: str, references: tuple[str, ...], at: Step, name: str = ""
    ) -> None:
        number = len(self._log.slots) + 1
        step = Step(f"message-{number}", Kind.REASON, name, sender, output=content)
        step.recipient, step.references = at.agent or "agent", references
        self._add_step(step, at)

    def _add_step(self, step: Step, at: Step) -> None:
        step.start, step.line, step.place = at.start, at.line, at.place
        last = self._log.last
        self._log.add(step)
        self._log.add_input(step, at.agent)
        if not self._traced:
            self._log.last = last  # what arrives after the last reply does not undo the answer

    def _source_of(self, text: str, at: Step, is_opening: bool) -> Step | None:
        """The step whose output or arguments a framework copied into `text`, if there is one."""
        author = self._replies.get(text)
        if author is not None and author.agent != at.agent:
            return author
        for step in reversed(self._log.slots[-_RECENT:]):
            if step is None or step.recipient or step.history:
                continue
            # A person may quote the model in mid-chat, so a quoted reply counts only at the start.
            may_quote = step.kind is Kind.TOOL or is_opening
            if (may_quote and speakers.quotes(text, step.output)) or speakers.delegates(
                step, text, at
            ):
                return step
        return None
