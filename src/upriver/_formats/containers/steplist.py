"""The step list: a question, and steps that declare what they consumed. It is read strictly."""

from collections.abc import Iterator
from typing import Any

from upriver._errors import InputError, suggest
from upriver._formats.assemble.spans.attributes import attributes_in, time_in
from upriver._formats.containers.container import ENVELOPES, RecordContainer
from upriver._formats.io.documents import JsonDocument
from upriver._model import EMPTY, Content, Kind, Run, Status, Step
from upriver._text.json_values import Json, as_id, first
from upriver._text.lenient_json import dump

_KINDS = {kind.value: kind for kind in Kind}
_STATUSES = {s.value: s for s in Status if s not in (Status.UNSET, Status.PAUSED, Status.REFUSED)}
_FIELDS = frozenset(
    {
        *("id", "kind", "name", "tool", "agent", "status", "output", "references"),
        *("arguments", "input", "result_count", "expected_count"),
    }
)
_SHOWN = 8  # steps of a cycle that its message names


def matches(record: Json) -> bool:
    if type(record.get("steps")) is list:
        return True
    return ("steps" in record or "question" in record) and record.keys().isdisjoint(ENVELOPES)


def read(document: JsonDocument) -> Iterator[Run]:
    record = document.value
    question, listed = record.get("question"), record.get("steps")
    if question is not None and type(question) is not str:
        raise InputError("field 'question' must be a string")
    if type(listed) is not list:
        raise InputError(f"field 'steps' {'must be a list' if 'steps' in record else 'is missing'}")
    lines = document.lines_of_list("steps", len(listed))
    others: set[str] = set()
    steps = [_step(entry, n + 1, lines[n], others) for n, entry in enumerate(listed)]
    _check_references(steps)
    for step in steps:
        step.turn = 1 if question else 0
    if steps:
        steps[0].start = steps[0].end = time_in(record)
    yield Run(
        as_id(record.get("id")) or "steps",
        steps=steps,
        user_messages=[Content(question)] if question else [],
        declared=True,
        attributes=attributes_in(record),
    )


def _step(entry: Any, number: int, line: int, others: set[str]) -> Step:
    """The step in `entry`. `others` collects the unknown fields whose spelling has been checked."""
    try:
        if type(entry) is not dict:
            raise InputError("a step must be an object")
        for field in sorted(entry.keys() - _FIELDS - others):
            _check_spelling(field)
            others.add(field)
        name = _text(entry, "name")
        return Step(
            id=_text(entry, "id", required=True),
            kind=_KINDS[_choice(_text(entry, "kind", required=True), "kind", _KINDS)],
            name=_text(entry, "tool") or name,
            agent=_text(entry, "agent"),
            arguments=_content(first(entry, "arguments", "input"), "arguments"),
            output=_content(entry.get("output"), "output"),
            status=_STATUSES[_choice(_text(entry, "status") or "ok", "status", _STATUSES)],
            references=_references(entry.get("references")),
            result_count=_count(entry, "result_count"),
            expected_count=_count(entry, "expected_count"),
            line=line,
        )
    except InputError as error:
        known = entry.get("id") if type(entry) is dict else None
        error.place = f"step {known!r}" if known and type(known) is str else f"step {number}"
        raise


def _check_spelling(field: str) -> None:
    """Refuses a near miss of a known field: a misspelt `references` would silently drop edges."""
    from difflib import get_close_matches

    if get_close_matches(field.lower(), ("references", "status", "output"), cutoff=0.82):
        raise InputError(f"unknown field {field!r}", remedy=suggest(field.lower(), _FIELDS))


def _text(entry: Json, field: str, *, required: bool = False) -> str:
    value = entry.get(field)
    if value is not None and type(value) is not str:
        raise InputError(f"field '{field}' must be a string")
    if required and not value:
        raise InputError(f"field '{field}' is {'missing' if value is None else 'empty'}")
    return value or ""


def _choice(value: str, field: str, choices: Json) -> str:
    if value not in choices:
        raise InputError(
            f"field '{field}' cannot be {value!r:.40}", remedy=suggest(value[:40], choices)
        )
    return value


def _content(value: Any, field: str) -> Content:
    if value is None:
        return EMPTY
    if type(value) not in (str, dict, list):
        raise InputError(f"field '{field}' must be a string, an object or a list")
    return Content(value if type(value) is str else dump(value))


def _references(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    if type(value) is not list or any(type(item) is not str for item in value):
        raise InputError("field 'references' must be a list of step ids")
    return tuple(dict.fromkeys(value))


def _count(entry: Json, field: str) -> int | None:
    value = entry.get(field)
    if value is None or (type(value) is int and value >= 0):
        return value
    raise InputError(f"field '{field}' must be a whole number, 0 or more")


def _check_references(steps: list[Step]) -> None:
    places: dict[str, int] = {}
    for place, step in enumerate(steps):
        if places.setdefault(step.id, place) != place:
            cause = f"duplicate id: field 'id' is also that of step {places[step.id] + 1}"
            raise InputError(cause, place=f"step {step.id!r}")
    looks_ahead = False
    for place, step in enumerate(steps):
        for reference in step.references:
            if reference not in places:
                cause = f"field 'references' names the unknown step {reference!r}"
                raise InputError(cause, place=f"step {step.id!r}")
            looks_ahead |= places[reference] >= place
    if looks_ahead:
        _check_cycles(steps)


def _check_cycles(steps: list[Step]) -> None:
    from graphlib import CycleError, TopologicalSorter

    try:
        TopologicalSorter({step.id: step.references for step in steps}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        path = " -> ".join(cycle[:_SHOWN]) + (" -> ..." if len(cycle) > _SHOWN else "")
        cause = f"field 'references' makes a cycle: {path}"
        raise InputError(cause, place=f"step {cycle[0]!r}") from None


CONTAINER = RecordContainer("step list", matches, read)
