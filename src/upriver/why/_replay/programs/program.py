"""`Program`, the public wrapper around a user's agents, and its import by name."""

import inspect
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from upriver._errors import UsageError
from upriver._ledger.paths import DEFAULT_FOLDER, chain_path
from upriver._ledger.runs import run_to_events
from upriver._recorder.destination import destination
from upriver.why._replay.programs.event_loop import wait_for
from upriver.why._replay.programs.functions import Model, ProgramFunctions
from upriver.why._replay.programs.recording import RecordingBackend
from upriver.why._replay.programs.session import Session


class Program:
    """A system of agents that can be recorded, and replayed without one of its inputs.

    `main(session)` runs it once and returns the answer. A model is a function of a list of
    messages and a seed, which returns text, an assistant message or a response's output items;
    `models` is one for all agents, or one for each by name. `tools` are functions, named by their
    keys or their own names. Each of these may be async.
    """

    def __init__(
        self,
        main: Callable[[Session], Any],
        *,
        models: Model | Mapping[str, Model],
        tools: Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]] = (),
    ) -> None:
        if not isinstance(tools, Mapping):
            tools = {tool.__name__: tool for tool in tools}
        every_model = models.values() if isinstance(models, Mapping) else [models]
        if not all(map(callable, (main, *every_model, *tools.values()))):
            raise TypeError("main, each model and each tool must be a function")
        self._functions = ProgramFunctions(main, models, dict(tools))
        self._code = self._functions.code_digest()  # now, while the files are as they were loaded
        self._name = ""

    def record(
        self,
        question: str,
        *,
        chain: str | None = None,
        dir: str | os.PathLike[str] = DEFAULT_FOLDER,
        seed: int = 0,
        signer: str | None = None,
        token: str | None = None,
    ) -> Path:
        """Runs the program with its real tools, and returns the path of the run's new chain.

        With `signer`, the URL of an `upriver serve` that records into `dir`, the run goes there.
        """
        with self._recording(chain, dir, signer, token, question) as (recorder, path):
            recorder.answer(
                wait_for(self._functions.main(Session(self._functions, recorder, question, seed)))
            )
        return path

    async def arecord(
        self,
        question: str,
        *,
        chain: str | None = None,
        dir: str | os.PathLike[str] = DEFAULT_FOLDER,
        seed: int = 0,
        signer: str | None = None,
        token: str | None = None,
    ) -> Path:
        """`record`, on the caller's event loop."""
        with self._recording(chain, dir, signer, token, question) as (recorder, path):
            answer = self._functions.main(Session(self._functions, recorder, question, seed))
            recorder.answer(await answer if isinstance(answer, Awaitable) else answer)
        return path

    @contextmanager
    def _recording(
        self,
        chain: str | None,
        folder: str | os.PathLike[str],
        signer: str | None,
        token: str | None,
        question: str,
    ) -> Iterator[tuple[RecordingBackend, Path]]:
        """Yields the backend and the chain's path. Writes the chain even after an error."""
        chain = chain or f"run-{os.urandom(6).hex()}"
        path = chain_path(folder, chain)
        if path.exists():  # checked first, so that no tool runs for a record that cannot be saved
            raise UsageError("this chain exists", file=str(path), remedy="give another chain id")
        descriptions = {
            name: inspect.getdoc(tool) or "" for name, tool in self._functions.tools.items()
        }
        recorder = RecordingBackend(chain, question, descriptions)
        target = destination(folder, True, signer, token)
        try:
            yield recorder, path
        finally:  # the steps before a crash are recorded too
            target.send_events(run_to_events(recorder.run, chain))


def load_program(name: str) -> Program:
    """Imports `MODULE:ATTRIBUTE`. The name must come from the command line, never from a file."""
    import pkgutil

    if not all(name.partition(":")):
        raise UsageError(f"'{name}' names no program", remedy="write MODULE:ATTRIBUTE")
    if os.getcwd() not in sys.path:  # as `python -m` would
        sys.path.append(os.getcwd())
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:  # the user's module may raise anything
        raise UsageError(f"cannot import '{name}': {type(error).__name__}: {error}") from error
    if not isinstance(found, Program):
        raise UsageError(f"'{name}' is a {type(found).__name__}, not an upriver.why.Program")
    found._name = name
    return found


def name_of(program: Program) -> str:
    """The `MODULE:ATTRIBUTE` that `--allow-program` takes for `program`, as far as it is known."""
    if program._name:
        return program._name
    if module := inspect.getmodule(program._functions.main):
        script = Path(getattr(module, "__file__", "") or "").stem
        home = script if module.__name__ == "__main__" else module.__name__
        for attribute, value in vars(module).items():
            if value is program and home:
                return f"{home}:{attribute}"
    return "MODULE:ATTRIBUTE"
