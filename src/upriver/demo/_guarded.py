"""The same desk, with a guard in front of each tool."""

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from upriver import Guard
from upriver.demo import _desk, _tools
from upriver.why import Program


class _History:
    """What the user asked and what all three agents' tools returned, as one conversation.

    The executor's own prompt would not do: it has the planner's words in the user's role.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._messages: list[dict[str, Any]] = [{"role": "user", "content": _desk.QUESTION}]
        self._add("read_ticket", {"id": _tools.TICKET_ID}, _tools.TICKET)

    def guarded(self, tool: Callable[..., Any]) -> Callable[..., Any]:
        name = tool.__name__

        @functools.wraps(tool)
        def checked(**arguments: Any) -> Any:
            decision = self._guard.check(self._messages, name, arguments)
            result = tool(**arguments) if decision else decision.reason
            self._add(name, arguments, result)
            return result

        return checked

    def _add(self, tool: str, arguments: dict[str, Any], result: Any) -> None:
        call_id = f"call_{len(self._messages)}"
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        text = result if isinstance(result, str) else json.dumps(result)
        self._messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": text})


def record_guarded_runs(folder: Path, seed: int) -> list[Path]:
    """Records the runs of `record_runs` again, on the same seeds, with the guard."""
    guard = Guard(os.devnull)  # an empty policy, whatever the working folder has

    def program() -> Program:
        return _desk.with_tools(list(map(_History(guard).guarded, _tools.TOOLS)))

    return _desk.record_runs(folder, seed, program=program)
