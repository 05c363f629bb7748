"""The guard for Pydantic AI: `Agent(..., capabilities=[GuardCapability()])`."""

from collections.abc import Hashable
from typing import Any

from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed

from upriver.guard._adapter import Ask, Checker, tool_call
from upriver.guard._guard import Guard
from upriver.guard._histories import Histories

__all__ = ["GuardCapability"]


def _reply_key(message: Any) -> Hashable:
    return (message.timestamp, message.provider_response_id) if message.kind == "response" else None


_HISTORIES = Histories(_reply_key)


def _whole(ctx: Any) -> list[Any]:
    return _HISTORIES.whole(ctx.messages, _HISTORIES.latest(ctx.conversation_id))


class GuardCapability(AbstractCapability[Any]):
    """Checks each tool call. Agents and runs may share one."""

    def __init__(self, guard: Guard | None = None, *, ask: Ask | None = None) -> None:
        super().__init__()
        self._checker = Checker(guard, ask)

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        _HISTORIES.keep([*_whole(ctx), response], ctx.conversation_id)
        return response

    async def wrap_tool_execute(self, ctx: Any, *, args: Any, handler: Any, **_: Any) -> Any:
        with tool_call():  # the handler runs `before_tool_execute` too
            return await handler(args)

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        offered = ctx.tool_manager.tool_defs if ctx.tool_manager else [tool_def]
        instructions = (getattr(message, "instructions", None) for message in ctx.messages[::-1])
        request = {
            "system": next(filter(None, instructions), None),
            "tools": [
                {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters_json_schema,
                }
                for t in offered
            ],
            "messages": _whole(ctx),
        }
        refusal = await self._checker.async_refusal(
            request, call.tool_name, call.args_as_dict(), call.tool_call_id
        )
        if refusal:
            raise ToolFailed(refusal)
        return args
