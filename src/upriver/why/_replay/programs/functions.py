"""The functions that make up a user's program: its `main`, its models and its tools."""

import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from upriver._errors import UsageError, suggest

Model = Callable[[Sequence[Mapping[str, Any]], int], Any]


class ProgramFunctions(NamedTuple):
    """What a `Program` was given. `model` and `tool` raise UsageError for an unknown name."""

    main: Callable[..., Any]
    models: Model | Mapping[str, Model]  # one for all agents, or one for each by name
    tools: Mapping[str, Callable[..., Any]]

    def model(self, agent: str) -> Model:
        if not isinstance(self.models, Mapping):
            return self.models
        return _look_up(self.models, agent, "model for the agent")

    def tool(self, name: str) -> Callable[..., Any]:
        return _look_up(self.tools, name, "tool")

    def code_digest(self) -> str:
        """A hash of the functions' names and of the files that define them."""
        models = self.models.values() if isinstance(self.models, Mapping) else [self.models]
        names, files = [], {}
        for given in (self.main, *models, *self.tools.values()):
            function = inspect.unwrap(getattr(given, "func", given))  # a partial has `func`
            defined = function if inspect.isroutine(function) else type(function)
            names.append(getattr(defined, "__qualname__", ""))
            with suppress(TypeError, OSError):  # it is built in, or was typed at a prompt
                if (file := inspect.getfile(defined)) not in files:
                    files[file] = Path(file).read_bytes()
        return hashlib.sha256(b"\0".join([ascii(names).encode(), *files.values()])).hexdigest()[:16]


def _look_up(table: Mapping[str, Callable[..., Any]], name: str, what: str) -> Callable[..., Any]:
    if name not in table:
        remedy = suggest(name, table) if table else ""
        raise UsageError(f"the program has no {what} '{name}'", remedy=remedy)
    return table[name]
