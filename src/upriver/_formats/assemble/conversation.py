"""One conversation, as far as the builder has heard it."""

from msgspec import Struct

from upriver._formats.assemble.pairing import Pairing
from upriver._messages.message import ChatMessage


class Thread(Struct):
    heard: list[ChatMessage] = []
    tip: int | None = None  # its last message in the pool
    last_call: int = -1  # the number of the last call in it
    waiting: list[Pairing] = []
    counts: dict[str, int] = {}  # how often each message without an id came in it
    last_reply: ChatMessage | None = None
    expected: "Thread | None" = None  # what it becomes if the next prompt repeats the reply as is
    replying: bool = False  # whether its last message is the model's

    def skip_reply(self, said: ChatMessage) -> bool:
        """Moves past `said` if it is the model's last reply, which is already paired and pooled."""
        after = self.expected
        if after is None or (reply := after.last_reply) is None or self.replying:
            return False
        if said.role != "assistant" or said.calls != reply.calls or said.content != reply.content:
            return False
        self.tip, self.waiting, self.last_reply, self.replying = (
            after.tip,
            after.waiting,
            said,
            True,
        )
        if after.waiting:
            self.last_call = max(self.last_call, after.waiting[-1].number)
        return True
