"""Decides whether a message in the user's role is the result of calls in the reply's text."""

import re

from upriver._formats.assemble.conversation import ConversationState
from upriver._messages import text_calls
from upriver._messages.message import ChatMessage
from upriver._messages.text_results import results_in
from upriver._model import Call, Content, Run

# A prompt that tells the model to act by writing code blocks.
_ASKS_FOR_BLOCKS = (
    r"(?is)\b(?:code ?blocks?|backticks|fenced)\b.{0,300}?\b(?:will be (?:executed|run)|"
    r"(?:is|are) (?:executed|run)|(?:result|output)s? (?:comes?|will|is|are) )"
    r"|\b(?:exactly )?one (?:bash|shell) (?:code )?(?:block|command)\b"
)
_ENOUGH_COMMANDS = 3


class TextProtocol:
    """Follows the replies of one run that have no structured call."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._in_use = False  # a call in text has been answered
        self._unparsed: dict[str, int] = {}  # replies that resemble a call, with their lines
        self._commands: dict[str, int] = {}  # replies that end with a command that may have run
        self._other_replies = 0

    def results(self, message: ChatMessage, conversation: ConversationState) -> list[ChatMessage]:
        """The results in `message`; none if it is not the answer to a call."""
        reply, text = conversation.last_reply, message.content.text
        if reply is None:
            return []
        found = results_in(text)
        if not found and conversation.ends_with_reply and not reply.calls:
            found = self._unmarked_results(reply, text)
        for result in found:
            result.content = Content(result.content.text, message.content.capture)
            result.time = message.time
        self._in_use |= bool(found) and not reply.calls
        return found

    def pending(self, reply: ChatMessage) -> list[Call]:
        """The calls in the last reply of a run, which no result follows."""
        text = reply.content.text
        if reply.calls or not self._in_use:
            return []
        ends_with_call = text_calls.ends_with_command(text) or text.rstrip().endswith(">")
        return text_calls.calls_in(text) if ends_with_call else text_calls.marked_calls(text)

    def gaps(self) -> list[str]:
        """A gap if the replies seem to make calls that were not read."""
        mostly_commands = len(self._commands) >= max(_ENOUGH_COMMANDS, 2 * self._other_replies)
        lines = self._commands if mostly_commands else self._unparsed
        if len(lines) < 2:
            return []
        return [
            f"{len(lines)} replies, the first on line {min(lines.values()) or 1}, seem to call "
            "tools in a text format that is not known"
        ]

    def _unmarked_results(self, reply: ChatMessage, text: str) -> list[ChatMessage]:
        said = reply.content.text
        calls = text_calls.calls_in(said)
        resembles = not calls and text_calls.resembles_call(said)
        if (calls or resembles) and (found := results_in(text, expected=True)):
            return found
        if calls and (self._in_use or text_calls.marked_calls(said) or self._asks_for_blocks()):
            return [ChatMessage("tool", Content(text))]
        if resembles or (calls and said.rstrip().endswith(">") and "_" in calls[-1].tool):
            self._unparsed.setdefault(said, reply.line)
        elif text_calls.ends_with_command(said):
            self._commands.setdefault(said, reply.line)
        else:
            self._other_replies += 1
        return []

    def _asks_for_blocks(self) -> bool:
        prompts = self._run.system_prompts[:2]
        return any(re.search(_ASKS_FOR_BLOCKS, prompt.text[:32_768]) for prompt in prompts)
