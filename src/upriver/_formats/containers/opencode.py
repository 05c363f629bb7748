"""OpenCode's sessions: `opencode export`, `opencode run --format json`, and `storage/`.

In version 1 a message is `{info, parts}`, and a `tool` part holds a call and its result. In
version 2 it has a `type`, and a reply's parts are its `content`. A subagent has a session of its
own, which an export leaves out. `opencode_database` reads the same records from SQLite.

    storage/session/PROJECT/SESSION.json    storage/message/SESSION/*.json    storage/part/MESSAGE/*
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside, search
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.usage import total
from upriver._messages.wrappers import result_of
from upriver._model import Run
from upriver._text.json_values import (
    Json,
    as_dict,
    as_id,
    as_text,
    first,
    nanoseconds,
    objects,
)
from upriver._text.lenient_json import structured

_BOOKKEEPING = ("agent-switched", "model-switched", "location-switched", "idle", "error")
# A `subtask` is followed by a call of `task`, and a `compaction` by a reply that is the summary.
_NO_STEP = ("reasoning", "snapshot", "patch", "agent", "retry", "compaction", "subtask", "file")
_UNFINISHED = ("pending", "streaming")
_SUBAGENT_TOOLS = ("task", "subagent")
# How the texts start that OpenCode adds to a prompt.
_USERS_COMMAND = "The following tool was executed by the user"
_USERS_COMMENT = "The user made the following comment regarding"
_ATTACHMENT_STARTS = ("Called the Read tool with", "Reading MCP resource: ")
_INSTRUCTION_STARTS = (
    *("<system-reminder>", "Continue if you have next steps", "Summarize the task tool output"),
    *("Use the above message and context to", "The previous request exceeded", "The plan at "),
    _USERS_COMMAND,
)
_REFUSED = (
    *("The user rejected permission to use", "The user has specified a rule which prevents"),
    "The user dismissed this question",
)
_OTHER_FILES = (
    *("auth.json", "mcp-auth.json", "log", "bin", "snapshot", "tool-output", "worktree", "repos"),
    "plans",
)


class Store(NamedTuple):
    """Where the sessions are. Each function takes a session's id."""

    messages: Callable[[str, Session], Iterable[Json]]
    children: Callable[[str], Iterable[str]]


def matches(record: Json) -> bool:
    if "info" in record:
        info = as_dict(record["info"])
        if type(record.get("messages")) is list:
            return as_text(info.get("id")).startswith("ses_") or any(
                has_all(message, "info", "parts") for message in objects(record["messages"][:1])
            )
        return "parts" in record and "sessionID" in info
    if "part" in record:
        return "sessionID" in record
    return "projectID" in record and has_all(record, "id", "version", "time")


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    loose = [each for each in documents if "messages" not in each.value]
    for document in documents:
        if "messages" in document.value:
            listed = objects(document.value["messages"])
            lines = document.lines_of_list("messages", len(listed))
            yield _run(as_dict(document.value.get("info")), zip(listed, lines, strict=False))
    if len(loose) == 1 and "projectID" in loose[0].value:
        yield stored_run(loose[0].value, _storage(files))
    elif loose:
        name = first(as_dict(loose[0].value.get("info")) or loose[0].value, "sessionID")
        yield _run({"id": name}, ((each.value, each.line) for each in loose))


def _run(info: Json, messages: Iterable[tuple[Json, int]]) -> Run:
    session = _session(info)
    reader = _Messages(session, is_subagent=bool(info.get("parentID")))
    for message, line in messages:
        reader.read(message, line)
    return session.finish(subagent_tools=_SUBAGENT_TOOLS)


def stored_run(info: Json, store: Store) -> Run:
    """The run of the session `info`, with its subagents."""

    def add(session: Session, name: str, *, is_subagent: bool) -> None:
        reader = _Messages(session, is_subagent=is_subagent)
        for message in store.messages(name, session):
            reader.read(message, 1)
        # The subagents of a forked session are children of the original.
        for child in dict.fromkeys([*store.children(name), *reader.subagents]):
            # By time, because a later call may resume it.
            call_id = reader.subagents.get(child, "")
            if subagent := session.subagent(call_id, child, background=True):
                add(subagent, child, is_subagent=True)
                if call_id and not subagent.messages:
                    session.gap(f"steps are missing of the subagent {child[:60]}")

    session = _session(info)
    add(session, session.run.id, is_subagent=bool(info.get("parentID")))
    return session.finish()


