"""How far the builder has got in one conversation. A run has several if it has several agents."""

from msgspec import Struct

from upriver._formats.assemble.pairing import TrackedCall
from upriver._messages.message import ChatMessage
from upriver._model import Call


class ConversationState(Struct):
    prompt: list[ChatMessage] = []  # the latest prompt, all of which has been processed
    last_message: int | None = None  # an index into `Run.messages`
    last_call: int = -1  # the `TrackedCall.number` of its latest tool call
    open_calls: list[TrackedCall] = []  # requested, and with no result yet
    new_inputs: list[str] = []  # ids of the steps that this chat's next model call consumes
    counts: dict[str, int] = {}  # how often each message that has no id occurred
    last_reply: ChatMessage | None = None
    text_calls: list[Call] | None = None  # in its text and unanswered; None until they are needed
    ends_with_reply: bool = False
    after_reply: "ConversationState | None" = None  # if the next prompt repeats the reply unchanged

    def add_reply(self, reply: ChatMessage, calls: list[TrackedCall]) -> None:
        """Opens the calls of `reply`. Consecutive replies count as one, so theirs stay open too."""
        if self.ends_with_reply:
            self.open_calls += calls
        else:
            self.open_calls = calls
        self.last_reply, self.ends_with_reply, self.text_calls = reply, True, None

    def skip_reply(self, message: ChatMessage) -> bool:
        """Moves past `message` if it repeats the last reply, which has been processed already."""
        after = self.after_reply
        if after is None or (reply := after.last_reply) is None or self.ends_with_reply:
            return False
        if (
            message.role != "assistant"
            or message.calls != reply.calls
            or message.content != reply.content
        ):
            return False
        self.last_message, self.open_calls = after.last_message, after.open_calls
        self.last_reply, self.ends_with_reply, self.text_calls = message, True, None
        if after.open_calls:
            self.last_call = max(self.last_call, after.open_calls[-1].number)
        return True


class MessageCounts:
    """Tells a new message from the copies of it in later prompts, where it has no id."""

    def __init__(self) -> None:
        self._highest: dict[str, int] = {}

    def is_new(self, text: str, conversation: ConversationState) -> bool:
        """Counts `text`. It is new if no conversation held it this often before."""
        count = conversation.counts[text] = conversation.counts.get(text, 0) + 1
        if count <= self._highest.get(text, 0):
            return False
        self._highest[text] = count
        return True
