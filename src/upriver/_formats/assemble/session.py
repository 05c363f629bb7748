"""Makes a run from the records of a session, and accounts for each of them."""

from collections.abc import Iterable, Iterator
from typing import Any

from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.io.documents import JsonDocument, Unreadable
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, extend
from upriver._messages.unread import may_hold_step
from upriver._messages.usage import total
from upriver._model import ABSENT, Content, Run, Tool
from upriver._text.json_values import as_id, nanoseconds

_HINT = "write each message's content, and each call's arguments and result, into the transcript"


class Session:
    """Collects the messages of one run, in order. `finish` builds the run.

    For each record, a container does one of three things:

    - it takes the record, and passes its messages to `add`;
    - it knows the record's type to be irrelevant, and passes over it;
    - in every other case it calls `unknown`, or `unread` if the type is known but not the shape.

    The same goes for the parts of a message, if the container reads them itself.
    """

    def __init__(self, run_id: str, producer: str = "") -> None:
        self.run = Run(run_id, producer=producer, capture_hint=_HINT)
        self.messages: list[ChatMessage] = []
        self._builder = RunBuilder(self.run)
        self._last_reply = ""

    def add(
        self,
        messages: Iterable[ChatMessage],
        line: int,
        *,
        time: Any = None,
        agent: str = "",
        reply_id: str = "",
    ) -> None:
        """Adds the messages of the record on `line`.

        `time` is the record's timestamp, in any form. `agent` is set for a subagent's messages,
        if possible to the id of the call that started it. Consecutive assistant messages with the
        same `reply_id` are pieces of one reply, and are joined.
        """
        more, moment = list(messages), nanoseconds(time)
        for message in more:
            message.line = message.line or line
            message.time = message.time or moment
            message.agent = message.agent or agent
        if reply_id and reply_id == self._last_reply:
            extend(self.messages, more)
        else:
            self.messages += more
        if more:
            self._last_reply = reply_id

    def unknown(self, kind: Any, line: int, record: Any, *, what: str = "record") -> None:
        """Accounts for a record of an unknown type. It is unread unless it can hold no step."""
        if may_hold_step(record):
            self.unread(kind, line, what=what)

    def unread(self, kind: Any, line: int, *, what: str = "record") -> None:
        """Notes a record, or a part (`what`), that was not read. The run then cannot pass."""
        self._builder.unread.add(what, as_id(kind), line)

    def gap(self, reason: str) -> None:
        """Notes another reason, as a clause, to think that steps are missing."""
        if reason not in self.run.gaps:
            self.run.gaps.append(reason)

    def describe(self, **attributes: Any) -> None:
        """Sets `session`, `user`, `service`, `version`, `environment` or `model`, if unset."""
        for key, value in attributes.items():
            if text := as_id(value):
                self.run.attributes.setdefault(key, text)

    def offer(self, tools: Iterable[Tool]) -> None:
        """Keeps the definitions of the tools that the model was offered."""
        self.run.tools.update((tool.name, tool) for tool in tools)

    def side_records(self, files: SideFiles, name: str) -> Iterator[JsonDocument]:
        """The documents in the side file `name`. What cannot be read of it becomes a gap."""
        for item in files.documents(name):
            if isinstance(item, Unreadable):
                self.gap(f"line {item.line} of {name} could not be read ({item.cause})")
            else:
                yield item

    def finish(self, *, answer: Content = ABSENT, tokens: int | None = None) -> Run:
        """The run. `answer` is used if it ends with no reply, `tokens` if no message has any."""
        self._builder.transcript(self.messages)
        self._builder.finish(answer)
        self.run.tokens = total(*(message.tokens for message in self.messages)) or tokens
        self.describe(model=next((m.model for m in self.messages if m.model), ""))
        return self.run
