"""Turns a chain's events into runs, with one function for each kind of writer."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from upriver._errors import InputError
from upriver._formats.assemble.spans.attributes import attributes_in
from upriver._formats.containers.chain_sdk import run_of_sdk_calls
from upriver._ledger import otlp
from upriver._ledger.envelope import unwrap
from upriver._ledger.event import Event, to_json
from upriver._ledger.runs import LOOSE, events_to_runs
from upriver._model import ABSENT, EMPTY, Content, Kind, Run, Step
from upriver._text.json_values import nanoseconds
from upriver._text.lenient_json import dump

NumberedEvents = list[tuple[int, Event]]  # each event with its line
ReadBytes = Callable[[bytes, str], list[Run]]  # from the content and the name of a file

# A hand-written event's type is free text. The first of these that matches says what it is.
_CATEGORIES = (
    ("result", r"(tool|function).?(result|output|response|return)|observation"),
    ("reason", r"llm|model|completion|generation|reason|thought|think|plan"),
    ("tool", r"tool|function|retriev|search|action|api|http|fetch"),
    ("system", r"system"),
    ("prompt", r"prompt|user|question|input|request"),
    ("answer", r"decision|answer|response|output|final|reply"),
)


def read_recorded(events: NumberedEvents, path: str) -> Iterator[Run]:
    """Runs that `record --trace`, `why` or the SDK wrote."""
    try:
        for run in events_to_runs(events):
            if run.container == LOOSE:
                yield _keep_last_answer(run_of_sdk_calls(run))
                continue
            models = (step.name for step in run.steps if step.reply is not None)
            if model := next(filter(None, models), ""):
                run.attributes.setdefault("model", model)
            yield run
    except ValueError as error:
        raise InputError(str(error), file=path) from None


def read_telemetry(events: NumberedEvents, path: str, read_otlp: ReadBytes) -> list[Run]:
    """Runs from stored spans and log records. Each keeps its line number in the chain."""
    requests = {
        line: to_json(otlp.to_request(event, otlp.KINDS[kind]))
        for line, event in events
        if (kind := str(unwrap(event).get("kind"))) in otlp.KINDS
    }
    if not requests:
        return []
    lines = [requests.get(line, b"") for line in range(1, max(requests) + 1)]
    try:
        return read_otlp(b"\n".join(lines), path)
    except InputError:
        if any(unwrap(event).get("kind") == "span" for _, event in events):
            raise
        return []  # ordinary logs, which say nothing of an agent


def read_handwritten(events: NumberedEvents, path: str) -> list[Run]:
    """One run from the events that have no Upriver envelope, such as ChainWatch's."""
    plain = [(line, event) for line, event in events if not unwrap(event)]
    if not plain:
        return []
    run = Run(plain[0][1].chain_id, producer="hand-written events")
    run.capture_hint = "give each event an input and an output"
    ids: set[str] = set()
    waiting: dict[str, list[Step]] = {}  # calls that have no result yet, by tool
    for line, event in plain:
        category = next((m for m, types in _CATEGORIES if re.search(types, event.type.lower())), "")
        if category in ("prompt", "system", "reason"):
            run.attributes = attributes_in({"metadata": event.input}) | run.attributes
        if category in ("prompt", "system"):
            texts = run.user_messages if category == "prompt" else run.system_prompts
            texts.append(_text(event.input or event.output))
        elif category == "result" and (call := _call_of_result(event, waiting, run)):
            call.output = _text(event.output if event.output is not None else event.input)
        else:
            step = _step(event, category)
            step.id = f"{event.event_id}#{line}" if event.event_id in ids else event.event_id
            step.turn, step.line = len(run.user_messages), line
            step.start = step.end = nanoseconds(event.timestamp)
            ids.add(step.id)
            run.steps.append(step)
            if step.kind is Kind.TOOL and step.output is ABSENT:
                waiting.setdefault(step.name, []).append(step)
            if not category and not run.gaps:
                run.gaps.append(f"an event of the unknown type '{event.type}' may be a tool call")
    return [_keep_last_answer(run)]


def _step(event: Event, category: str) -> Step:
    name = event.name or event.type
    if category in ("tool", "result"):
        output = ABSENT if event.output is None else Content(dump(event.output))
        arguments = Content(dump(event.input)) if event.input else EMPTY
        return Step("", Kind.TOOL, name, arguments=arguments, output=output)
    kind = Kind.ANSWER if category == "answer" else Kind.REASON
    return Step("", kind, name, output=_text(event.output))


def _call_of_result(result: Event, waiting: dict[str, list[Step]], run: Run) -> Step | None:
    """The call that a result answers: the latest open one of its tool, or of the last tool."""
    last = run.steps[-1].name if run.steps else ""
    calls = waiting.get(result.name or "") or waiting.get(last)
    return calls.pop() if calls else None


def _text(value: dict[str, Any] | None) -> Content:
    """The text of an event's input or output. It must be an object, so one string is unwrapped."""
    if value is None:
        return ABSENT
    only = next(iter(value.values())) if len(value) == 1 else None
    return Content(only if isinstance(only, str) else dump(value))


def _keep_last_answer(run: Run) -> Run:
    """Makes each answer that is not the last step a plain reply: it ended an earlier turn."""
    for step in run.steps[:-1]:
        if step.kind is Kind.ANSWER:
            step.kind = Kind.REASON
    return run
