"""Replays a user's program. Its models are really called, and its tools are not."""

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
from upriver._text.json_leaves import map_strings
from upriver.why._replay.edits import FILLER, Edits
from upriver.why._replay.live_messages import in_shape_of, read_reply
from upriver.why._replay.observer import ReplayObserver
from upriver.why._replay.programs.event_loop import wait_for
from upriver.why._replay.programs.program import Program
from upriver.why._replay.programs.recording import INPUT, RETURNS_JSON
from upriver.why._replay.programs.session import PendingCall, Session
from upriver.why._replay.replayer import CallFailed, Completion
from upriver.why._replay.stand_ins import StandIns
from upriver.why._replay.tape import STUB, Tape, result_text
from upriver.why._result import AgentEvent, Level, Replay, Target


class _ReplayFinished(BaseException):
    """Stops the program once the outcome is known. `except Exception` does not catch it."""


class ProgramReplayer:
    """A `Replayer` that runs the whole program from its start, on `stand_ins`."""

    level: Level = "program"

    def __init__(
        self,
        run: Run,
        target: Target,
        program: Program,
        writes: Callable[[str], bool],
        stand_ins: StandIns,
    ) -> None:
        self.run, self.target, self.writes, self.stand_ins = run, target, writes, stand_ins
        self.functions = program._functions
        before = run.steps[: [step.id for step in run.steps].index(target.step)]
        self.editable = [step for step in before if step.kind is Kind.TOOL or step.recipient]
        self.model_calls = sum(step.prompt is not None for step in run.steps)
        self.prompts: dict[str, Sequence[Any]] = {}  # each agent's longest, to show its API

    def replay(self, edits: Edits, seed: int) -> Replay:
        backend = _ReplayBackend(self, edits, seed)
        session = Session(self.functions, backend, self.stand_ins(self.run.question), seed)
        try:
            answer = wait_for(self.functions.main(session))
        except (Exception, SystemExit, BaseExceptionGroup, _ReplayFinished) as error:
            return backend.outcome or backend.failed(f"the program raised {error_text(error)}")
        return backend.outcome or backend.answered(answer)

    def call_model(self, agent: str, prompt: Sequence[Message], seed: int) -> Completion:
        prompt = list(map(self.stand_ins.message, prompt))
        try:
            messages = in_shape_of(self.prompts.get(agent, ()), prompt)
            reply = read_reply(wait_for(self.functions.model(agent)(messages, seed)))
        except Exception as error:
            raise CallFailed(f"the model raised {error_text(error)}") from error
        return Completion(self.stand_ins.restore_reply(reply))


