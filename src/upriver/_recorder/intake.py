"""Reads what `upriver record` is given: files of events, or traces."""

import json
import math
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from upriver._errors import InputError, UsageError, suggest
from upriver._ledger.event import MAX_DEPTH, Event, unique_keys
from upriver._ledger.paths import chain_id_for
from upriver._ledger.runs import run_to_events

_BLANK = re.compile(r"[\s\ufeff]*")


def read_events(path: str) -> list[Event]:
    """The events in a file, or on stdin for `-`: one object, a list of them, or JSON Lines."""
    name, data = ("stdin", sys.stdin.buffer.read()) if path == "-" else (path, _bytes_of(path))
    events = []
    try:
        for line, value in _values(data):
            listed = value if isinstance(value, list) else [value]
            for number, item in enumerate(listed, 1):
                place = f"line {line}" if listed is not value else f"item {number} of the list"
                events.append(_event(item, place))
    except InputError as error:
        error.file = name
        raise
    if not events:
        raise InputError("it holds no event", file=name)
    return events


def trace_events(paths: Sequence[str], chain_id: str | None) -> list[Event]:
    """The events that store the runs in `paths`, in the chain `chain_id` or one for each run."""
    from upriver._formats import read

    runs = [run for path in paths for run in read(path)]
    if not runs:
        raise InputError("it holds no run", file=paths[0])
    if chain_id is not None and len(runs) > 1:
        raise UsageError(f"--chain names one chain, but there are {len(runs)} runs")
    events = []
    for run in runs:
        if run.chain and run.chain.cause:  # a copy would be consistent, and hide that
            raise InputError(f"refusing to copy a broken chain. {run.chain.cause}", file=run.file)
        events += run_to_events(run, chain_id_for(run.id) if chain_id is None else chain_id)
    return events


def _bytes_of(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None


def _values(data: bytes) -> Iterator[tuple[int, Any]]:
    """The JSON values in `data`, each with the line that it starts on."""
    decoder = json.JSONDecoder(
        object_pairs_hook=unique_keys, parse_float=_finite, parse_constant=_finite
    )
    line, counted, at = 1, 0, 0
    try:
        text = data.decode(json.detect_encoding(data))
        while (blank := _BLANK.match(text, at)) and blank.end() < len(text):
            line += text.count("\n", counted, blank.end())
            counted = blank.end()
            value, at = decoder.raw_decode(text, counted)
            yield line, value
    except UnicodeDecodeError as error:
        place = f"byte {error.start}"
        raise InputError("this is not UTF-8 text", place=place, remedy="save it so") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"invalid JSON: {error.msg}", place=place) from None
    except ValueError as error:
        raise InputError(str(error), place=f"the value from line {line}") from None
    except RecursionError:
        raise InputError(f"it nests over {MAX_DEPTH} levels deep", place=f"line {line}") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can store")
    return number


def _event(value: Any, place: str) -> Event:
    if not isinstance(value, dict) or not value.keys() & {"event_id", "chain_id"}:
        remedy = "an event is an object with event_id, chain_id and type; for a trace, use --trace"
        raise InputError("this is not an event", place=place, remedy=remedy)
    for key in value:
        if key not in Event.__struct_fields__:
            remedy = f"move it into 'input', or {suggest(key[:100], Event.__struct_fields__)}"
            raise InputError(f"an event has no field '{key}'", place=place, remedy=remedy)
    try:
        return msgspec.convert(value, Event)
    except msgspec.ValidationError as error:
        raise InputError(f"this is not an event: {error}", place=place) from None
