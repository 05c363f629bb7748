"""Records an agent from inside its own process."""

import functools
import inspect
import itertools
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from typing import Any, TypeVar, cast, overload

from upriver._ledger.envelope import wrap
from upriver._ledger.event import Event
from upriver._ledger.paths import DEFAULT_FOLDER, StrPath, chain_path
from upriver._ledger.runs import prompt_event, step_event
from upriver._model import Content, Kind, Status, Step
from upriver._recorder.destination import destination
from upriver._recorder.values import arguments_text, as_text, error_text

_F = TypeVar("_F", bound=Callable[..., Any])


@contextmanager
def record(
    chain: str,
    *,
    dir: StrPath = DEFAULT_FOLDER,
    mask: bool = True,
    signer: str | None = None,
    token: str | None = None,
) -> Iterator["Recording"]:
    """Records into the chain with this id, which is made or continued.

    Secrets become placeholders unless `mask` is false. With `signer`, the URL of an
    `upriver serve`, events go there instead of into `dir`, with `token` if it asks for one.
    """
    chain_path(dir, chain)  # refuses a bad id now, before the agent has done anything
    recording = Recording(chain, destination(dir, mask, signer, token).send_events)
    try:
        yield recording
    except Exception as error:
        recording._fail(error)
        raise


class Recording:
    """What `record` gives. Each method returns only once its event is durable.

    Threads and tasks may share it. If an event cannot be stored, UpriverError is raised.
    """

    def __init__(self, chain: str, send: Callable[[Sequence[Event]], None]) -> None:
        self._chain = chain
        self._send = send
        self._name = os.urandom(6).hex()
        self._numbers = itertools.count(1)

    def prompt(self, text: str) -> None:
        """Records what the user said."""
        self._send([prompt_event(self._new_id(), self._chain, Content(as_text(text)))])

    def message(self, text: str, *, agent: str, to: str) -> None:
        """Records a message from one agent to another."""
        self._store(Step("", Kind.REASON, agent=agent, output=Content(as_text(text)), recipient=to))

    def answer(self, text: str, *, agent: str = "") -> None:
        """Records the answer that the user got."""
        self._store(Step("", Kind.ANSWER, "final_answer", agent, output=Content(as_text(text))))

    def refused(self, tool: str, arguments: Any, reason: str, *, agent: str = "") -> None:
        """Records a call that the model asked for and that was not run, as when a guard objects."""
        step = Step("", Kind.TOOL, tool, agent, Content(as_text(arguments)), status=Status.REFUSED)
        step.output = Content(as_text(reason))
        self._store(step)

    @overload
    def tool(self, function: _F, /, *, name: str = "", agent: str = "") -> _F: ...
    @overload
    def tool(self, /, *, name: str = "", agent: str = "") -> Callable[[_F], _F]: ...
    def tool(self, function: Any = None, /, *, name: str = "", agent: str = "") -> Any:
        """A decorator that records each call of a tool: its arguments, and its result or error."""
        decorate = functools.partial(self._decorate, Kind.TOOL, name, agent)
        return decorate if function is None else decorate(function)

    @overload
    def model(self, function: _F, /, *, name: str = "", agent: str = "") -> _F: ...
    @overload
    def model(self, /, *, name: str = "", agent: str = "") -> Callable[[_F], _F]: ...
    def model(self, function: Any = None, /, *, name: str = "", agent: str = "") -> Any:
        """A decorator that records each call of a function that calls a model, as `tool` does."""
        decorate = functools.partial(self._decorate, Kind.REASON, name, agent)
        return decorate if function is None else decorate(function)

    def _decorate(self, kind: Kind, name: str, agent: str, function: _F) -> _F:
        if not callable(function):
            raise TypeError("decorate a function; give a name as name=...")
        name = name or getattr(function, "__name__", type(function).__name__)
        summary = inspect.cleandoc(function.__doc__ or "").partition("\n\n")[0]
        extra: dict[str, Any] = {"description": summary} if kind is Kind.TOOL and summary else {}

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _PendingCall:
            # Serialised before the call, which may change its arguments.
            arguments = Content(arguments_text(function, args, kwargs))
            step = Step("", kind, name, agent, arguments, start=time.time_ns())
            return _PendingCall(step, functools.partial(self._store, **extra))

        return cast(_F, functools.wraps(function)(_wrapper(function, begin)))

    def _store(self, step: Step, **extra: Any) -> None:
        self._send([step_event(self._new_id(), self._chain, step, **extra)])

    def _fail(self, error: Exception) -> None:
        output = {"error": error_text(error)}
        name = type(error).__name__
        self._send([Event(self._new_id(), self._chain, "error", name, wrap("error"), output)])

    def _new_id(self) -> str:
        # The process id keeps a forked worker's events apart from its parent's.
        return f"{self._name}-{os.getpid()}-{next(self._numbers)}"


class _PendingCall:
    """A context manager around one call. On exit it records the step; exceptions propagate.

    If `deferred` is set, the next exit records nothing: the call returned a coroutine, which is
    recorded once awaited.
    """

    def __init__(self, step: Step, store: Callable[[Step], None]) -> None:
        self.result: object = None
        self.deferred = False
        self._step = step
        self._store = store

    def __enter__(self) -> "_PendingCall":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self.deferred:
            self.deferred = False
        else:
            self._store(self._finished(error))

    async def __aenter__(self) -> "_PendingCall":
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        import asyncio

        step = self._finished(error)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # another event loop, such as Trio's
            self._store(step)
        else:  # a sync takes milliseconds, and must neither block the loop nor be cancelled
            await asyncio.shield(loop.run_in_executor(None, self._store, step))

    def _finished(self, error: BaseException | None) -> Step:
        step, result = self._step, self.result
        step.end = time.time_ns()
        if step.kind is Kind.REASON and isinstance(result, list):
            with suppress(TypeError):
                result = "".join(result)  # a model's text, streamed
        if error is None or result:
            step.output = Content(as_text(result))
        if error and not isinstance(error, GeneratorExit):
            step.status, step.error = Status.ERROR, error_text(error)
        return step


def _wrapper(
    function: Callable[..., Any], begin: Callable[[tuple[Any, ...], dict[str, Any]], _PendingCall]
) -> Callable[..., Any]:
    """A recording wrapper that is sync, async or a generator as `function` is.

    Frameworks inspect a tool to decide how to call it, so its kind must be kept.
    """

    async def finish(call: _PendingCall, pending: Any) -> Any:
        async with call:
            call.result = await pending
        return call.result

    def plain(*args: Any, **kwargs: Any) -> Any:
        with begin(args, kwargs) as call:
            result = function(*args, **kwargs)
            # Model clients wrap async methods in sync decorators, which return a coroutine.
            call.deferred = inspect.iscoroutine(result)
            call.result = None if call.deferred else result
        return finish(call, result) if inspect.iscoroutine(result) else result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        async with begin(args, kwargs) as call:
            call.result = await function(*args, **kwargs)
        return call.result

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with begin(args, kwargs) as call:
            call.result = items = list[Any]()
            for item in function(*args, **kwargs):
                items.append(item)
                yield item

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with begin(args, kwargs) as call, aclosing(function(*args, **kwargs)) as stream:
            call.result = items = list[Any]()
            async for item in stream:
                items.append(item)
                yield item

    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.isgeneratorfunction(function):
        return generator
    return coroutine if inspect.iscoroutinefunction(function) else plain
