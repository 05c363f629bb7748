"""Claude Code's session files, and its and the Agent SDK's `stream-json` output.

`folder` knows the files of a session, `subagents` puts their records in one order, `records`
turns each into messages, and `attachments` reads what Claude Code adds to a prompt.
"""

from collections.abc import Iterator

from upriver._formats.assemble.session import Session
from upriver._formats.containers.claude_code import folder, subagents
from upriver._formats.containers.claude_code.records import BOOKKEEPING, RecordReader
from upriver._formats.containers.container import FileContainer, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, as_text, first


def matches(record: Json) -> bool:
    kind = as_text(record.get("type"))
    if not kind or not has_any(record, "sessionId", "session_id", "parentUuid"):
        return kind in ("summary", "file-history-snapshot") and has_any(
            record, "leafUuid", "snapshot"
        )
    if kind in ("system", "result"):
        return "subtype" in record and has_any(record, "uuid", "tools", "num_turns")
    is_own = kind in BOOKKEEPING and "sessionId" in record
    return is_own or "role" in as_dict(record.get("message"))


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    """A run for each session."""
    for name, records in _sessions(documents).items():
        session = Session(name or "session", "Claude Code")
        session.describe(session=name)
        own = folder.SessionFolder(files, name)
        reader, order = RecordReader(session, own), subagents.Order(records, own, session)
        for record in order.records(records) + order.rest():
            reader.read(record)
        yield reader.finish()


def _sessions(documents: list[JsonDocument]) -> dict[str, list[JsonDocument]]:
    """The records by session. One that was resumed under a new id is still the same session."""
    sessions: dict[str, list[JsonDocument]] = {}
    by_uuid: dict[str, str] = {}
    aliases: dict[str, str] = {}
    ids = (as_id(first(each.value, "sessionId", "session_id")) for each in documents)
    current = next(filter(None, ids), "")
    for document in documents:
        record = document.value
        if stated := as_id(first(record, "sessionId", "session_id")):
            parent = as_id(first(record, "parentUuid", "logicalParentUuid"))
            if parent in by_uuid:
                aliases[stated] = by_uuid[parent]
            current = aliases.get(stated, stated)
        if uuid := as_id(record.get("uuid")):
            by_uuid.setdefault(uuid, current)
        sessions.setdefault(current, []).append(document)
    return sessions


CONTAINER = FileContainer("Claude Code transcript", matches, read, folder.is_side_file)
