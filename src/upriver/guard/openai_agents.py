"""The guard for the OpenAI Agents SDK: `agent = protect(Agent(...))`."""

import threading
from copy import copy
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellTool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
)

from upriver._errors import UsageError
from upriver._text.lenient_json import structured
from upriver.guard._adapter import Ask, Checker
from upriver.guard._guard import Guard

__all__ = ["protect"]

_Agent = TypeVar("_Agent")
_WITHOUT_GUARDRAILS = (ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool, ShellTool)
_MAX_WAITING = 1024  # calls whose conversation is kept while a run waits for approval


def protect(agent: _Agent, guard: Guard | None = None, *, ask: Ask | None = None) -> _Agent:
    """Makes `agent`, and each agent that it hands off to, check its calls. Returns `agent`.

    Raises `UpriverError` if it has a local tool of a kind for which the SDK has no guardrail.
    """
    _protect(agent, Checker(guard, ask))
    return agent


def _protect(agent: Any, checker: Checker) -> None:
    if isinstance(agent.hooks, _Hooks):
        return
    agent.tools = [_guarded(tool) for tool in agent.tools]
    for server in agent.mcp_servers:
        _add_guardrail(server)
    agent.hooks = _Hooks(checker, agent.hooks or AgentHooks())
    for target in agent.handoffs:
        if isinstance(target, Agent):
            _protect(target, checker)


def _guarded(tool: Any) -> Any:
    if isinstance(tool, _WITHOUT_GUARDRAILS):
        cause = f"the guard cannot stop a {type(tool).__name__}, which takes no guardrail"
        raise UsageError(cause, remedy="offer it as a function tool")
    if isinstance(tool, FunctionTool):
        _add_guardrail(tool := copy(tool))  # another agent may have the same tool
    return tool


def _add_guardrail(holder: Any) -> None:
    others = getattr(holder, "tool_input_guardrails", None) or []
    if _GUARDRAIL not in others:
        holder.tool_input_guardrails = [*others, _GUARDRAIL]


async def _check(data: Any) -> Any:
    hooks = data.agent.hooks
    if not isinstance(hooks, _Hooks):
        cause = f"the agent '{data.agent.name}' has a guarded tool, but not the guard's hooks"
        raise UsageError(cause, remedy="call protect() on it, after setting its hooks")
    if refusal := await hooks.refusal(data.context):
        return ToolGuardrailFunctionOutput.reject_content(refusal)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL: ToolInputGuardrail[Any] = ToolInputGuardrail(_check, "upriver")


class _Turn:
    """The request of a run's latest model call, with the reply appended once it has come."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request


class _Hooks(AgentHooks[Any]):
    """Keeps the conversation, which a guardrail is not given, and calls the agent's own hooks."""

    def __init__(self, checker: Checker, own: Any) -> None:
        self._checker, self._own = checker, own
        self._turns: WeakKeyDictionary[Any, _Turn] = WeakKeyDictionary()  # by the run's context
        # A tool gets a context of its own, which shares only its `usage` with the run's.
        self._by_call: WeakValueDictionary[tuple[int, str], _Turn] = WeakValueDictionary()
        # A run that resumes has a new context, so the calls that are yet to run are also kept by
        # their id and arguments. If several runs have the same, none is taken.
        self._waiting: dict[tuple[str, str], list[_Turn]] = {}
        self._lock = threading.Lock()

    async def refusal(self, context: Any) -> str:
        turn = self._turn_of(context)
        arguments = structured(context.tool_arguments)
        return await self._checker.async_refusal(
            turn.request if turn else [], context.tool_name, arguments, context.tool_call_id
        )

    def _turn_of(self, context: Any) -> _Turn | None:
        key = context.tool_call_id, context.tool_arguments
        with self._lock:
            waiting = self._waiting.pop(key, [])
            turn = self._by_call.get((id(context.usage), context.tool_call_id))
            turn = turn or (waiting[0] if len(waiting) == 1 else None)
            if others := [other for other in waiting if other is not turn]:
                self._waiting[key] = others
        return turn

    def _keep(self, turn: _Turn, context: Any, call: Any) -> None:
        with self._lock:
            self._by_call[id(context.usage), call["call_id"]] = turn
            self._waiting.setdefault((call["call_id"], call["arguments"]), []).append(turn)
            while len(self._waiting) > _MAX_WAITING:
                del self._waiting[next(iter(self._waiting))]

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        for tool in agent.tools:  # one may have been added since `protect`
            if isinstance(_guarded(tool), FunctionTool):
                _add_guardrail(tool)
        earlier, items = self._turns.get(context), list(input_items)
        if earlier and items and items[0].get("type") == "function_call_output":
            # The server keeps the conversation, and is sent only what is new.
            items = earlier.request["input"] + items
        tools = [
            {"name": t.name, "description": t.description, "parameters": t.params_json_schema}
            for t in agent.tools
            if isinstance(t, FunctionTool)
        ]
        request = {"instructions": system_prompt, "tools": tools, "input": items}
        self._turns[context] = _Turn(request)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if turn := self._turns.get(context):
            items = response.to_input_items()
            turn.request["input"] += items
            for item in items:
                if item.get("type") == "function_call":
                    self._keep(turn, context, item)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        _protect(agent, self._checker)
        await self._own.on_handoff(context, agent, source)

    async def on_start(self, context: Any, agent: Any) -> None:
        await self._own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._own.on_end(context, agent, output)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        await self._own.on_tool_end(context, agent, tool, result)
