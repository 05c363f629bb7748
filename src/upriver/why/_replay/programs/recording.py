"""Records a real run of a program."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import structs

from upriver._messages.message import ChatMessage
from upriver._messages.pool import MessagePool
from upriver._messages.refusals import is_refusal
from upriver._model import Content, Kind, Message, Run, Status, Step, Tool
from upriver._recorder.values import as_text, error_text
from upriver.why._replay.live_messages import read_prompt, read_reply
from upriver.why._replay.programs.session import PendingCall

INPUT = Tool(
    "read_input",
    "Text that the program was handed from outside.",
    annotations={"readOnlyHint": True, "openWorldHint": True},
)
RETURNS_JSON = "upriver/returnsJson"  # a tool annotation: its results were not plain strings


class RecordingBackend:
    """The `SessionBackend` that lets tools and models run, and writes each step to `run`."""

    def __init__(self, run_id: str, question: str, descriptions: Mapping[str, str]) -> None:
        tools = {name: Tool(name, description) for name, description in descriptions.items()}
        self.run = Run(run_id, user_messages=[Content(question)], tools=tools)
        self.run.producer = "Upriver program"
        self._pool = MessagePool(self.run.messages)
        self._lock = threading.Lock()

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
    def tool(self, agent: str, tool: str, arguments: str) -> Iterator[PendingCall]:
        with self._running(Step("", Kind.TOOL, tool, agent, Content(arguments))) as (step, pending):
            yield pending
        step.output = Content(as_text(pending.result))
        if is_refusal(ChatMessage("tool", step.output)):
            step.status = Status.REFUSED
        if not isinstance(pending.result, str):
            spec = self.run.tools[tool]
            self.run.tools[tool] = structs.replace(spec, annotations={RETURNS_JSON: True})

    @contextmanager
    def model(self, agent: str, messages: Sequence[Any]) -> Iterator[PendingCall]:
        prompt = read_prompt(messages)
        asked = Step("", Kind.REASON, agent=agent, prompt=self._store_messages(prompt, None))
        with self._running(asked) as (step, pending):
            yield pending
            reply = read_reply(pending.result)
        step.output, step.reply = reply.content, self._store_messages([reply], step.prompt)

    @contextmanager
    def _running(self, step: Step) -> Iterator[tuple[Step, PendingCall]]:
        self._add(step)  # added first, so that overlapping calls are ordered by their start
        try:
            yield step, PendingCall()
        except BaseException as error:
            step.status, step.error = Status.ERROR, error_text(error)
            raise

    def _add(self, step: Step) -> None:
        with self._lock:
            step.id, step.turn = f"step_{len(self.run.steps) + 1}", 1
            self.run.steps.append(step)

    def _store_messages(self, messages: list[Message], previous: int | None) -> int | None:
        """Adds `messages` to the run after the index `previous`, and returns the last index."""
        with self._lock:
            for message in messages:
                if message.role == "system" and message.content not in self.run.system_prompts:
                    self.run.system_prompts.append(message.content)
            return self._pool.extend(messages, previous)
