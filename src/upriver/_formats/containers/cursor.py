"""Cursor's agent transcripts: `~/.cursor/projects/PROJECT/agent-transcripts/ID/ID.jsonl`.

A line is a message, or the end of a turn. Calls have no ids, and their results are not kept.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, Origin
from upriver._messages.reading import read_message
from upriver._model import ABSENT, Call, Content, Run
from upriver._text.json_values import Json, as_dict


def matches(record: Json) -> bool:
    if record.get("type") == "turn_ended":
        return record.keys() <= {"type", "status", "error"}
    is_message = record.keys() == {"role", "message"} and record["role"] in ("user", "assistant")
    return is_message and as_dict(record["message"]).keys() == {"content"}


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    session = Session(files.own_name.partition(".")[0] or "session", "Cursor")
    # Even a transcript with no calls has this gap, since older versions leave the calls out too.
    session.gap("Cursor's transcripts leave out what the tools returned")
    asker = Origin.AGENT if files.folders[-1:] == ("subagents",) else Origin.USER
    for document in documents:
        record, line = document.value, document.line
        role, body = record.get("role"), as_dict(record.get("message"))
        if role in ("user", "assistant") and "content" in body:
            for message in read_message(body | {"role": role}, "user"):
                if message.role == "user":
                    session.add(_prompt(message, asker), line)
                else:
                    session.add(_with_results(message, len(session.calls)), line)
        elif record.get("type") != "turn_ended":
            session.unknown(record.get("type", role), line, record)
    yield session.finish()


def _prompt(message: ChatMessage, asker: Origin) -> list[ChatMessage]:
    """The words in the last `<user_query>`, and what Cursor put around them as pasted text."""
    before, opening, rest = message.content.text.rpartition("<user_query>")
    if not opening and rest.lstrip().startswith("<"):
        return make.pasted(rest)
    query, _, after = rest.partition("</user_query>")
    asked = replace(message, content=Content(query.strip(), message.content.capture), origin=asker)
    return [*make.pasted(before + after), asked]


def _with_results(reply: ChatMessage, earlier_calls: int) -> list[ChatMessage]:
    """`reply` with an id for each call, and then each call's result, which is absent."""
    numbered = enumerate(reply.calls, earlier_calls + 1)
    reply.calls = tuple(Call(f"call-{n}", call.tool, call.arguments) for n, call in numbered)
    return [reply, *(ChatMessage("tool", ABSENT, call_id=call.id) for call in reply.calls)]


CONTAINER = FileContainer("Cursor transcript", matches, read)
