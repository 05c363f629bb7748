"""Formats each event of a chain as a few lines of text, for `upriver replay`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from upriver._errors import InputError
from upriver._formats import read_chain
from upriver._ledger import otlp
from upriver._ledger.envelope import KEY, unwrap
from upriver._ledger.event import Event
from upriver._ledger.runs import KINDS
from upriver._model import Content, Kind, Run, Status, Step
from upriver._text.terminal import shorten

_Field = tuple[str, object]
_WIDTH = 160  # of an attribute; spans repeat whole conversations in them


class EventFormatter:
    """Describes the events of the chain at `path`. `hide` masks text before it is shortened."""

    def __init__(self, path: Path, hide: Callable[[str], str]) -> None:
        self._path = path
        self._hide = hide

    def lines(self, event: Event, number: int, line: int) -> Iterator[str]:
        yield self._hide(f"Step {number}: {event.type} - {event.name or 'N/A'}")
        for label, value in self._fields(event, line):
            if value:
                yield self._hide(f"  {label}: {value}")

    def _fields(self, event: Event, line: int) -> Iterator[_Field]:
        kind = str(unwrap(event).get("kind", ""))
        content = {
            key: value for key, value in (event.input or {}).items() if not kind or key != KEY
        }
        if kind in otlp.KINDS and (steps := self._steps.get(line)):
            for run, step in steps:
                if step.kind is not Kind.ANSWER or len(steps) == 1:  # else it repeats a reply
                    yield from _step_fields(run, step)
        elif kind in otlp.KINDS:
            yield from self._record_fields(content.get(kind))
        elif kind in KINDS and line in self._steps:
            yield from _step_fields(*self._steps[line][0])
        else:
            yield "Input", content.get("text", content) if kind == "prompt" else content
            yield "Output", event.output

    @cached_property
    def _steps(self) -> dict[int, list[tuple[Run, Step]]]:
        """The chain's steps by line number, as the trace readers read them."""
        steps: dict[int, list[tuple[Run, Step]]] = {}
        with suppress(InputError):  # spans of something other than an agent
            for run in read_chain(self._path.read_bytes(), str(self._path)):
                for step in run.steps:
                    steps.setdefault(step.line, []).append((run, step))
        return steps

    def _record_fields(self, record: Any) -> Iterator[_Field]:
        """The body, error and attributes of a span or log record that gave no step."""
        if not isinstance(record, dict):
            return
        attributes = _plain({"kvlistValue": {"values": record.get("attributes")}})
        status = record.get("status")
        fields = {
            "Body": _plain(record.get("body")),
            "Error": status.get("message") if isinstance(status, dict) else None,
            **attributes,
        }
        for label, value in fields.items():
            if value is not None:
                # Masked with its label, since a label such as `password` marks a secret.
                text = shorten(self._hide(f"{label}: {value}"), _WIDTH)
                yield text.partition(": ")[0], text.partition(": ")[2]


def _step_fields(run: Run, step: Step) -> Iterator[_Field]:
    yield "Agent", step.agent
    yield "To", step.recipient
    asked = step.arguments if step.prompt is None else run.messages[step.prompt].content
    yield "Input", _shown(asked)
    yield "Output", _shown(step.output)
    for call in run.messages[step.reply].calls if step.reply is not None else ():
        yield "Calls", f"{call.tool} {_shown(call.arguments)}"
    if step.status not in (Status.UNSET, Status.OK):
        yield "Status", f"{step.status}: {step.error}" if step.error else step.status


def _shown(content: Content) -> str:
    return content.text if content.whole else f"{content.text} ({content.capture})".lstrip()


def _plain(value: Any) -> Any:
    """An OTLP `AnyValue` without its type tags."""
    match value:
        case {"arrayValue": {"values": list(items)}}:
            return [_plain(item) for item in items]
        case {"kvlistValue": {"values": list(pairs)}}:
            named = (pair for pair in pairs if isinstance(pair, dict))
            return {str(pair.get("key")): _plain(pair.get("value")) for pair in named}
        case {"kvlistValue": _}:
            return {}
        case dict():
            return next(iter(value.values()), None)
    return value
