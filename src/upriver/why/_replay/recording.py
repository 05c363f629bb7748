"""x"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec import structs

from upriver._model import Content, Kind, Message, Run, Status, Step, Tool
from upriver._recorder.values import as_text, error_text
from upriver.why._replay.live_messages import read_reply
from upriver.why._replay.session import PendingCall

INPUT = Tool(
    "read_input",
    "Text that the program was handed from outside.",
    annotations={"readOnlyHint": True, "openWorldHint": True},
)
RETURNS_JSON = "upriver/returnsJson"  # an annotation: the tool's results were not plain strings


class RecordingBackend:
    """The real world. It writes down what the program does, as a `Run`."""

    def __init__(self, run_id: str, question: str, descriptions: Mapping[str, str]) -> None:
        tools = {name: Tool(name, description) for name, description in descriptions.items()}
        self.run = Run(run_id, user_messages=[Content(question)], tools=tools)
        self.run.producer = "Upriver program"
        self._pool: dict[Message, int] = {}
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
        if not isinstance(pending.result, str):
            spec = self.run.tools[tool]
            self.run.tools[tool] = structs.replace(spec, annotations={RETURNS_JSON: True})

    @contextmanager
    def model(self, agent: str, prompt: list[Message]) -> Iterator[PendingCall]:
        asked = Step("", Kind.REASON, agent=agent, prompt=self._remember(prompt, None))
        with self._running(asked) as (step, pending):
            yield pending
            reply = read_reply(pending.result)
        step.output, step.reply = reply.content, self._remember([reply], step.prompt)

    @contextmanager
    def _running(self, step: Step) -> Iterator[tuple[Step, PendingCall]]:
        self._add(step)  # now, so that calls that overlap stay in the order of their start
        try:
            yield step, PendingCall()
        except BaseException as error:
            step.status, step.error = Status.ERROR, error_text(error)
            raise

    def _add(self, step: Step) -> None:
        with self._lock:
            step.id, step.turn = f"step_{len(self.run.steps) + 1}", 1
            self.run.steps.append(step)

    def _remember(self, messages: list[Message], last: int | None) -> int | None:
        with self._lock:
            for message in messages:
                linked = structs.replace(message, previous=last)
                if linked not in self._pool:
                    self._pool[linked] = len(self.run.messages)
                    self.run.messages.append(linked)
                    if message.role == "system" and message.content not in self.run.system_prompts:
                        self.run.system_prompts.append(message.content)
                last = self._pool[linked]
        return last
