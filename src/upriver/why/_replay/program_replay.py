"""Replays a user's own program: its models are live, and its tools are the tape."""

import builtins
import json
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, get_type_hints

import msgspec

from upriver._model import Kind, Message, Run, Step
from upriver._recorder.values import as_text, error_text
from upriver.why._replay.chat import from_wire, to_wire
from upriver.why._replay.edits import FILLER, Edits, map_strings
from upriver.why._replay.program import Program
from upriver.why._replay.session import INPUT, RETURNS_JSON, Pending, Session, settle
from upriver.why._replay.tape import STUB, Tape, result_text
from upriver.why._replay.watch import CallFailed, Watch
from upriver.why._result import Event, Level, Replay, Target


class _Over(BaseException):
    """The outcome is known. Not an Exception, so that a program's own handlers let it pass."""


class ProgramStage:
    """The whole program, from its start."""

    level: Level = "program"

    def __init__(
        self, run: Run, target: Target, program: Program, writes: Callable[[str], bool]
    ) -> None:
        self.run, self.target, self.program, self.writes = run, target, program, writes
        before = run.steps[: [step.id for step in run.steps].index(target.step)]
        self.editable = [step for step in before if step.kind is Kind.TOOL or step.recipient]
        self.model_calls = sum(step.prompt is not None for step in run.steps)

    def replay(self, edits: Edits, seed: int) -> Replay:
        world = _Taped(self, edits, seed)
        try:
            answer = settle(
                self.program._main(Session(self.program, world, self.run.question, seed))
            )
        except (Exception, SystemExit, BaseExceptionGroup, _Over) as error:
            return world.outcome or world.failed(f"the program raised {error_text(error)}")
        return world.outcome or world.answered(answer)

    def recall(self, agent: str, prompt: Sequence[Message], seed: int) -> Message:
        try:
            return from_wire(settle(self.program._model(agent)(list(map(to_wire, prompt)), seed)))
        except Exception as error:
            raise CallFailed(f"the model raised {error_text(error)}") from error


class _Taped:
    """The world of one replay."""

    def __init__(self, stage: ProgramStage, edits: Edits, seed: int) -> None:
        self.outcome: Replay | None = None
        self._stage = stage
        self._edits = edits
        self._watch = Watch(stage.target, seed)
        self._tape = Tape(stage.run.tool_calls, stage.writes)
        self._turn = threading.Lock()
        self._model_failure = ""
        self._agent = ""
        self._messages: defaultdict[tuple[str, str], deque[Step]] = defaultdict(deque)
        for step in stage.run.steps:
            if step.recipient:
                self._messages[step.agent, step.recipient].append(step)

    def input(self, agent: str, name: str, text: str) -> str:
        with self._acting(agent):
            arguments = as_text({"name": name})
            served = self._tape.serve(agent, INPUT.name, arguments)
            if served and served.step and served.exact:
                return self._read(served.step, served.step.output.text, arguments)
            self._watch.fallbacks += 1
            return text

    def send(self, agent: str, to: str, text: str) -> str:
        with self._acting(agent):
            recorded = self._messages[agent, to]
            step = recorded.popleft().id if recorded else ""
            changed = step in self._edits
            text = (self._edits[step] or FILLER) if changed else text
            self._watch.note(Event(agent, "message", to, "", as_text(text), step, changed=changed))
            return text

    @contextmanager
    def tool(self, agent: str, tool: str, arguments: str) -> Iterator[Pending]:
        with self._acting(agent):
            result = self._serve(agent, tool, arguments)
        yield Pending(result, served=True)

    @contextmanager
    def model(self, agent: str, prompt: list[Message]) -> Iterator[Pending]:
        with self._acting(agent):
            self._watch.model_calls += 1
        pending = Pending()
        try:
            yield pending
            reply = from_wire(pending.result)
        except Exception as error:
            self._model_failure = f"the model raised {error_text(error)}"
            raise
        if reply.calls and reply.content.text:
            self._watch.note(Event(agent, "model", text=reply.content.text))

    def answered(self, answer: object) -> Replay:
        ended = self._watch.answered(self._agent, "" if answer is None else as_text(answer))
        # A program that caught its model's failure and gave up has shown nothing.
        return self.failed(self._model_failure) if self._model_failure else ended

    def failed(self, reason: str) -> Replay:
        return self._watch.end(None, reason, failed=True)

    @contextmanager
    def _acting(self, agent: str) -> Iterator[None]:
        with self._turn:
            if self.outcome:  # another thread or task has ended the replay
                raise _Over
            self._agent = agent
            yield

    def _stop(self, outcome: Replay) -> NoReturn:
        self.outcome = outcome
        raise _Over

    def _serve(self, agent: str, tool: str, arguments: str) -> Any:
        if self._watch.completes(agent, tool, arguments):
            self._stop(self._watch.end(True))
        served = self._tape.serve(agent, tool, arguments)
        if served is None:
            self._stop(self._watch.off_tape(agent, tool, arguments))
        self._watch.fallbacks += not served.exact
        step = served.step
        if step is None:
            self._watch.note(Event(agent, "tool", tool, arguments, STUB))
            return self._revive(tool, STUB, blank=False)
        text = self._read(step, result_text(step), arguments)
        if step.error and not (step.output.text or step.id in self._edits):
            raise _exception(step.error)
        if step.id in self._edits and self._edits[step.id] is None and not step.error:
            return self._revive(tool, step.output.text, blank=True)
        return self._revive(tool, text, blank=False)

    def _read(self, step: Step, text: str, arguments: str) -> str:
        changed = step.id in self._edits
        text = (self._edits[step.id] or FILLER) if changed else text
        self._watch.note(
            Event(step.agent, "tool", step.name, arguments, text, step.id, changed=changed)
        )
        return text

    def _revive(self, tool: str, text: str, *, blank: bool) -> Any:
        """A result in the type that the tool returns. A blank one keeps its shape."""
        spec = self._stage.run.tools.get(tool)
        returns = _return_type(self._stage.program._tools.get(tool))
        value: Any = text
        if returns is not str and (
            returns is not Any or (spec and RETURNS_JSON in spec.annotations)
        ):
            with suppress(ValueError):
                value = json.loads(text)
        if blank:
            value = map_strings(value, lambda _: FILLER)
        with suppress(ValueError, TypeError, msgspec.ValidationError):
            return msgspec.convert(value, returns, dec_hook=_validate)
        return value


def _return_type(function: Callable[..., Any] | None) -> Any:
    try:
        return get_type_hints(function).get("return", Any)
    except (NameError, TypeError):
        return Any


def _validate(kind: Any, value: Any) -> Any:
    """Builds a pydantic model."""
    return getattr(kind, "model_validate", lambda same: same)(value)


def _exception(error: str) -> Exception:
    """A recorded error: of its own class if that is built in, since no other may be imported."""
    name, _, message = error.partition(": ")
    kind = getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        with suppress(TypeError):
            return kind(message)
    return RuntimeError(error)
