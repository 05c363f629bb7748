"""Containers: the file formats that hold spans or messages, a module for each.

The first match wins, so the general formats come last. Compression, byte order marks, JSON Lines,
envelopes such as `{"data": [...]}`, paging and a cut last line are handled before a container runs.

To add one (CONTRIBUTING.md has an example):

1. Declare a `FileContainer` if one session is spread over the records (`pi.py`), a
   `RecordContainer` if each record holds spans or whole runs (`jaeger.py`), or a `BinaryContainer`
   if the content is not JSON (`inspect_ai.py`).
2. List it in `CONTAINERS`. One record that matches claims the whole file, so have `matches` ask for
   keys that only this format has.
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
   `is_side_file`, so that they are not also read by themselves.
7. Do nothing at import, since every `check` imports every container: keep patterns as strings, and
   import a library in the function that needs it.
8. Add a layout to `LAYOUTS` in `tests/formats/agents.py`. It is then read as Windows saves it, cut
   short, and with each type renamed, which must never make it pass.

Chains are not in the table: they are verified as bytes, before any JSON is parsed (`chain.py`).
"""

from pathlib import Path
from typing import Any

from upriver._formats.containers import (
    atif,
    braintrust,
    claude_code,
    cline,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    inspect_ai,
    jaeger,
    langfuse,
    langsmith,
    logs,
    mini_swe_agent,
    mlflow,
    opencode,
    opencode_database,
    openhands,
    otlp,
    pi,
    spanlist,
    steplist,
    strands_result,
    swe_agent,
    transcript,
)
from upriver._formats.containers.container import BinaryContainer, Container, FileContainer, has_all
from upriver._messages.reading import is_message
from upriver._otlp.request import ExportRequest
from upriver._text.json_values import as_dict, objects

CONTAINERS: tuple[Container, ...] = (
    otlp.CONTAINER,
    jaeger.CONTAINER,
    langsmith.CONTAINER,
    langfuse.CONTAINER,
    braintrust.CONTAINER,
    mlflow.CONTAINER,
    logs.CONTAINER,
    spanlist.CONTAINER,
    codex.CONTAINER,
    gemini_cli.CONTAINER,
    copilot_cli.CONTAINER,
    cursor.CONTAINER,
    pi.CONTAINER,
    opencode.CONTAINER,
    cline.CONTAINER,
    openhands.CONTAINER,
    swe_agent.CONTAINER,
    mini_swe_agent.CONTAINER,
    claude_code.CONTAINER,
    atif.CONTAINER,
    inspect_ai.CONTAINER,
    strands_result.CONTAINER,
    transcript.CONTAINER,
    steplist.CONTAINER,
    transcript.MESSAGE_LINES,
)
BINARY_CONTAINERS: tuple[BinaryContainer, ...] = (inspect_ai.ARCHIVE, opencode_database.CONTAINER)
# These take any record of the right shape. In a session's file, such a record is the session's.
GENERAL = (transcript.CONTAINER, steplist.CONTAINER, transcript.MESSAGE_LINES)


def is_agent_file(value: Any) -> bool:
    """Whether `value` is from an agent's own file, which may be read while it is being written."""
    exports = (otlp, jaeger, langsmith, langfuse, mlflow, logs, spanlist, strands_result)
    others = (None, *GENERAL, *(module.CONTAINER for module in exports))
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
        for container in CONTAINERS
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