def _session(info: Json) -> Session:
    session = Session(as_id(info.get("id")) or "session", "OpenCode")
    session.describe(session=info.get("id"), version=info.get("version"))
    session.start_in(info.get("directory"))
    return session


class _Messages:
    """Gives the messages of one session to `session`."""

    def __init__(self, session: Session, *, is_subagent: bool) -> None:
        self._session = session
        self._own_words = make.from_agent if is_subagent else make.typed
        self.subagents: dict[str, str] = {}  # the call that started each subagent's session
        self._ran_command = False  # the next reply only holds a command that the user ran
        self._line = 1

    def read(self, message: Json, line: int) -> None:
        self._line = line
        info = as_dict(message.get("info")) or message
        kind, parts = first(info, "role", "type"), objects(first(message, "parts", "content"))
        found: list[ChatMessage] = []
        if "part" in message:  # an event of `opencode run`, which has no prompt
            found = self._reply({}, [as_dict(message["part"])])
        elif kind == "user":
            found = self._own_words(message.get("text")) + self._user_message(parts)
            if any("image" not in as_text(f.get("mime")) for f in objects(message.get("files"))):
                self._session.unread("file", line, what="attachment")
        elif kind == "assistant" and info.get("summary") is True:
            found = make.recap("\n".join(each.content.text for each in self._reply(info, parts)))
        elif kind == "assistant" and self._ran_command and _is_one_command(parts):
            found = make.pasted(as_dict(parts[0].get("state")).get("output"), "user_command")
        elif kind == "assistant":
            found = self._reply(info, parts)
        elif kind == "compaction":
            found = make.recap(message.get("summary"))
        elif kind in ("system", "skill"):
            found = make.instructions(message.get("text"))
        elif kind == "synthetic":
            found = self._synthetic(message)
        elif kind == "shell":
            output = message.get("output")
            found = make.pasted(as_dict(output).get("output", output), "user_command")
        elif kind not in _BOOKKEEPING:
            self._session.unknown(kind, line, message, what="message")
        self._ran_command = kind == "user" and [p.get("text") for p in parts] == [_USERS_COMMAND]
        time = as_dict(info.get("time")).get("created") or message.get("timestamp")
        self._session.add(found, line, time=time, reply_id="event" if "part" in message else "")

    def _user_message(self, parts: list[Json]) -> list[ChatMessage]:
        own, added = [], []
        in_attachment = False  # whose text may start like anything
        for part in parts:
            text = as_text(part.get("text"))
            if part.get("type") == "text" and not part.get("ignored"):
                if not part.get("synthetic"):
                    own.append(text)
                elif in_attachment:
                    added += make.pasted(text)
                elif text.startswith(_USERS_COMMENT):
                    own.append(text)
                elif not (in_attachment := text.startswith(_ATTACHMENT_STARTS)):
                    added += self._synthetic(part)
            elif part.get("type") == "file":
                in_attachment = False
            elif part.get("type") == "subtask":  # the template of a command that the user ran
                own.append(as_text(part.get("prompt")))
            elif part.get("type") not in (*_NO_STEP, "text"):
                self._session.unknown(part.get("type"), self._line, part, what="part")
        return self._own_words("\n".join(own)) + added

    def _synthetic(self, part: Json) -> list[ChatMessage]:
        """Text that OpenCode added: a reminder, a subagent's report, or else quoted text."""
        text = as_text(part.get("text")).strip()
        if task := re.match(r'<task id="(\w{1,80})"', text):
            return make.from_agent(text, self.subagents.get(task[1], ""))
        is_selection = as_dict(part.get("metadata")).get("kind") == "editor_context"
        if text.startswith(_INSTRUCTION_STARTS) and not is_selection:
            return make.instructions(text)
        return make.pasted(text)

    def _reply(self, info: Json, parts: list[Json]) -> list[ChatMessage]:
        """A reply for each step of the message, followed by the results of its calls."""
        model = info.get("modelID") or as_dict(info.get("model")).get("id")
        steps: list[list[Json]] = [[]]
        for part in parts:
            if part.get("type") != "step-start":
                steps[-1].append(part)
            elif steps[-1]:
                steps.append([])
        found = [each for step in steps for each in self._step(step, info, as_text(model))]
        if found and not any(each.tokens for each in found):
            found[0].tokens = _tokens(info)
        return found

    def _step(self, parts: list[Json], info: Json, model: str) -> list[ChatMessage]:
        texts, calls, results = [], [], []
        finish, tokens = info.get("finish"), None
        for part in parts:
            kind, state = part.get("type"), as_dict(part.get("state"))
            if kind == "text":
                texts.append(as_text(part.get("text")))
            elif kind == "tool" and state:
                name = first(part, "tool", "name")
                calls.append(make.tool_call(first(part, "callID", "id"), name, state.get("input")))
                results += self._result(calls[-1].id, calls[-1].tool, part)
            elif kind == "step-finish":
                finish, tokens = part.get("reason", finish), _tokens(part)
            elif kind not in _NO_STEP:
                self._session.unknown(kind, self._line, part, what="part")
        if not (texts or calls or info):
            return []
        reply = make.reply("\n".join(texts), calls, model=model, tokens=tokens)
        reply.finish = finish_reason(finish)
        return [reply, *results]

    def _result(self, call_id: str, tool: str, part: Json) -> list[ChatMessage]:
        state = as_dict(part.get("state"))
        if state.get("status") in _UNFINISHED:
            return []
        details = as_dict(first(state, "metadata", "structured"))
        if tool in _SUBAGENT_TOOLS and (child := as_id(first(details, "sessionId", "sessionID"))):
            self.subagents.setdefault(child, call_id)
        error = as_dict(state.get("error")) or {"message": state.get("error")}
        cause, output = as_text(error.get("message")), first(state, "output", "content")
        if cause:  # the model also sees what a call printed before it was stopped
            printed = result_of(output or details.get("output") or "")[0].text
            output = f"{cause}\n{printed}".strip()
        refused = cause.removeprefix("Error: ").startswith(_REFUSED)
        result = make.tool_result(
            call_id,
            output,
            failed=state.get("status") == "error",
            refused=refused or error.get("type") == "permission.rejected",
            exit_code=details.get("exit"),
        )
        times = as_dict(state.get("time") or part.get("time"))
        result.time = nanoseconds(first(times, "end", "completed"))
        return [result, *make.answers(details if tool == "question" else None)]


