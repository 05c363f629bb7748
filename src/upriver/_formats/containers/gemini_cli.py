"""Gemini CLI's sessions, `tmp/PROJECT/chats/session-*`, and its `stream-json` output.

A `.json` file is one object with `messages`. A `.jsonl` file has a header, and then a message a
line, which is written again under its id whenever it changes. `$rewindTo` and `$set` drop messages
from the model's context. Those are still read, because their calls have run. A subagent's session
is `chats/SESSION/AGENT.jsonl`. A chat saved with `/chat save` is `{history}`, in the API's shape.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside, search
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_message
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import sole
from upriver._model import Run, Tool
from upriver._text.json_values import Json, as_dict, as_id, as_text, first, nanoseconds, objects

_NOTICES = ("info", "warning", "error", "init", "result")  # for the screen
_SUBAGENT_TOOLS = ("invoke_agent", "delegate_to_agent", "generalist")
_MEDIA = ("inlineData", "fileData", "thought", "thoughtSignature")
_CONTEXT_STARTS = ("<session_context>", "This is the Gemini CLI.")
_INSTRUCTION_STARTS = (*_CONTEXT_STARTS, "System: ", "User has manually exited Plan Mode.")
_RECAP_MARKS = ("<state_snapshot>", "<intent_summary>", "[System Note: Conversation History Trunc")
_STEERING = r"(?s)User (?:steering update|hints):\n<user_input>(.*)</user_input>"
_PASTED_STARTS = (
    *("[Function Response:", "I ran the following shell command:"),
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor"),
    *("- **Workspace Directories:**", "Background execution update:"),
)
_ADDED = r"--- Content from referenced files ---|\nContent from @|<hook_context>"
_REFUSED = (
    r"\[Operation Cancelled\] (?:Reason: )?User (?:denied|did not allow|cancelled operation)"
    r'|Tool execution (?:denied by policy|blocked:|for "[^"]{1,200}" (?:denied|requires user))'
)
# `stream-json` has a result as the screen showed it. For these tools that is a summary, or nothing.
_READING_TOOLS = (
    *("read_file", "read_many_files", "web_fetch", "google_web_search", "grep_search"),
    *("search_file_content", "glob", "list_directory"),
)
_SUMMARY = (
    r"$|Read (?:lines|all|SVG) |Content (?:processed|for) |Fetched |Search results for "
    r"|(?:Found|Listed) \d|### ReadManyFiles"
)
_OTHER_FILES = (
    *("logs.json", "shell_history", "checkpoints", "tool-outputs", "tool_output", "logs"),
    *("memory", "plans", "tasks", "tracker"),
)


def matches(record: Json) -> bool:
    if "sessionId" in record:
        return "projectHash" in record or has_all(record, "startTime", "lastUpdated", "messages")
    if "history" in record and record.keys() <= {"history", "authType"}:
        return _is_saved_chat(record)
    kind = record.get("type")
    if kind == "init":
        return has_all(record, "session_id", "model", "timestamp")
    return kind == "gemini" and "content" in record


def _is_saved_chat(record: Json) -> bool:
    """Whether Gemini CLI wrote this history. Any program on Gemini's API may save one too."""
    messages = objects(record["history"])
    if not (messages and has_all(messages[0], "role", "parts")):
        return False
    own = (message for message in messages if message.get("role") == "user")
    texts = (as_text(part.get("text")) for each in own for part in _parts(each.get("parts")))
    return "authType" in record or any(
        text.startswith((*_CONTEXT_STARTS, *_PASTED_STARTS))
        or re.search(f"{_ADDED}|<state_snapshot>", text)
        for text in texts
    )


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    sessions: dict[str, list[JsonDocument]] = {}
    name = ""
    for document in documents:
        name = as_id(first(document.value, "sessionId", "session_id")) or name
        sessions.setdefault(name, []).append(document)
    for name, records in sessions.items():
        session = Session(name or "session", "Gemini CLI")
        session.describe(session=name)
        _Chat(session, files, name).read(records)
        yield session.finish(subagent_tools=_SUBAGENT_TOOLS)


