"""Turns the traces that a Python caller passes into paths to read and runs to check."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from upriver._errors import UsageError
from upriver._formats import read_bytes
from upriver._model import Run

MESSAGES = "messages"  # stands for the file's name in results and errors
_REMEDY = "give a path, a Run, a list of message dicts, or a dict with 'messages'"


def paths_and_runs(traces: object) -> tuple[list[str], list[Run]]:
    """The paths and the runs in `traces`, which is one trace or an iterable of them.

    A trace is a path, a `Run`, or a conversation: a list of message dicts, or a dict with such a
    list under `messages`. Conversations are read here. Raises UpriverError for anything else.
    """
    paths: list[str] = []
    runs: list[Run] = []
    for trace in _each_trace(traces):
        if isinstance(trace, str | os.PathLike):
            paths.append(os.fspath(trace))
        elif isinstance(trace, Run):
            runs.append(trace)
        else:
            runs += _read_conversation(trace)
    if not (paths or runs):
        raise UsageError("there is nothing to check")
    return paths, runs


def _each_trace(traces: object) -> list[Any]:
    if isinstance(traces, str | bytes | os.PathLike | Run) or not isinstance(traces, Iterable):
        return [traces]
    items = list(traces)
    if isinstance(traces, Mapping):  # one conversation, unless it is a table keyed by paths
        keyed_by_paths = MESSAGES not in traces and any(map(_is_existing_path, items))
        return items if keyed_by_paths else [traces]
    is_conversation = any(isinstance(item, Mapping) and MESSAGES not in item for item in items)
    return [items] if is_conversation else items


def _is_existing_path(key: object) -> bool:
    return isinstance(key, str | os.PathLike) and os.path.exists(key)


def _read_conversation(trace: object) -> list[Run]:
    """The runs in a conversation, which goes through the same readers as a JSON file."""
    if isinstance(trace, Mapping) and MESSAGES not in trace:
        raise UsageError("a dict without 'messages' is not a trace", remedy=_REMEDY)
    messages = trace[MESSAGES] if isinstance(trace, Mapping) else trace
    if not isinstance(messages, list | tuple):
        what = "a trace" if messages is trace else "a list of messages"
        raise UsageError(f"a value of type {type(messages).__name__} is not {what}", remedy=_REMEDY)
    if not messages:
        raise UsageError("there is nothing to check: the list of messages is empty")
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping):
            cause = f"message {number} is of type {type(message).__name__}, not a dict"
            raise UsageError(cause, remedy="convert an SDK's object first, as with model_dump()")
    try:
        text = json.dumps(trace, default=_as_dict)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"the messages cannot be written as JSON: {error}") from None
    return read_bytes(text.encode(), MESSAGES)


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"they hold a value of type {type(value).__name__}")
