"""What the dialects make of one span, before it is set against the others."""

from enum import IntEnum, auto
from functools import lru_cache
from typing import Any

from msgspec import Raw, Struct

from upriver._formats.span import Span
from upriver._messages.genai import read_standard
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_messages
from upriver._messages.requests import prompt_of, tools_of
from upriver._messages.wrappers import PLACEHOLDERS
from upriver._model import Tool
from upriver._text.json_values import decode, structured

_PROMPTS = 4  # conversations whose last prompt is remembered


class Role(IntEnum):
    MODEL = auto()
    TOOL = auto()
    AGENT = auto()  # an agent's whole turn
    OTHER = auto()  # a chain, a task, a request: known to be no step


# A lookup on an enum takes ten times as long as one of a global, and each span needs dozens.
MODEL, TOOL, AGENT, OTHER = Role


class Draft(Struct, gc=False, eq=False):
    """Several dialects may describe one span. Each fills in only what is still missing."""

    span: Span
    role: Role | None = None
    dialect: str = ""
    name: str = ""
    agent: str = ""
    call_id: str = ""
    given: Any = None  # a tool's arguments, or an agent's task, still wrapped and maybe undecoded
    returned: Any = None  # the result, likewise
    system: list[ChatMessage] = []
    prompt: list[ChatMessage] = []
    reply: list[ChatMessage] = []
    tokens: int | None = None
    finish: str = ""
    failed: bool = False

    @property
    def lacks_prompt(self) -> bool:
        return not self.prompt or not self.prompt[-1].content.whole

    @property
    def lacks_reply(self) -> bool:
        return not self.reply or not self.reply[-1].content.whole

    def offer_prompt(self, prompt: list[ChatMessage]) -> None:
        if not self.prompt or (
            self.lacks_prompt and len(prompt) >= len(self.prompt) and prompt[-1].content.whole
        ):
            self.prompt = prompt

    def offer_reply(self, reply: list[ChatMessage]) -> None:
        if reply and (not self.reply or (self.lacks_reply and reply[-1].content.whole)):
            self.reply = reply

    def offer(self, given: Any = None, returned: Any = None) -> None:
        if given is not None and (self.given is None or _is_placeholder(self.given)):
            self.given = given
        if returned is not None and (self.returned is None or _is_placeholder(self.returned)):
            self.returned = returned

    def absorb(self, other: "Draft") -> None:
        """Takes what is missing from another report of the same call."""
        self.name, self.agent = self.name or other.name, self.agent or other.agent
        self.call_id, self.finish = self.call_id or other.call_id, self.finish or other.finish
        self.system = self.system or other.system
        self.offer(other.given, other.returned)
        self.offer_prompt(other.prompt)
        self.offer_reply(other.reply)


def _is_placeholder(value: Any) -> bool:
    return type(value) is str and value in PLACEHOLDERS


class Repeats:
    """What the spans of a trace repeat, read once: the history, and the tools on offer."""

    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}
        self._definitions: list[Any] = []
        self._prompts: list[tuple[memoryview, list[ChatMessage]]] = []

    def define(self, definitions: Any) -> None:
        if definitions is not None and definitions not in self._definitions:
            self._definitions = [definitions, *self._definitions[:_PROMPTS]]
            is_raw = type(definitions) is Raw
            for tool in _tools_in(bytes(definitions)) if is_raw else tools_of(definitions):
                self.describe(tool)

    def describe(self, tool: Tool) -> None:
        known = self.tools.setdefault(tool.name, tool)
        if known is not tool:
            self.tools[tool.name] = Tool(
                tool.name,
                known.description or tool.description,
                known.parameters or tool.parameters,
                known.annotations or tool.annotations,
            )

    def prompt(self, value: Any) -> list[ChatMessage]:
        """A list of messages. If its bytes begin with an earlier one's, only the rest is read."""
        if type(value) is not Raw:
            return prompt_of(value)
        data = bytes(value)
        for index, (start, known) in enumerate(self._prompts):
            if data.startswith(start) and data.startswith(b",", len(start)):
                rest = _listed(decode(b'"[' + data[len(start) + 1 :]))
                if rest is not None:
                    del self._prompts[index]
                    return self._remembered(data, known + rest)
        text = decode(data)
        prompt = _listed(text)
        return self._remembered(data, prompt) if prompt else prompt_of(text)

    def _remembered(self, data: bytes, prompt: list[ChatMessage]) -> list[ChatMessage]:
        if data.endswith(b']"'):
            self._prompts.insert(0, (memoryview(data)[:-2], prompt))
            del self._prompts[_PROMPTS:]
        return prompt


def _listed(text: Any) -> list[ChatMessage] | None:
    if prompt := read_standard(text):
        return prompt
    messages = structured(text)
    return read_messages(messages, "user") if type(messages) is list else None


@lru_cache(maxsize=16)
def _tools_in(definitions: bytes) -> tuple[Tool, ...]:
    """The runs of one agent all offer the same tools."""
    return tuple(tools_of(decode(definitions)))
