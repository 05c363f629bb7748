"""The guard for LangChain and LangGraph: `create_agent(..., middleware=[GuardMiddleware()])`."""

import threading
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool

from upriver.guard._adapter import Ask, Checker, Request, tool_call
from upriver.guard._guard import Guard
from upriver.guard._histories import Histories

__all__ = ["GuardMiddleware"]

_MAX_REPLIES = 4096  # whose calls may still be waiting to run


def _reply_key(message: Any) -> Hashable:
    if not (isinstance(message, AIMessage) and (message.id or message.tool_calls)):
        return None
    return message.id, tuple(call["id"] for call in message.tool_calls) or message.text


_HISTORIES = Histories(_reply_key)


class GuardMiddleware(AgentMiddleware):
    """Checks each tool call. List it last, so that it sees a call as it will run.

    In a graph of your own, use `ToolNode(tools, wrap_tool_call=GuardMiddleware().wrap_tool_call)`.
    """

    def __init__(self, guard: Guard | None = None, *, ask: Ask | None = None) -> None:
        super().__init__()
        self._checker = Checker(guard, ask)
        self._lock = threading.Lock()
        # A graph's state has neither the system prompt nor the tools, so they are kept by reply.
        self._fields: dict[str, dict[str, Any]] = {}

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        return self._remember(request, handler(request))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return self._remember(request, await handler(request))

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        with tool_call():
            refusal = self._checker.refusal(*self._call(request))
            return _result(request, refusal) if refusal else handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        with tool_call():
            refusal = await self._checker.async_refusal(*self._call(request))
            return _result(request, refusal) if refusal else await handler(request)

    def _remember(self, request: Any, response: Any) -> Any:
        self._whole(request.state["messages"], response.result)
        replies = [m for m in response.result if isinstance(m, AIMessage) and m.tool_calls and m.id]
        if replies:
            system = request.system_message.content if request.system_message else None
            fields = {"system": system, "tools": list(map(convert_to_openai_tool, request.tools))}
            with self._lock:
                self._fields.update((str(reply.id), fields) for reply in replies)
                while len(self._fields) > _MAX_REPLIES:
                    del self._fields[next(iter(self._fields))]
        return response

    def _whole(self, window: list[Any], new: Sequence[Any] = ()) -> list[Any]:
        """The messages of a graph's state with those that it has dropped, and then `new`."""
        settings = ensure_config()["configurable"]
        # A graph inside another has the same thread. The last part of the namespace is the node.
        graph = settings.get("checkpoint_ns", "").rpartition("|")[0]
        thread = (self, settings["thread_id"], graph) if "thread_id" in settings else None
        messages = [*_HISTORIES.whole(window, _HISTORIES.latest(thread)), *new]
        _HISTORIES.keep(messages, thread)
        return messages

    def _call(self, request: Any) -> tuple[Request, str, Any, str]:
        state, call = request.state, request.tool_call
        if isinstance(state, Mapping):
            messages = state.get("messages")
        else:
            messages = getattr(state, "messages", state)
        listed = messages if isinstance(messages, list) else []
        reply = next((m.id for m in reversed(listed) if isinstance(m, AIMessage)), None)
        conversation = self._fields.get(reply or "", {}) | {
            "messages": listed and self._whole(listed)
        }
        return conversation, call["name"], call["args"], call["id"] or ""


def _result(request: Any, refusal: str) -> Any:
    call = request.tool_call
    return ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")
