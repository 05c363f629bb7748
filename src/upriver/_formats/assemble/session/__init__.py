"""Makes a run from the records of a session, and accounts for each of them."""

import copy
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.assemble.session.subagents import Subagent, interleaved
from upriver._formats.io.documents import JsonDocument, Unreadable
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, Origin, extend
from upriver._messages.unread import may_hold_step
from upriver._messages.usage import total
from upriver._model import ABSENT, Call, Content, Run, Tool
from upriver._text.json_values import as_dict, as_id, as_text, nanoseconds
from upriver._text.lenient_json import parse

_HINT = "write each message's content, and each call's arguments and result, into the transcript"
_MAX_DEPTH = 32  # of subagents that start subagents
_ENDING_TOOLS = ("complete_task", "attempt_completion", "submit_and_exit", "finish")


class UnsettledError(Exception):
    """What was taken for settled has changed, so the session has to be read from its start."""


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
        self.calls: dict[str, Call] = {}  # by id, the subagents' too
        self.results: dict[str, ChatMessage] = {}  # by the id of their call
        self._subagents: list[Subagent] = []
        self._sources: set[str] = set()  # of all subagents so far
        self._agent = self._source = ""  # set in what `subagent` returns
        self._depth = 0
        self._built = 0  # how many of `messages` the builder has
        self._settled: set[str] = set()  # the ids of their calls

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
            if ".json" in self._source:  # a file, and not a record or a folder
                message.place = f"line {message.line} of {self._source}"
            message.time = message.time or moment
            message.agent = message.agent or agent or self._agent
            for call in message.calls:
                self.calls[call.id] = call
            if message.role == "tool":
                self.results[message.call_id] = message
        if reply_id and reply_id == self._last_reply:
            extend(self.messages, more)
        else:
            self.messages += more
        if more:
            self._last_reply = reply_id

    def subagent(self, call_id: str, source: str, *, background: bool = False) -> "Session | None":
        """A session for the subagent that the call `call_id` started, which may be unknown.

        Its messages become part of this run. `source` names the file or the record that holds
        them. The result is None if that has been read already, or lies too deep. A subagent in
        the `background` goes on after its call has returned.
        """
        if source in self._sources:
            return None
        if self._depth >= _MAX_DEPTH:
            self.gap(f"subagents are nested more than {_MAX_DEPTH} deep")
            return None
        self._sources.add(source)
        child = copy.copy(self)
        child.messages, child._subagents, child._last_reply = [], [], ""
        child._agent, child._source, child._depth = call_id or source, source, self._depth + 1
        self._subagents.append(Subagent(call_id, child.messages, child._subagents, background))
        return child

    def call_with_prompt(self, prompt: str, tools: Collection[str]) -> str:
        """The id of a call of `tools` that has `prompt` among its arguments; else empty.

        Of several, it is the first that has no subagent yet.
        """
        taken = {subagent.call_id for subagent in self._subagents}
        fitting = [
            call.id
            for call in self.calls.values()
            if call.tool in tools and prompt.strip() in _texts(parse(call.arguments.text))
        ]
        return next((each for each in fitting if each not in taken), fitting[0] if fitting else "")

    def unknown(self, kind: Any, line: int, record: Any, *, what: str = "record") -> None:
        """Accounts for a record of an unknown type. It is unread unless it can hold no step."""
        if may_hold_step(record):
            self.unread(kind, line, what=what)

    def unread(self, kind: Any, line: int, *, what: str = "record") -> None:
        """Notes a record, or a part (`what`), that was not read. The run then cannot pass."""
        if self._source:
            self.gap(f"a {what} of type '{as_id(kind)[:60]}' in {self._source} was not understood")
        else:
            self._builder.unread.add(what, as_id(kind), line)

    def gap(self, reason: str) -> None:
        """Notes another reason, as a clause, to think that steps are missing."""
        if reason not in self.run.gaps:
            self.run.gaps.append(reason)

    def check_links(self, links: Iterable[tuple[Any, str]], ids: Iterable[Any]) -> None:
        """Notes a gap if a record follows one that is lost.

        `links` has the id of the record that each follows, and its own place. `ids` has all ids.
        """
        known = {"", *map(as_id, ids)}
        if place := next((place for parent, place in links if as_id(parent) not in known), ""):
            self.gap(f"records are missing before {place}")

    def describe(self, **attributes: Any) -> None:
        """Sets `session`, `user`, `service`, `version`, `environment` or `model`, if unset."""
        for key, value in attributes.items():
            if text := as_id(value):
                self.run.attributes.setdefault(key, text)

    def start_in(self, folder: Any) -> None:
        """Sets the working folder, if unset."""
        self.run.folder = self.run.folder or as_id(folder)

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

    def settle(self) -> None:
        """Builds the steps of the messages so far. It is not for a session that uses `subagent`.

        Those steps no longer change: a later result for one of them raises `UnsettledError`.
        """
        self._build()
        self._settled, self._last_reply = set(self.calls), ""

    def _build(self) -> None:
        new = self.messages[self._built :]
        if any(each.role == "tool" and each.call_id in self._settled for each in new):
            raise UnsettledError
        self._builder.transcript(new)
        self._built = len(self.messages)

    def finish(
        self,
        *,
        answer: Content = ABSENT,
        tokens: int | None = None,
        subagent_tools: Collection[str] = (),
    ) -> Run:
        """The run. `answer` is used if it ends with no reply, `tokens` if no message has any.

        A call of one of the `subagent_tools` that succeeded, and has no steps under it, is a gap.
        """
        if self._subagents:
            self._check_ends(self.messages, self._subagents)
            self.messages = interleaved(self.messages, self._subagents)
        if subagent_tools:
            self._check_subagents(subagent_tools)
        self._build()
        self._builder.finish(answer)
        self.run.tokens = total(*(m.tokens for m in self.messages if m.tokens)) or tokens
        self.describe(model=next((m.model for m in self.messages if m.model), ""))
        return self.run

    def _check_ends(self, messages: list[ChatMessage], subagents: list[Subagent]) -> None:
        """Notes a gap for a subagent that has reported back, and whose records stop before that."""
        reported = {message.call_id for message in messages if message.origin is Origin.AGENT}
        for call_id, own, inner, background in subagents:
            self._check_ends(own, inner)
            result = self.results.get(call_id)
            if not (result and own) or result.failed or (background and call_id not in reported):
                continue
            last = next((each for each in reversed(own) if each.role == "assistant"), None)
            if last and any(call.tool not in _ENDING_TOOLS for call in last.calls):
                self.gap(f"the last steps are missing of the subagent on line {result.line}")

    def _check_subagents(self, tools: Collection[str]) -> None:
        present = {message.agent for message in self.messages if message.role == "assistant"}
        for call_id, result in self.results.items():
            call = self.calls.get(call_id)
            ran = not (result.failed or result.refused)
            if call and call.tool in tools and ran and call_id not in present:
                self.gap(f"steps are missing of the subagent whose result is on line {result.line}")


def _texts(arguments: Any) -> Iterator[str]:
    """The strings among `arguments`, and in the objects among them."""
    for value in as_dict(arguments).values():
        yield from filter(None, (as_text(v).strip() for v in (value, *as_dict(value).values())))
