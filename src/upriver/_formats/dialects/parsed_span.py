"""What the dialects found in one span, before it is compared with the other spans."""

from enum import IntEnum, auto
from typing import Any

from msgspec import Struct

from upriver._formats.span import Span
from upriver._messages.message import ChatMessage
from upriver._messages.wrappers import PLACEHOLDERS


class SpanKind(IntEnum):
    MODEL = auto()
    TOOL = auto()
    AGENT = auto()  # an agent's whole turn
    OTHER = auto()  # a chain, a task or an HTTP request: not a step


# A lookup on an enum takes ten times as long as one of a global, and each span needs dozens.
MODEL, TOOL, AGENT, OTHER = SpanKind


class ParsedSpan(Struct, gc=False, eq=False):
    """The `fill_` methods set a field only if it is missing, or the new value is more complete."""

    span: Span
    kind: SpanKind | None = None
    dialect: str = ""
    name: str = ""
    agent: str = ""
    call_id: str = ""
    input: Any = None  # a tool's arguments or an agent's task; may be wrapped or undecoded
    output: Any = None  # a tool's result or an agent's answer, in the same state
    system: list[ChatMessage] = []
    prompt: list[ChatMessage] = []
    reply: list[ChatMessage] = []
    tokens: int | None = None
    finish: str = ""
    failed: bool = False
    refused: bool = False  # a call that was not allowed to run
    cut: bool = False  # the producer says that it shortened the call's content
    retrieves: bool = False  # a tool span that fetches documents or memories for a prompt
    implied: bool = False  # a retrieval that the trace does not call one: a source, but no call
    evaluates: bool = False  # it scores the run, and is no part of it
    unknown_kind: str = ""  # the kind that the span states, if no dialect knows it

    @property
    def lacks_prompt(self) -> bool:
        return not self.prompt or not self.prompt[-1].content.whole

    @property
    def lacks_reply(self) -> bool:
        return not self.reply or not self.reply[-1].content.whole

    def fill_prompt(self, prompt: list[ChatMessage]) -> None:
        if not self.prompt or (
            self.lacks_prompt and len(prompt) >= len(self.prompt) and prompt[-1].content.whole
        ):
            self.prompt = prompt

    def fill_reply(self, reply: list[ChatMessage]) -> None:
        if reply and (not self.reply or (self.lacks_reply and reply[-1].content.whole)):
            self.reply = reply

    def fill_io(self, input: Any = None, output: Any = None) -> None:
        if input is not None and (self.input is None or _is_placeholder(self.input)):
            self.input = input
        if output is not None and (self.output is None or _is_placeholder(self.output)):
            self.output = output

    def merge(self, other: "ParsedSpan") -> None:
        """Fills what is missing from another span of the same call."""
        self.name, self.agent = self.name or other.name, self.agent or other.agent
        self.call_id, self.finish = self.call_id or other.call_id, self.finish or other.finish
        self.system = self.system or other.system
        self.fill_io(other.input, other.output)
        self.fill_prompt(other.prompt)
        self.fill_reply(other.reply)


def _is_placeholder(value: Any) -> bool:
    return type(value) is str and value in PLACEHOLDERS
