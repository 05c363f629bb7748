"""Decides whether a message of role `user` is from the user or from another agent."""

from upriver._formats.assemble import speakers
from upriver._formats.assemble.conversation import ConversationState
from upriver._formats.assemble.pairing import WINDOW
from upriver._formats.assemble.step_log import StepLog
from upriver._messages.message import ChatMessage, Origin
from upriver._model import Content, Kind, Step

_RECENT = 16  # how many of the latest steps a message is compared with


class UserMessages:
    """`traced`, `at` and `caller` mean what they do in `RunBuilder`."""

    def __init__(self, log: StepLog, *, traced: bool) -> None:
        self._log = log
        self._traced = traced
        self._replies: dict[str, Step] = {}  # model calls, by the text of their reply

    def note_reply(self, model_call: Step) -> None:
        """Remembers a reply, which a framework may pass to another agent in the user's role."""
        if model_call.output.text:
            self._replies[model_call.output.text] = model_call

    def add(
        self, message: ChatMessage, conversation: ConversationState, at: Step, caller: str | None
    ) -> None:
        """Adds `message` to `Run.user_messages`, or as a step if an agent or a tool wrote it."""
        text = speakers.strip_harness_blocks(message.content.text)
        if not text:
            return
        log, is_opening = self._log, conversation.last_reply is None
        source = self._source_of(text, at, is_opening) if self._traced else None
        models = log.model_calls
        starts_subagent = is_opening and bool(models) and models[0].agent != at.agent
        from_agent = bool(message.name) and any(m.agent == message.name for m in models[-WINDOW:])
        if caller is None and not (
            source or starts_subagent or from_agent or speakers.is_relayed(text)
        ):
            log.run.user_messages.append(Content(text, message.content.capture))
            log.last = None
            return
        origin = source.id if source else caller
        step = Step(f"message-{len(log.slots) + 1}", Kind.REASON, output=message.content)
        step.agent = source.agent if source else message.name
        step.recipient = at.agent or "agent"
        step.references = (origin,) if origin and log.has(origin) else ()
        step.start, step.line = at.start, at.line
        log.add(step)
        log.new_inputs.append(step.id)

    def add_foreign(self, message: ChatMessage, at: Step, caller: str | None) -> None:
        """Adds a message that its format marks as not the user's, as a step."""
        log = self._log
        step = Step(f"message-{len(log.slots) + 1}", Kind.REASON, output=message.content)
        step.start, step.line = at.start, at.line
        if message.origin is Origin.PASTED:
            step.kind, step.name, step.agent = Kind.TOOL, message.name or "attachment", at.agent
            step.arguments, step.history = Content("{}"), True
        else:
            step.agent, step.recipient = message.name, at.agent or "agent"
            origin = message.call_id or caller
            step.references = (origin,) if origin and log.has(origin) else ()
        log.add(step)
        log.new_inputs.append(step.id)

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