def _is_one_command(parts: list[Json]) -> bool:
    return [part.get("tool") for part in parts] == ["bash"]


def _tokens(record: Json) -> int | None:
    tokens = as_dict(record.get("tokens"))
    counts = (tokens.get("input"), tokens.get("output"), *as_dict(tokens.get("cache")).values())
    return total(tokens.get("total")) or total(*counts)


def _storage(project: SideFiles) -> Store:
    """The sessions of the `storage` folder, given the folder of one project's sessions in it."""
    is_storage = project.folders[-3:-1] == ("storage", "session")
    storage = project.above(2) if is_storage else SideFiles()

    def records(folder: SideFiles, session: Session) -> Iterator[Json]:
        for name in folder.glob("*.json"):  # ids sort by time
            yield from (as_dict(each.value) for each in session.side_records(folder, name))

    def messages(name: str, session: Session) -> Iterator[Json]:
        if not is_storage:
            session.gap("the session's messages are in OpenCode's storage folder; check that")
        for info in records(storage.within("message").within(name), session):
            parts = records(storage.within("part").within(as_id(info.get("id"))), session)
            yield {"info": info, "parts": list(parts)}

    def children(name: str) -> Iterator[str]:
        for file in project.glob("ses_*.json") if is_storage else ():
            text = project.text(file) or ""
            if name in text and as_dict(structured(text)).get("parentID") == name:
                yield file.removesuffix(".json")

    return Store(messages, children)


def is_side_file(file: Path) -> bool:
    """Whether `file` is read with a session in `storage`, or is other state of OpenCode."""
    if file.parts[-4:-2] == ("storage", "session"):
        parent = search(file, rb'"parentID": ?"(ses_\w{1,80})"')
        is_child = parent is not None and parent.decode() != file.stem
        return is_child and file.with_name(f"{(parent or b'').decode()}.json").is_file()
    markers = ("opencode*.db", "storage/session/*/ses_*.json")
    return lies_beside(file, (*_OTHER_FILES, "storage"), *markers)


CONTAINER = FileContainer("OpenCode session", matches, read, is_side_file)