class _Chat:
    """Gives the records of one session's file to `session`."""

    def __init__(self, session: Session, files: SideFiles, name: str) -> None:
        self._session, self._files, self._name = session, files, name
        self._is_subagent = False
        self._agents: dict[str, str] = {}  # the call that started each subagent
        self._line = 1

    def read(self, documents: Iterable[JsonDocument], *, is_subagent: bool = False) -> None:
        self._is_subagent = is_subagent
        for message, line in _joined(self._latest(documents)):
            self._line = line
            self._message(message)
        if not re.fullmatch(r"[\w-]{1,200}", self._name):
            return
        for name in self._files.within(self._name).glob("*.jsonl"):
            agent, path = name.removesuffix(".jsonl"), f"{self._name}/{name}"
            if child := self._session.subagent(self._agents.get(agent, ""), path):
                records = child.side_records(self._files, path)
                _Chat(child, self._files, agent).read(records, is_subagent=True)

    def _latest(self, documents: Iterable[JsonDocument]) -> Iterable[tuple[Json, int]]:
        """The last version of each message, in the order of the first, with its line."""
        found: dict[str | int, tuple[Json, int]] = {}
        for document in documents:
            record = as_dict(document.value)
            self._is_subagent |= record.get("kind") == "subagent"
            if "$set" in record:  # it may repeat the history, with results cut short
                for message in objects(as_dict(record["$set"]).get("messages")):
                    found.setdefault(
                        as_id(message.get("id")) or len(found), (message, document.line)
                    )
            elif "sessionId" in record and "type" not in record:
                listed = objects(record.get("messages"))
                lines = document.lines_of_list("messages", len(listed))
                for message, line in zip(listed, lines, strict=False):
                    found[len(found)] = message, line
            elif "history" in record and "type" not in record:
                for each in objects(record["history"]):
                    message = {"type": each.get("role"), "content": each.get("parts")}
                    found[len(found)] = message, document.line
            elif "$rewindTo" not in record:
                found[as_id(record.get("id")) or len(found)] = record, document.line
        return found.values()

    def _message(self, message: Json) -> None:
        kind, reply_id = message.get("type"), ""
        if kind == "message":  # this, `tool_use` and `tool_result` are `stream-json`
            kind = message.get("role")
        found: list[ChatMessage] = []
        if kind == "user":
            found = self._user_message(_parts(message.get("content")))
        elif kind in ("gemini", "model", "assistant"):
            found = self._reply(message)
            reply_id = "stream" if message.get("delta") else ""
        elif kind == "tool_use":
            fields = (message.get(key) for key in ("tool_id", "tool_name", "parameters"))
            found, reply_id = [make.reply("", [make.tool_call(*fields)])], "stream"
        elif kind == "tool_result":
            found = [self._streamed_result(message)]
        elif kind == "init":
            self._session.describe(model=message.get("model"))
        elif kind not in _NOTICES:
            self._session.unknown(kind, self._line, message)
        self._session.add(found, self._line, time=message.get("timestamp"), reply_id=reply_id)

    def _streamed_result(self, event: Json) -> ChatMessage:
        call_id, output = as_id(event.get("tool_id")), as_text(event.get("output"))
        if error := as_dict(event.get("error")).get("message"):
            return self._result(call_id, [{"error": error}], event)
        call = self._session.calls.get(call_id)
        is_missing = call and call.tool in _READING_TOOLS and re.match(_SUMMARY, output)
        return self._result(call_id, [None if is_missing else event.get("output", "")], event)

    def _user_message(self, parts: list[Json]) -> list[ChatMessage]:
        start = next((at for at, part in enumerate(parts) if "functionResponse" in part), None)
        if start is None:
            return self._prompt(parts)
        # Mostly copies of the results in `toolCalls`. Gemini CLI puts its own text before them.
        responses = [as_dict(p["functionResponse"]) for p in parts if "functionResponse" in p]
        text = self._text([part for part in parts[start:] if "functionResponse" not in part])
        new = [each for each in responses if not self._is_answered(each)]
        found = [self._result(as_id(r.get("id")), [r.get("response")], {}) for r in new]
        found += make.pasted(text, "tool_output") if new else []
        for text in (self._text([part]) for part in parts[:start]):
            found += _steering(text) or make.pasted(text)
        return found

    def _prompt(self, parts: list[Json]) -> list[ChatMessage]:
        text, context = self._text(parts), ""
        if text.startswith(_INSTRUCTION_STARTS) or text == "Please continue.":
            return make.instructions(text)
        if text.startswith(_PASTED_STARTS):
            return make.pasted(text)
        if any(mark in text for mark in _RECAP_MARKS):
            return make.recap(text)
        if text.startswith("<hook_context>"):  # with `--prompt`, it comes before the user's words
            opening = self._text(parts[:1])
            context = "".join(opening.rpartition("</hook_context>")[:2])
            text = text.removeprefix(context)
        end = added.start() if (added := re.search(_ADDED, text)) else len(text)
        own = make.from_agent if self._is_subagent else make.typed
        words = _steering(text[:end]) or own(text[:end])
        return make.pasted(context) + words + make.pasted(text[end:])

    def _is_answered(self, response: Json) -> bool:
        if call_id := as_id(response.get("id")):
            return call_id in self._session.results
        return bool(self._session.messages) and self._session.messages[-1].role == "tool"

    def _reply(self, message: Json) -> list[ChatMessage]:
        parts, records = _parts(message.get("content")), objects(message.get("toolCalls"))
        calls = [make.tool_call(r.get("id"), r.get("name"), r.get("args")) for r in records]
        requests = [part for part in parts if "functionCall" in part]
        if requests and not calls:
            asked = read_message({"role": "model", "parts": requests}, "assistant")[0].calls
            calls = [call for call in asked if not call.id or call.id not in self._session.calls]
        text = self._text([part for part in parts if "functionCall" not in part])
        tokens = tokens_of(message.get("tokens"))
        if not (text or calls or tokens):
            return []
        found = [make.reply(text, calls, model=message.get("model"), tokens=tokens)]
        self._session.calls.update((call.id, call) for call in calls)
        for record in records:
            found += self._recorded_result(record)
        return found

    def _recorded_result(self, record: Json) -> list[ChatMessage]:
        call_id, parts = as_id(record.get("id")), _parts(record.get("result"))
        if agent := as_id(record.get("agentId")):
            self._agents[agent] = call_id
        if description := _tool_description(record):
            self._session.offer([Tool(as_text(record.get("name")), description, "", {})])
        if not parts and record.get("status") not in ("success", "error", "cancelled"):
            return []
        responses = [as_dict(p["functionResponse"]) for p in parts if "functionResponse" in p]
        own = [each for each in responses if each.get("id") == call_id] or responses
        outputs = [each.get("response") for each in own]
        if text := self._text([part for part in parts if "functionResponse" not in part]):
            outputs.append(text)
        result = self._result(call_id, outputs or [record.get("resultDisplay")], record)
        is_answer = record.get("name") == "ask_user"
        return [result, *make.answers(result.content.text if is_answer else None)]

    def _result(self, call_id: str, responses: list[Any], record: Json) -> ChatMessage:
        status = record.get("status")
        failed = status in ("error", "cancelled") or any("error" in as_dict(r) for r in responses)
        outputs = (sole(each, "output", "error", "result") for each in responses)
        pieces = [make.tool_result(call_id, output) for output in outputs]
        text = "\n".join(piece.content.text for piece in pieces)
        call, code = self._session.calls.get(call_id), None
        if call and call.tool == "run_shell_command":
            codes = re.findall(r"(?m)^Exit Code: (\d{1,9})$", text[-2000:])
            code = int(codes[-1]) if codes else None
        refused = failed and (
            re.match(_REFUSED, text) is not None or (status, text) == ("cancelled", "")
        )
        output = text if text or pieces[0].content.whole else None
        result = make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)
        result.time = nanoseconds(record.get("timestamp"))
        return result

    def _text(self, parts: list[Json]) -> str:
        for part in parts:
            if "text" not in part and not has_any(part, *_MEDIA):
                self._session.unknown(next(iter(part), ""), self._line, part, what="part")
        texts = (as_text(part.get("text")) for part in parts if not part.get("thought"))
        return "\n".join(filter(None, texts))


