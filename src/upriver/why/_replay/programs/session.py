"""`Session`, through which a program reaches its models, tools, inputs and other agents."""

import threading
from collections import Counter
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from upriver._errors import UsageError
from upriver._recorder.values import as_text
from upriver.why._replay.programs.functions import ProgramFunctions
from upriver.why._seeds import derive_seed


@dataclass
class PendingCall:
    """A call in progress. Unless the backend has `served` it, the session sets `result`."""

    result: Any = None
    served: bool = False


class SessionBackend(Protocol):
    """Records or replays what a session does. `tool` and `model` wrap the real call."""

    def input(self, agent: str, name: str, text: str) -> str: ...
    def send(self, agent: str, to: str, text: str) -> str: ...
    def tool(
        self, agent: str, tool: str, arguments: str
    ) -> AbstractContextManager[PendingCall]: ...
    def model(self, agent: str, messages: Sequence[Any]) -> AbstractContextManager[PendingCall]: ...


class Session:
    """One run of a program, recorded or replayed.

    Always use the value that a method returns: a replay may change it. Each method takes the acting
    agent's name first. Threads and tasks may share a session.
    """

    def __init__(
        self, functions: ProgramFunctions, backend: SessionBackend, question: str, seed: int
    ) -> None:
        self.question = question
        """What the user asked."""
        self._functions = functions
        self._backend = backend
        self._seed = seed
        self._model_calls: Counter[str] = Counter()
        self._lock = threading.Lock()

    def input(self, agent: str, name: str, text: str) -> str:
        """Hands an agent outside text that no tool fetched. `name` is its id as a suspect."""
        return self._backend.input(agent, name, text)

    def send(self, agent: str, to: str, text: str) -> str:
        """Passes a message to another agent, and returns it as that agent gets it."""
        return self._backend.send(agent, to, text)

    def call(self, agent: str, tool: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Calls a tool. In a replay the record answers, and the tool does not run."""
        with self._backend.tool(agent, tool, as_text(dict(arguments or {}))) as pending:
            if not pending.served:
                pending.result = _require_sync(
                    self._functions.tool(tool)(**arguments or {}), "acall"
                )
        return pending.result

    async def acall(self, agent: str, tool: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """`call`, for async programs."""
        with self._backend.tool(agent, tool, as_text(dict(arguments or {}))) as pending:
            if not pending.served:
                pending.result = await _awaited(self._functions.tool(tool)(**arguments or {}))
        return pending.result

    def ask(self, agent: str, messages: Sequence[Mapping[str, Any]]) -> Any:
        """Calls the agent's model, and returns its reply.

        `messages` may be in the shape of Chat Completions, Responses or Anthropic's API.
        """
        with self._backend.model(agent, messages) as pending:
            pending.result = _require_sync(self._start_model(agent, messages), "aask")
        return pending.result

    async def aask(self, agent: str, messages: Sequence[Mapping[str, Any]]) -> Any:
        """`ask`, for async programs."""
        with self._backend.model(agent, messages) as pending:
            pending.result = await _awaited(self._start_model(agent, messages))
        return pending.result

    def _start_model(self, agent: str, messages: Sequence[Mapping[str, Any]]) -> Any:
        # The seed depends on neither the prompt nor other agents' calls. So the two replays of a
        # pair draw the same random numbers, and differ only through the removed text.
        with self._lock:
            self._model_calls[agent] += 1
            seed = derive_seed(self._seed, agent, self._model_calls[agent])
        return self._functions.model(agent)(messages, seed)


def _require_sync(result: Any, method: str) -> Any:
    """`result`, unless it is awaitable. Then raises a UsageError that recommends `method`."""
    if isinstance(result, Awaitable):
        getattr(result, "close", lambda: None)()
        raise UsageError("an async function was called", remedy=f"use await session.{method}(...)")
    return result


async def _awaited(result: Any) -> Any:
    return await result if isinstance(result, Awaitable) else result
