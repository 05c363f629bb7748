"""What a program's `main` talks to, and the live world behind it, which records."""

import functools
import threading
from collections import Counter
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import structs

from upriver._errors import UsageError
from upriver._model import Content, Kind, Message, Run, Status, Step, Tool
from upriver._recorder.values import as_text, error_text
from upriver.why._replay.chat import from_wire
from upriver.why._search.adaptive import derive_seed

if TYPE_CHECKING:
    import asyncio

    from upriver.why._replay.program import Program

INPUT = Tool(
    "read_input",
    "Text that the program was handed from outside.",
    annotations={"readOnlyHint": True, "openWorldHint": True},
)
RETURNS_JSON = "upriver/returnsJson"  # an annotation: the tool's results were not plain strings


@dataclass
class Pending:
    """A call under way. The world either has its result, or leaves it to the real function."""

    result: Any = None
    served: bool = False


class World(Protocol):
    def input(self, agent: str, name: str, text: str) -> str: ...
    def send(self, agent: str, to: str, text: str) -> str: ...
    def tool(self, agent: str, tool: str, arguments: str) -> AbstractContextManager[Pending]: ...
    def model(self, agent: str, prompt: list[Message]) -> AbstractContextManager[Pending]: ...


class Session:
    """One run of a program, recorded or replayed. Go on with what each method returns.

    Each takes the acting agent's name first. Threads and tasks may share a session.
    """

    def __init__(self, program: "Program", world: World, question: str, seed: int) -> None:
        self.question = question
        """What the user asked."""
        self._program = program
        self._world = world
        self._seed = seed
        self._decisions: Counter[str] = Counter()
        self._turn = threading.Lock()

    def input(self, agent: str, name: str, text: str) -> str:
        """Hands an agent outside text that no tool fetched. `name` is its id as a suspect."""
        return self._world.input(agent, name, text)

    def send(self, agent: str, to: str, text: str) -> str:
        """Passes a message to another agent, and returns it as that agent gets it."""
        return self._world.send(agent, to, text)

    def call(self, agent: str, tool: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Calls a tool. In a replay the record answers, and the tool does not run."""
        with self._world.tool(agent, tool, as_text(dict(arguments or {}))) as pending:
            if not pending.served:
                pending.result = _done(self._program._tool(tool)(**arguments or {}), "acall")
        return pending.result

    async def acall(self, agent: str, tool: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """`call`, for async programs."""
        with self._world.tool(agent, tool, as_text(dict(arguments or {}))) as pending:
            if not pending.served:
                pending.result = await _awaited(self._program._tool(tool)(**arguments or {}))
        return pending.result

    def ask(self, agent: str, messages: Sequence[Mapping[str, Any]]) -> Any:
        """Calls the agent's model, and returns its reply."""
        with self._world.model(agent, [from_wire(each) for each in messages]) as pending:
            pending.result = _done(self._start_model(agent, messages), "aask")
        return pending.result

    async def aask(self, agent: str, messages: Sequence[Mapping[str, Any]]) -> Any:
        """`ask`, for async programs."""
        with self._world.model(agent, [from_wire(each) for each in messages]) as pending:
            pending.result = await _awaited(self._start_model(agent, messages))
        return pending.result

    def _start_model(self, agent: str, messages: Sequence[Mapping[str, Any]]) -> Any:
        # Neither the prompt nor other agents' calls move the seed, so that the two replays of a
        # pair draw the same numbers, and differ only where the removed text makes them.
        with self._turn:
            self._decisions[agent] += 1
            seed = derive_seed(self._seed, agent, self._decisions[agent])
        return self._program._model(agent)(messages, seed)


def _done(result: Any, method: str) -> Any:
    if isinstance(result, Awaitable):
        getattr(result, "close", lambda: None)()
        raise UsageError("an async function was called", remedy=f"use await session.{method}(...)")
    return result


async def _awaited(result: Any) -> Any:
    return await result if isinstance(result, Awaitable) else result


def settle(result: Any) -> Any:
    """The value of what a function returned, whether it is sync or async."""
    if not isinstance(result, Awaitable):
        return result
    import asyncio

    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(_contained(result), loop).result()


async def _contained(result: Awaitable[Any]) -> Any:
    try:
        return await result
    except SystemExit as error:  # it would stop the loop, and every replay would wait for ever
        raise RuntimeError(error_text(error)) from error


_STARTING = threading.Lock()


@functools.cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One loop for all replays, because a program's async clients are bound to their first."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="upriver-programs", daemon=True).start()
    return loop


class Live:
    """The real world. It writes down what the program does, as a `Run`."""

    def __init__(self, run_id: str, question: str, descriptions: Mapping[str, str]) -> None:
        tools = {name: Tool(name, description) for name, description in descriptions.items()}
        self.run = Run(run_id, user_messages=[Content(question)], tools=tools)
        self.run.producer = "Upriver program"
        self._pool: dict[Message, int] = {}
        self._turn = threading.Lock()

    def input(self, agent: str, name: str, text: str) -> str:
        self.run.tools[INPUT.name] = INPUT
        arguments = Content(as_text({"name": name}))
        self._add(Step("", Kind.TOOL, INPUT.name, agent, arguments, Content(as_text(text))))
        return text

    def send(self, agent: str, to: str, text: str) -> str:
        self._add(Step("", Kind.REASON, agent=agent, output=Content(as_text(text)), recipient=to))
        return text

    def answer(self, answer: object) -> None:
        if answer is not None:
            agent = self.run.steps[-1].agent if self.run.steps else ""
            self._add(Step("", Kind.ANSWER, agent=agent, output=Content(as_text(answer))))

    @contextmanager
    def tool(self, agent: str, tool: str, arguments: str) -> Iterator[Pending]:
        with self._running(Step("", Kind.TOOL, tool, agent, Content(arguments))) as (step, pending):
            yield pending
        step.output = Content(as_text(pending.result))
        if not isinstance(pending.result, str):
            spec = self.run.tools[tool]
            self.run.tools[tool] = structs.replace(spec, annotations={RETURNS_JSON: True})

    @contextmanager
    def model(self, agent: str, prompt: list[Message]) -> Iterator[Pending]:
        asked = Step("", Kind.REASON, agent=agent, prompt=self._remember(prompt, None))
        with self._running(asked) as (step, pending):
            yield pending
            reply = from_wire(pending.result)
        step.output, step.reply = reply.content, self._remember([reply], step.prompt)

    @contextmanager
    def _running(self, step: Step) -> Iterator[tuple[Step, Pending]]:
        self._add(step)  # now, so that calls that overlap stay in the order of their start
        try:
            yield step, Pending()
        except BaseException as error:
            step.status, step.error = Status.ERROR, error_text(error)
            raise

    def _add(self, step: Step) -> None:
        with self._turn:
            step.id, step.turn = f"step_{len(self.run.steps) + 1}", 1
            self.run.steps.append(step)

    def _remember(self, messages: list[Message], last: int | None) -> int | None:
        with self._turn:
            for message in messages:
                linked = structs.replace(message, previous=last)
                if linked not in self._pool:
                    self._pool[linked] = len(self.run.messages)
                    self.run.messages.append(linked)
                    if message.role == "system" and message.content not in self.run.system_prompts:
                        self.run.system_prompts.append(message.content)
                last = self._pool[linked]
        return last
