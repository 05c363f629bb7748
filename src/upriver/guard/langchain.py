"""The guard for LangChain and LangGraph: `create_agent(..., middleware=[GuardMiddleware()])`."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from upriver.guard._adapter import Ask, Checker
from upriver.guard._guard import Guard

__all__ = ["GuardMiddleware"]

_MAX_REPLIES = 4096  # whose calls may still be waiting to run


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
        refusal = self._checker.refusal(*self._call(request))
        return _result(request, refusal) if refusal else handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        refusal = await self._checker.async_refusal(*self._call(request))
        return _result(request, refusal) if refusal else await handler(request)

    def _remember(self, request: Any, response: Any) -> Any:
        replies = [m for m in response.result if isinstance(m, AIMessage) and m.tool_calls and m.id]
        if replies:
            system = request.system_message.content if request.system_message else None
            fields = {"system": system, "tools": list(map(convert_to_openai_tool, request.tools))}
            with self._lock:
                self._fields.update((str(reply.id), fields) for reply in replies)
                while len(self._fields) > _MAX_REPLIES:
                    del self._fields[next(iter(self._fields))]
        return response

    def _call(self, request: Any) -> tuple[Any, str, Any, str]:
        state, call = request.state, request.tool_call
        if isinstance(state, Mapping):
            messages = state.get("messages")
        else:
            messages = getattr(state, "messages", state)
        listed = messages if isinstance(messages, list) else []
        reply = next((m.id for m in reversed(listed) if isinstance(m, AIMessage)), None)
        conversation = self._fields.get(reply or "", {}) | {"messages": messages}
        return conversation, call["name"], call["args"], call["id"] or ""


def _result(request: Any, refusal: str) -> Any:
    call = request.tool_call
    return ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")