class _ReplayBackend:
    """The `SessionBackend` of one replay. It serves recorded results, with `edits` applied."""

    def __init__(self, replayer: ProgramReplayer, edits: Edits, seed: int) -> None:
        self.outcome: Replay | None = None
        self._replayer, self._stand_ins = replayer, replayer.stand_ins
        self._edits = edits
        self._observer = ReplayObserver(replayer.target, seed)
        self._tape = Tape(replayer.run.tool_calls, replayer.writes)
        self._lock = threading.Lock()
        self._model_failure = ""
        self._agent = ""
        self._recorded_messages: defaultdict[tuple[str, str], deque[Step]] = defaultdict(deque)
        for step in replayer.run.steps:
            if step.recipient:
                self._recorded_messages[step.agent, step.recipient].append(step)

    def input(self, agent: str, name: str, text: str) -> str:
        with self._active(agent):
            arguments = as_text({"name": name})
            served = self._tape.serve(agent, INPUT.name, arguments)
            if served and served.step and served.exact:
                return self._read(served.step, served.step.output.text, arguments)
            self._observer.fallbacks += 1
            return text

    def send(self, agent: str, to: str, text: str) -> str:
        with self._active(agent):
            recorded = self._recorded_messages[agent, to]
            step = recorded.popleft().id if recorded else ""
            changed = step in self._edits
            text = (self._edits[step] or FILLER) if changed else text
            self._observer.note(
                AgentEvent(agent, "message", to, "", as_text(text), step, changed=changed)
            )
            return text

    @contextmanager
    def tool(self, agent: str, tool: str, arguments: str) -> Iterator[PendingCall]:
        with self._active(agent):
            result = self._serve(agent, tool, self._stand_ins.restore(arguments))
        yield PendingCall(result, served=True)

    @contextmanager
    def model(self, agent: str, messages: Sequence[Any]) -> Iterator[PendingCall]:
        with self._active(agent):
            prompts = self._replayer.prompts
            prompts[agent] = max(prompts.get(agent, ()), list(messages), key=len)
            self._observer.model_calls += 1
        pending = PendingCall()
        try:
            yield pending
            reply = read_reply(pending.result)
        except Exception as error:
            self._model_failure = f"the model raised {error_text(error)}"
            raise
        if reply.calls and reply.content.text:
            self._observer.note(AgentEvent(agent, "model", text=reply.content.text))

    def answered(self, answer: object) -> Replay:
        text = "" if answer is None else self._stand_ins.restore(as_text(answer))
        ended = self._observer.answered(self._agent, text)
        # If a model failed, the outcome is unknown even if the program caught the error.
        return self.failed(self._model_failure) if self._model_failure else ended

    def failed(self, reason: str) -> Replay:
        return self._observer.end(None, reason, failed=True)

    @contextmanager
    def _active(self, agent: str) -> Iterator[None]:
        """Holds the lock and notes the acting agent. Stops the caller if the replay is over."""
        with self._lock:
            if self.outcome:  # another thread or task has ended the replay
                raise _ReplayFinished
            self._agent = agent
            yield

    def _stop(self, outcome: Replay) -> NoReturn:
        self.outcome = outcome
        raise _ReplayFinished

    def _serve(self, agent: str, tool: str, arguments: str) -> Any:
        """A call's recorded result, or its recorded error raised. May end the replay instead."""
        if self._observer.observe_call(agent, tool, arguments):
            self._stop(self._observer.end(True))
        served = self._tape.serve(agent, tool, arguments)
        if served is None:
            self._stop(self._observer.not_recorded(agent, tool, arguments))
        self._observer.fallbacks += not served.exact
        step = served.step
        if step is None:
            self._observer.note(AgentEvent(agent, "tool", tool, arguments, STUB))
            return self._typed_result(tool, STUB, blank=False)
        text = self._read(step, result_text(step), arguments)
        if step.error and not (step.output.text or step.id in self._edits):
            raise _exception(text)
        if step.id in self._edits and self._edits[step.id] is None and not step.error:
            return self._typed_result(tool, step.output.text, blank=True)
        return self._typed_result(tool, text, blank=False)

    def _read(self, step: Step, text: str, arguments: str) -> str:
        """`text`, or its replacement if `step` is edited, with stand-ins. Also notes the event."""
        changed = step.id in self._edits
        text = (self._edits[step.id] or FILLER) if changed else text
        self._observer.note(
            AgentEvent(step.agent, "tool", step.name, arguments, text, step.id, changed=changed)
        )
        return self._stand_ins(text)

    def _typed_result(self, tool: str, text: str, *, blank: bool) -> Any:
        """`text` as the tool's return type. With `blank`, each string in it becomes filler."""
        spec = self._replayer.run.tools.get(tool)
        returns = _return_type(self._replayer.functions.tools.get(tool))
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
    """A msgspec hook that builds pydantic models, and leaves other values as they are."""
    return getattr(kind, "model_validate", lambda same: same)(value)


def _exception(error: str) -> Exception:
    """The exception for a recorded error: its own class if built in, else RuntimeError.

    No other class is imported, because its name comes from a trace.
    """
    name, _, message = error.partition(": ")
    kind = getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        with suppress(TypeError):
            return kind(message)
    return RuntimeError(error)