def _steering(text: str) -> list[ChatMessage]:
    """What the user typed while the agent worked, if `text` passes that on."""
    return make.typed(hint[1]) if (hint := re.match(_STEERING, text)) else []


def _joined(messages: Iterable[tuple[Json, int]]) -> Iterator[tuple[Json, int]]:
    """`messages`, with the pieces of each streamed reply as one."""
    for is_piece, group in groupby(messages, lambda each: each[0].get("delta") is True):
        listed = list(group)
        if is_piece:
            text = "".join(as_text(piece.get("content")) for piece, _ in listed)
            listed = [(listed[0][0] | {"content": text}, listed[0][1])]
        yield from listed


def _parts(content: Any) -> list[Json]:
    """Content as a list of parts. It may also be one part, and a part may be a string."""
    listed = content if type(content) is list else [content]
    return [{"text": part} if type(part) is str else as_dict(part) for part in listed if part]


def _tool_description(record: Json) -> str:
    """The tool's description. Later versions use the field to describe the one call instead."""
    text = as_text(record.get("description"))
    values = (as_text(value)[:20] for value in as_dict(record.get("args")).values())
    return "" if text.count(" ") < 8 or any(v and v in text for v in values) else text


def is_side_file(file: Path) -> bool:
    """Whether `file` is a subagent's beside its session, or other state of Gemini CLI."""
    folder = file.parent
    if file.suffix == ".jsonl" and folder.parent.name == "chats":
        if not re.fullmatch(r"[\w-]{1,200}", folder.name):
            return False
        header = rb'\A[^\n]{0,99}"sessionId": ?"(%s)"' % folder.name.encode()
        parents = folder.parent.glob(f"session-*-{folder.name[:8]}.jsonl")
        return any(search(each, header) for each in parents)
    if ".gemini" in file.parts and "chats" not in file.parts:
        below = file.parts[file.parts.index(".gemini") + 1 :]
        if below[:2] == ("tmp", "bin") or (
            below[0] == "tmp" and set(below[2:]) & set(_OTHER_FILES)
        ):
            return True
    return lies_beside(file, _OTHER_FILES, ".project_root", "chats/session-*T*.json*")


CONTAINER = FileContainer("Gemini CLI session", matches, read, is_side_file)
