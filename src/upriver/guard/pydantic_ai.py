"""The guard for Pydantic AI: `Agent(..., capabilities=[GuardCapability()])`."""

from typing import Any

from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed

from upriver.guard._adapter import Ask, Checker
from upriver.guard._guard import Guard

__all__ = ["GuardCapability"]


class GuardCapability(AbstractCapability[Any]):
    """Checks each tool call. Agents and runs may share one."""

    def __init__(self, guard: Guard | None = None, *, ask: Ask | None = None) -> None:
        super().__init__()
        self._checker = Checker(guard, ask)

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
            "messages": ctx.messages,
        }
        refusal = await self._checker.async_refusal(
            request, call.tool_name, call.args_as_dict(), call.tool_call_id
        )
        if refusal:
            raise ToolFailed(refusal)
        return args
