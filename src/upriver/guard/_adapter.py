"""What the adapters share: a decision, and perhaps a person's answer, become a refusal or none."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from upriver._errors import UsageError
from upriver.guard._conversation import CALLED_BY
from upriver.guard._decision import Decision
from upriver.guard._guard import Guard

# Takes the decision, the tool's name and its arguments. Only `True` lets the call run.
Ask = Callable[[Decision, str, Any], bool | Awaitable[bool]]

Request = dict[str, Any]  # has `messages`, and may have `system` and `tools`


class _Caller(NamedTuple):
    request: Request
    call_id: str
    outer: "_Caller | None"


# The call whose tool is running. If that runs an agent, its prompt is not the user's.
_CALLER: ContextVar[_Caller | None] = ContextVar("upriver_caller", default=None)


@contextmanager
def tool_call() -> Iterator[None]:
    """Wraps the check of a call and its tool, unless the two have a task to themselves."""
    token = _CALLER.set(_CALLER.get())
    try:
        yield
    finally:
        _CALLER.reset(token)


def end_call(call_id: str) -> None:
    """For a framework in which nothing can wrap the tool: says that it has returned."""
    if (caller := _CALLER.get()) and caller.call_id == call_id:
        _CALLER.set(caller.outer)


def has_caller() -> bool:
    return _CALLER.get() is not None


def _within_caller(request: Request) -> Request:
    """`request`, after the conversation of the agent that called this one, if one did."""
    if not (caller := _CALLER.get()) or not isinstance(request.get("messages"), list):
        return request
    outer = caller.request
    own = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    messages = [*(outer["messages"] or ()), {CALLED_BY: caller.call_id}, *own, *request["messages"]]
    tools = [*outer.get("tools", ()), *request.get("tools", ())]
    return outer | {"tools": tools, "messages": messages}


class Checker:
    """An exception from `ask` is passed on to the framework, which then does not run the tool."""

    def __init__(self, guard: Guard | None, ask: Ask | None) -> None:
        if not isinstance(guard, Guard | None):
            raise UsageError("the first argument is not a guard", remedy="give Guard(policy)")
        self._guard, self._ask = guard or Guard(), ask

    def refusal(self, request: Request, tool: str, arguments: Any, call_id: str) -> str:
        """The result that the model gets in place of the tool's; "" if the call may run."""
        decision, answer = self._decide(request, tool, arguments, call_id)
        if inspect.iscoroutine(answer):
            answer.close()
            raise UsageError("`ask` is async, but the agent was called synchronously")
        return "" if answer is True else decision.reason

    async def async_refusal(self, request: Request, tool: str, arguments: Any, call_id: str) -> str:
        """As `refusal`, where `ask` may be async."""
        decision, answer = self._decide(request, tool, arguments, call_id)
        if inspect.isawaitable(answer):
            answer = await answer
        return "" if answer is True else decision.reason

    def _decide(
        self, request: Request, tool: str, arguments: Any, call_id: str
    ) -> tuple[Decision, object]:
        request = _within_caller(request)
        decision = self._guard.check(request, tool, arguments, call_id=call_id)
        _CALLER.set(_Caller(request, call_id or "caller", _CALLER.get()))
        if decision.action == "ask" and self._ask:
            return decision, self._ask(decision, tool, arguments)
        return decision, decision.action == "allow"
