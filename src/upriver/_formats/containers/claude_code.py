"""Claude Code's session files, and its and the Agent SDK's `stream-json` output."""

from collections.abc import Iterator

from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.containers.container import FileContainer
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, extend
from upriver._messages.reading import read_message
from upriver._messages.usage import total
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, first


def matches(record: Json) -> bool:
    in_session = "sessionId" in record or "session_id" in record or "parentUuid" in record
    return in_session and "type" in record and "role" in as_dict(record.get("message"))


def read(documents: list[JsonDocument], _: SideFiles) -> Iterator[Run]:
    """A run for each session."""
    sessions: dict[str, list[JsonDocument]] = {}
    seen: set[str] = set()
    for document in documents:
        if not matches(document.value):
            continue
        uuid = as_id(document.value.get("uuid"))
        if not uuid or uuid not in seen:  # a resumed session repeats its earlier lines
            seen.add(uuid)
            session = as_id(first(document.value, "sessionId", "session_id"))
            sessions.setdefault(session, []).append(document)
    for session, records in sessions.items():
        messages = _messages(records)
        builder = RunBuilder(Run(session or "session", producer="Claude Code"))
        builder.transcript(messages)
        run = builder.finish()
        run.tokens = total(*(parsed.tokens for parsed in messages))
        yield run


def _messages(records: list[JsonDocument]) -> list[ChatMessage]:
    """The messages of one session.

    A reply is written as one line for each of its blocks, and each line repeats the token usage.
    The lines are joined, and the usage is counted once.
    """
    found: list[ChatMessage] = []
    counted: dict[str, ChatMessage] = {}
    last_id = ""
    for record in records:
        message = as_dict(record.value["message"])
        more = read_message(message, "user")
        for parsed in more:
            parsed.line, parsed.agent = record.line, _sub_agent(record.value)
            if parsed.role == "user" and record.value.get("isMeta"):
                parsed.role = "system"
        reply_id = as_id(message.get("id"))
        if reply_id and reply_id == last_id:
            extend(found, more)
        else:
            found += more
        if reply_id and more and found[-1].tokens:
            if (earlier := counted.get(reply_id)) and earlier is not found[-1]:
                earlier.tokens = None
            counted[reply_id] = found[-1]
        last_id = reply_id
    return found


def _sub_agent(record: Json) -> str:
    """The id of the subagent that a record belongs to; empty for the main agent."""
    if call := as_id(record.get("parent_tool_use_id")):
        return call
    return (as_id(record.get("agentId")) or "subagent") if record.get("isSidechain") else ""


CONTAINER = FileContainer("Claude Code transcript", matches, read)
