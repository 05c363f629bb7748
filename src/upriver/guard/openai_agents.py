"""The guard for the OpenAI Agents SDK: `agent = protect(Agent(...))`."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any, TypeVar, cast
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
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner
from agents.tool_context import ToolContext

from upriver._errors import UsageError
from upriver._text.lenient_json import structured
from upriver.guard._adapter import Ask, Checker, has_caller
from upriver.guard._conversation import CALLED_BY
from upriver.guard._guard import Guard
from upriver.guard._histories import Histories

__all__ = ["protect"]

_Agent = TypeVar("_Agent")
_WITHOUT_GUARDRAILS = (ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool, ShellTool)
_MAX_WAITING = 1024  # calls whose conversation is kept while a run waits for approval


def protect(agent: _Agent, guard: Guard | None = None, *, ask: Ask | None = None) -> _Agent:
    """Makes `agent`, and each agent that it hands off to or calls, check its calls. Returns it.

    Raises `UpriverError` if it has a local tool of a kind for which the SDK has no guardrail.
    """
    checker, given = Checker(guard, ask), cast(Any, agent)
    _protect(given, checker)
    given.hooks.checker = checker  # it may have had that of an agent that calls it
    if not isinstance(runner := get_default_agent_runner(), _Runner):
        set_default_agent_runner(_Runner(runner))
    return agent


def _protect(agent: Any, checker: Checker) -> None:
    if isinstance(agent.hooks, _Hooks):
        return
    agent.tools = [_guarded(tool) for tool in agent.tools]
    for server in agent.mcp_servers:
        _add_guardrail(server)
    agent.hooks = _Hooks(checker, agent.hooks or AgentHooks())
    for target in (*agent.handoffs, *(getattr(t, "_agent_instance", None) for t in agent.tools)):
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


# The response or the conversation with which the provider keeps what came before this run.
_STORED: ContextVar[tuple[str | None, str | None]] = ContextVar("upriver", default=(None, None))


class _Runner(AgentRunner):
    """Notes what a run continues, which no hook is told, and leaves the run to `inner`."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    async def run(self, *args: Any, **options: Any) -> Any:
        with _continuing(options):
            return await self._inner.run(*args, **options)

    def run_sync(self, *args: Any, **options: Any) -> Any:
        with _continuing(options):
            return self._inner.run_sync(*args, **options)

    def run_streamed(self, *args: Any, **options: Any) -> Any:
        with _continuing(options):
            return self._inner.run_streamed(*args, **options)


@contextmanager
def _continuing(options: dict[str, Any]) -> Iterator[None]:
    token = _STORED.set((options.get("previous_response_id"), options.get("conversation_id")))
    try:
        yield
    finally:
        _STORED.reset(token)


def _reply_key(item: Any) -> Hashable:
    if item.get("type") == "function_call":
        return item["call_id"], item["arguments"]
    has_id = item.get("role") == "assistant" and item.get("id") != FAKE_RESPONSES_ID
    return item.get("id") if has_id else None


_HISTORIES = Histories(_reply_key)


def _start_of(context: Any) -> list[Any]:
    """What came before a run's first item. If that is not known, an item that says so."""
    response, conversation = _STORED.get()
    if stored := response or conversation:
        return _HISTORIES.latest(stored) or [{"type": "item_reference", "id": stored}]
    is_called = isinstance(context, ToolContext) and not has_caller()
    return [{CALLED_BY: context.tool_call_id}] if is_called else []


class _Turn:
    """The request of a run's latest model call, with the reply appended once it has come."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request


_TURNS: WeakKeyDictionary[Any, _Turn] = WeakKeyDictionary()  # by the run's context


class _Hooks(AgentHooks[Any]):
    """Keeps the conversation, which a guardrail is not given, and calls the agent's own hooks."""

    def __init__(self, checker: Checker, own: Any) -> None:
        self.checker, self._own = checker, own
        # A tool gets a context of its own, which shares only its `usage` with the run's.
        self._by_call: WeakValueDictionary[tuple[int, str], _Turn] = WeakValueDictionary()
        # A run that resumes has a new context, so the calls that are yet to run are also kept by
        # their id and arguments. If several runs have the same, none is taken.
        self._waiting: dict[tuple[str, str], list[_Turn]] = {}
        self._lock = threading.Lock()

    async def refusal(self, context: Any) -> str:
        turn = self._turn_of(context)
        arguments = structured(context.tool_arguments)
        request = turn.request if turn else {"messages": []}
        return await self.checker.async_refusal(
            request, context.tool_name, arguments, context.tool_call_id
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
        turn = _TURNS.get(context)
        items = _HISTORIES.whole(
            input_items, turn.request["messages"] if turn else _start_of(context)
        )
        tools = [
            {"name": t.name, "description": t.description, "parameters": t.params_json_schema}
            for t in (*agent.tools, *await agent.get_mcp_tools(context))
            if isinstance(t, FunctionTool)
        ]
        _TURNS[context] = _Turn({"system": system_prompt, "tools": tools, "messages": items})
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if turn := _TURNS.get(context):
            items = response.to_input_items()
            turn.request["messages"] += items
            _, conversation = _STORED.get()
            _HISTORIES.keep(turn.request["messages"], response.response_id, conversation)
            for item in items:
                if item.get("type") == "function_call":
                    self._keep(turn, context, item)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        _protect(agent, self.checker)
        await self._own.on_handoff(context, agent, source)

    async def on_start(self, context: Any, agent: Any) -> None:
        await self._own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._own.on_end(context, agent, output)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        await self._own.on_tool_end(context, agent, tool, result)
