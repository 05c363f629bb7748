"""Containers: the file formats that hold spans or messages, a module for each.

The first match wins, so the general formats come last. Compression, byte order marks, JSON Lines,
envelopes such as `{"data": [...]}`, paging and a cut last line are handled before a container runs.

To add one (CONTRIBUTING.md has an example):

1. Declare a `FileContainer` if one session is spread over the records (`pi.py`), a
   `RecordContainer` if each record holds spans or whole runs (`jaeger.py`), or a `BinaryContainer`
   if the content is not JSON (`inspect_ai.py`).
2. List it in `MARKS`. One record that matches claims the whole file, so have `matches` ask for keys
   that only this format has.
3. Give a `Session` the messages in order. `read_message` reads one in a provider's shape. Read
   fields through `_text/json_values.py`, since any may have the wrong type.
4. Account for every record and part. Pass over a type only by name, and only if the producer's
   source shows that it holds no step. Call `session.unknown` for any other type, `session.unread`
   for a known type in an unknown shape, and `session.gap` if steps are missing. Raise `InputError`,
   with its `place`, if the file is invalid.
5. Only what a person typed authorises a call. On anything else in the user's role, set `origin`:
   `RECAP` for a summary, `AGENT` for another agent's text, `PASTED` for a file or an output,
   `HARNESS` for the program's instructions. On the result of a stopped call, set `refused`.
6. Keep attributes with `session.describe`, tools with `session.offer` and subagents with
   `session.subagent`. Open other files only with `session.side_records`, and give the container an
   `is_side_file` and a place in `WITH_SIDE_FILES`, so that they are not also read by themselves.
7. Do nothing at import, since another format's record may have one of the marks: keep patterns as
   strings, and import a library in the function that needs it.
8. Add a layout to `LAYOUTS` in `tests/formats/agents.py`. It is then read as Windows saves it, cut
   short, and with each type renamed, which must never make it pass.

Chains are not in the table: they are verified as bytes, before any JSON is parsed (`chain.py`).
"""

import itertools
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from upriver._formats.containers import otlp, steplist, transcript
from upriver._formats.containers.container import (
    SQLITE,
    ZIP,
    BinaryContainer,
    Container,
    FileContainer,
    has_all,
)
from upriver._messages.reading import is_message
from upriver._otlp.request import ExportRequest
from upriver._text.json_values import as_dict, as_text, objects

# Each module, with its marks. Every record that it matches has one, as a key or as its `type`.
# A module is imported only when a record does.
MARKS = {
    "otlp": {"resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"},
    "jaeger": {"traceID", "spanID"},
    "langsmith": {"run_type", "dotted_order"},
    "langfuse": {"traceId", "parent_observation_id", "observations"},
    "braintrust": {"span_attributes", "span_parents", "root_span_id", "_xact_id", "events", "rows"},
    "mlflow": {"info", "trace_info", "trace_metadata", "request_metadata"},
    "logs": {"body"},
    "spanlist": {
        "span_id",
        "spanId",
        "context.span_id",
        "SpanId",
        "context",
        "_spanContext",
        "traceId",
    },
    "codex": {"payload", "thread_id", "instructions", "record_type"},
    "gemini_cli": {"projectHash", "lastUpdated", "history", "init", "gemini"},
    "copilot_cli": {"chatMessages", "data"},
    "cursor": {"turn_ended", "role"},
    "pi": {"session", "parentId"},
    "opencode": {"info", "part", "projectID"},
    "cline": {"updated_at", "role"},
    "openhands": {"source", "workspace", "history", "trajectory", "events"},
    "swe_agent": {"attempts", "history", "trajectory"},
    "mini_swe_agent": {"info", "trajectory_format"},
    "claude_code": {"sessionId", "session_id", "parentUuid", "leafUuid", "snapshot"},
    "atif": {"schema_version", "steps"},
    "inspect_ai": {"eval", "epoch"},
    "strands_result": {"stop_reason"},
}
# These take any record of the right shape. In a session's file, such a record is the session's.
GENERAL = (transcript.CONTAINER, steplist.CONTAINER, transcript.MESSAGE_LINES)
WITH_SIDE_FILES = (
    *("codex", "gemini_cli", "copilot_cli", "opencode", "cline", "openhands", "swe_agent"),
    *("mini_swe_agent", "claude_code", "atif"),
)
_EXPORTS = (
    *("otlp", "jaeger", "langsmith", "langfuse", "mlflow", "logs", "spanlist", "strands_result"),
)


@cache
def container_in(module: str) -> Container:
    found: Container = import_module(f"{__name__}.{module}").CONTAINER
    return found


def binary_container_of(head: bytes) -> BinaryContainer | None:
    """The container that may read a file which starts with `head` and is not JSON."""
    if head.startswith(ZIP):
        from upriver._formats.containers.inspect_ai import ARCHIVE

        return ARCHIVE
    if head.startswith(SQLITE):
        from upriver._formats.containers.opencode_database import CONTAINER

        return CONTAINER
    return None


def is_agent_file(value: Any) -> bool:
    """Whether `value` is from an agent's own file, which may be read while it is being written."""
    others = (None, *GENERAL, *map(container_in, _EXPORTS))
    records = value[:8] if type(value) is list else [value]
    messages = objects(as_dict(value).get("messages", value))[:1]
    is_saved_chat = any(has_all(message, "id", "role", "parts") for message in messages)
    return is_saved_chat or any(container_of(record) not in others for record in records)


def is_side_file(path: str) -> bool:
    """Whether a file that was found in a folder belongs to a session, and is no trace by itself."""
    file = Path(path).absolute()
    return any(
        isinstance(container, FileContainer)
        and container.is_side_file is not None
        and container.is_side_file(file)
        for container in map(container_in, WITH_SIDE_FILES)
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
    marks = {*value, as_text(value.get("type"))}
    marked = (container_in(name) for name, own in MARKS.items() if not own.isdisjoint(marks))
    return next((each for each in itertools.chain(marked, GENERAL) if each.matches(value)), None)
