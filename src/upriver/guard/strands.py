"""The guard for Strands Agents: `Agent(..., hooks=[GuardHooks()])`."""

from typing import Any
from weakref import WeakKeyDictionary

from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, HookProvider, MessageAddedEvent

from upriver.guard._adapter import Ask, Checker, end_call
from upriver.guard._conversation import plain
from upriver.guard._guard import Guard

__all__ = ["GuardHooks"]


class GuardHooks(HookProvider):
    """Checks each tool call. Agents may share one."""

    def __init__(self, guard: Guard | None = None, *, ask: Ask | None = None) -> None:
        self._checker = Checker(guard, ask)
        self._histories: WeakKeyDictionary[Any, _History] = WeakKeyDictionary()

    def register_hooks(self, registry: Any, **_: Any) -> None:
        registry.add_callback(MessageAddedEvent, self._on_message)
        registry.add_callback(BeforeToolCallEvent, self._before_tool_call)
        registry.add_callback(AfterToolCallEvent, self._after_tool_call)

    def _on_message(self, event: Any) -> None:
        self._messages(event.agent)

    async def _before_tool_call(self, event: Any) -> None:
        agent, call = event.agent, event.tool_use
        tools = [
            {"name": spec["name"], "description": spec["description"], **_schema(spec)}
            for spec in agent.tool_registry.get_all_tool_specs()
        ]
        request = {"system": agent.system_prompt, "tools": tools, "messages": self._messages(agent)}
        refusal = await self._checker.async_refusal(
            request, call["name"], call["input"], call["toolUseId"]
        )
        if refusal:
            event.cancel_tool = refusal

    def _after_tool_call(self, event: Any) -> None:
        end_call(event.tool_use["toolUseId"])

    def _messages(self, agent: Any) -> list[Any]:
        return self._histories.setdefault(agent, _History()).update(agent.messages)


def _schema(spec: Any) -> dict[str, Any]:
    return {"parameters": spec.get("inputSchema", {}).get("json")}


class _History:
    """All the messages of an agent. Strands drops, shortens and summarises the old ones."""

    def __init__(self) -> None:
        self._window: dict[int, Any] = {}  # the agent's messages when last seen, by identity
        self._copies: list[Any] = []

    def update(self, messages: list[Any]) -> list[Any]:
        """All messages up to the last of `messages`. If none is known, it is a new conversation."""
        known = [n for n, message in enumerate(messages) if id(message) in self._window]
        if not known:
            self._copies = []
        # A new message before a known one is a summary of messages that are kept here in full.
        self._copies += plain(messages[known[-1] + 1 :] if known else messages)
        self._window = {id(message): message for message in messages}
        return list(self._copies)
