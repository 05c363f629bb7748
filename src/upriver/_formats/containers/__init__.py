"""Containers: the file formats that hold spans or messages, a module for each.

To add one:

1. Write a module with `matches(record)`, `read(...)` and `CONTAINER`. `jaeger.py` is a short
   `RecordContainer` that yields spans. `claude_code.py` is a `FileContainer` that turns a session
   log into `ChatMessage`s and has `RunBuilder` make the run.
2. Add it to `CONTAINERS`. The first match wins, so put it before the general formats, and have
   `matches` ask for keys that only this format has.
3. Add an export to `tests/formats/exports.py` and a row to `docs/formats.md`.

Opening the file, gzip, JSON Lines and envelopes such as `{"data": [...]}` are handled before
`matches` is called. `read` raises `InputError` for a record that is invalid.

Chains are not in the table: they are verified as bytes, before any JSON is parsed (`chain.py`).
"""

from typing import Any

from upriver._formats.containers import (
    claude_code,
    jaeger,
    langfuse,
    langsmith,
    logs,
    otlp,
    spanlist,
    steplist,
    strands_result,
    transcript,
)
from upriver._formats.containers.container import Container
from upriver._messages.reading import is_message
from upriver._otlp.request import ExportRequest

CONTAINERS: tuple[Container, ...] = (
    otlp.CONTAINER,
    jaeger.CONTAINER,
    langsmith.CONTAINER,
    langfuse.CONTAINER,
    logs.CONTAINER,
    spanlist.CONTAINER,
    claude_code.CONTAINER,
    strands_result.CONTAINER,
    transcript.CONTAINER,
    steplist.CONTAINER,
    transcript.MESSAGE_LINES,
)


def container_of(value: Any) -> Container | None:
    """The container that reads this JSON value, if any. Only a list of messages is one record."""
    if type(value) is ExportRequest:
        return otlp.CONTAINER
    if type(value) is list:
        is_chat = (
            value and is_message(value[0]) and container_of(value[0]) is transcript.MESSAGE_LINES
        )
        return transcript.CONTAINER if is_chat else None
    if type(value) is not dict:
        return None
    return next((container for container in CONTAINERS if container.matches(value)), None)
