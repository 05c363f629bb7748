"""Codex CLI's rollouts, `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, and `codex exec --json`.

A line is `{timestamp, type, payload}`. A `response_item` is what the model saw or said, and an
`event_msg` repeats it for the screen. Early versions wrote the items bare, after a header.
Only events show the calls that a script makes. A subagent has a rollout of its own, and the
rollout of a forked or reverted thread may name another one for its start.
"""

from collections.abc import Iterator

from upriver._formats.assemble.session import Session
from upriver._formats.containers.codex.folder import is_side_file
from upriver._formats.containers.codex.rollout import Rollout
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._model import Run
from upriver._text.json_values import Json

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


def matches(record: Json) -> bool:
    if "payload" in record:
        return record.get("type") in _TYPES and type(record["payload"]) is dict
    if "thread_id" in record:
        return record.get("type") == "thread.started"
    is_header = "instructions" in record and has_all(record, "id", "timestamp") and len(record) < 6
    return is_header or record.get("record_type") == "state"


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    session = Session("session", "Codex CLI")
    Rollout(session, files).read(documents)
    session.run.id = session.run.attributes.get("session", session.run.id)
    yield session.finish(subagent_tools=("spawn_agent",))


CONTAINER = FileContainer("Codex CLI session", matches, read, is_side_file)
