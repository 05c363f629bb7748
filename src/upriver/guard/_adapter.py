"""What the adapters share: a decision, and perhaps a person's answer, become a refusal or none."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from upriver._errors import UsageError
from upriver.guard._decision import Decision
from upriver.guard._guard import Guard

# Takes the decision, the tool's name and its arguments. Only `True` lets the call run.
Ask = Callable[[Decision, str, Any], bool | Awaitable[bool]]


class Checker:
    """An exception from `ask` is passed on to the framework, which then does not run the tool."""

    def __init__(self, guard: Guard | None, ask: Ask | None) -> None:
        if not isinstance(guard, Guard | None):
            raise UsageError("the first argument is not a guard", remedy="give Guard(policy)")
        self._guard, self._ask = guard or Guard(), ask

    def refusal(self, request: Any, tool: str, arguments: Any, call_id: str) -> str:
        """The result that the model gets in place of the tool's; "" if the call may run."""
        decision, answer = self._decide(request, tool, arguments, call_id)
        if inspect.iscoroutine(answer):
            answer.close()
            raise UsageError("`ask` is async, but the agent was called synchronously")
        return "" if answer is True else decision.reason

    async def async_refusal(self, request: Any, tool: str, arguments: Any, call_id: str) -> str:
        """As `refusal`, where `ask` may be async."""
        decision, answer = self._decide(request, tool, arguments, call_id)
        if inspect.isawaitable(answer):
            answer = await answer
        return "" if answer is True else decision.reason

    def _decide(
        self, request: Any, tool: str, arguments: Any, call_id: str
    ) -> tuple[Decision, object]:
        decision = self._guard.check(request, tool, arguments, call_id=call_id)
        if decision.action == "ask" and self._ask:
            return decision, self._ask(decision, tool, arguments)
        return decision, decision.action == "allow"
