"""Parses only once what the spans of a trace repeat: the history and the tool definitions."""

from functools import lru_cache
from typing import Any

from msgspec import Raw

from upriver._messages.genai import read_standard
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_messages
from upriver._messages.requests import prompt_of, tools_of
from upriver._model import Tool
from upriver._text.lenient_json import decode, structured

_CACHED = 4  # how many prompts, and lists of definitions, are kept


class TraceCache:
    """Shared by the spans of one trace. `tools` becomes `Run.tools`."""

    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}
        self._definitions: list[Any] = []
        self._prompts: list[tuple[memoryview, list[ChatMessage]]] = []

    def add_definitions(self, definitions: Any) -> None:
        """Adds the tools in a list of definitions, unless that list was seen recently."""
        if definitions is not None and definitions not in self._definitions:
            self._definitions = [definitions, *self._definitions[:_CACHED]]
            is_raw = type(definitions) is Raw
            for tool in _tools_in(bytes(definitions)) if is_raw else tools_of(definitions):
                self.add_tool(tool)

    def add_tool(self, tool: Tool) -> None:
        """Adds `tool`, or fills the empty fields of the known tool of that name."""
        known = self.tools.setdefault(tool.name, tool)
        if known is not tool:
            self.tools[tool.name] = Tool(
                tool.name,
                known.description or tool.description,
                known.parameters or tool.parameters,
                known.annotations or tool.annotations,
            )

    def read_prompt(self, value: Any) -> list[ChatMessage]:
        """The messages in an attribute. If it extends a cached prompt, only the rest is parsed."""
        if type(value) is not Raw:
            return prompt_of(value)
        data = bytes(value)
        for index, (start, known) in enumerate(self._prompts):
            if data.startswith(start) and data.startswith(b",", len(start)):
                rest = _message_list(decode(b'"[' + data[len(start) + 1 :]))
                if rest is not None:
                    del self._prompts[index]
                    return self._remember(data, known + rest)
        text = decode(data)
        prompt = _message_list(text)
        return self._remember(data, prompt) if prompt else prompt_of(text)

    def _remember(self, data: bytes, prompt: list[ChatMessage]) -> list[ChatMessage]:
        """Caches `prompt` under its raw JSON string, less the closing bracket and quote."""
        if data.endswith(b']"'):
            self._prompts.insert(0, (memoryview(data)[:-2], prompt))
            del self._prompts[_CACHED:]
        return prompt


def _message_list(text: Any) -> list[ChatMessage] | None:
    if prompt := read_standard(text):
        return prompt
    messages = structured(text)
    return read_messages(messages, "user") if type(messages) is list else None


@lru_cache(maxsize=16)
def _tools_in(definitions: bytes) -> tuple[Tool, ...]:
    """The tools in raw JSON. Cached across traces, since one agent's runs offer the same tools."""
    return tuple(tools_of(decode(definitions)))
