"""GitHub Copilot CLI's sessions, `session-state/ID/events.jsonl`: `{type, data}` on each line.

A subagent's events are among the session's. They have an `agentId`, or a `parentToolCallId`.
The first versions wrote one object with `chatMessages`, which a later one imports as an event.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_messages
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of, total
from upriver._messages.wrappers import result_of
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects

_OWN = (
    *("session.start", "user.message", "assistant.message"),
    *("tool.execution_start", "tool.execution_complete"),
)
# Events, by the start of their type, that hold no step or only a copy of one.
_BOOKKEEPING = (
    *("session.start", "session.resume", "session.shutdown", "session.error", "session.info"),
    *("session.warning", "session.mode", "session.context_", "session.compaction_start"),
    *("session.truncation", "session.task_complete", "session.usage_", "session.plan_changed"),
    *("session.workspace_file", "session.schedule_", "session.binary_asset", "session.canvas."),
    *("session.auto", "session.permissions_", "session.title_", "subagent.started", "abort"),
    *("subagent.completed", "subagent.failed", "subagent.selected", "permission.", "hook.start"),
    *("external_tool.", "tool_search.", "assistant.turn_", "assistant.reasoning", "result"),
    *("assistant.intent", "assistant.usage", "assistant.message_", "tool.execution_p"),
    *("tool.user_requested", "session.completion_receipt", "session.permission_recovery"),
    *("session.fusion_", "assistant.fusion_phase_"),  # drafts; `assistant.message` has the reply
)
_EXIT = r"<(?:exited|[^<>\n]{0,80} completed) with exit code (\d{1,9})>\s*$"
_USER_ANSWERS = ("User responded: ", "User selected: ")
_OTHER_FILES = (
    *("checkpoints", "files", "research", "rewind-snapshots", "rewind-file-snapshots"),
    *("vscode.metadata.json", "vscode.requests.metadata.json"),
)


def matches(record: Json) -> bool:
    if "chatMessages" in record:
        return "sessionId" in record
    return record.get("type") in _OWN and type(record.get("data")) is dict


def read(documents: list[JsonDocument], _: SideFiles) -> Iterator[Run]:
    session = Session("session", "Copilot CLI")
    links = ((each.value.get("parentId"), f"line {each.line}") for each in documents)
    session.check_links(links, (each.value.get("id") for each in documents))
    events = _Events(session)
    for document in documents:
        events.read(document.value, document.line)
    yield events.finish()


class _Events:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._agents: dict[str, str] = {}  # the call that started each subagent
        self._running: dict[str, tuple[int, str]] = {}  # the line and the agent of each call
        self._denied: set[str] = set()
        self._users_calls: set[str] = set()  # commands that the user ran with `!`
        self._tokens: int | None = None

    def read(self, event: Json, line: int) -> None:
        kind, data = as_text(event.get("type")), as_dict(event.get("data"))
        if "chatMessages" in event:
            kind, data = "session.import_legacy", {"legacySession": event}
        name, call_id = as_id(event.get("agentId")), as_id(data.get("toolCallId"))
        if kind == "subagent.started":
            self._agents[name or call_id] = call_id
        agent = as_id(data.get("parentToolCallId")) or self._agents.get(name, name)
        if kind == "tool.execution_start" and call_id not in self._users_calls:
            self._running[call_id] = line, agent
        found = self._messages(kind, data, call_id)
        if found is not None:
            reply_id = f"reply {agent}" if kind == "tool.execution_start" else ""
            time = event.get("timestamp")
            self._session.add(found, line, time=time, agent=agent, reply_id=reply_id)
        elif kind.startswith(_BOOKKEEPING):
            self._note(kind, data, call_id)
        elif not event.get("ephemeral"):
            self._session.unknown(kind, line, event)

    def finish(self) -> Run:
        session = self._session
        for call_id, (line, agent) in self._running.items():
            session.add([make.tool_result(call_id, None)], line, agent=agent)
        session.run.id = session.run.attributes.get("session", session.run.id)
        run = session.finish(subagent_tools=("task",))
        run.tokens = self._tokens or run.tokens  # a reply counts only its output
        return run

    def _messages(self, kind: str, data: Json, call_id: str) -> list[ChatMessage] | None:
        """The messages in an event; None if its type is not one that has any."""
        if kind == "user.message":
            return _user_message(data)
        if kind == "assistant.message":
            return _reply(data)
        if kind == "tool.execution_start":
            self._session.offer(tools_of(as_dict(data.get("toolDescription"))))
            if call_id in self._session.calls or call_id in self._users_calls:
                return []
            call = make.tool_call(call_id, data.get("toolName"), data.get("arguments"))
            return [make.reply("", [call])]
        if kind == "tool.execution_complete":
            return self._result(data, call_id)
        if kind == "system.message":
            return make.system_prompt(data.get("content"))
        if kind == "system.notification":
            sender = as_id(as_dict(data.get("kind")).get("agentId"))
            return make.from_agent(data.get("content"), self._agents.get(sender, ""))
        if chat := as_dict(data.get("legacySession")):
            self._session.describe(session=chat.get("sessionId"))
            return read_messages(as_list(chat.get("chatMessages")), "user")
        if kind == "skill.invoked":
            return make.instructions(data.get("content"))
        if kind in ("session.compaction_complete", "session.handoff"):
            return make.recap(first(data, "summaryContent", "summary"))
        if kind == "hook.end":
            return make.pasted(as_dict(data.get("output")).get("additionalContext"), "hook")
        return None

    def _note(self, kind: str, data: Json, call_id: str) -> None:
        if kind in ("session.start", "session.model_change"):
            self._session.describe(
                session=data.get("sessionId"),
                version=data.get("copilotVersion"),
                model=first(data, "selectedModel", "newModel"),
            )
            self._session.start_in(as_dict(data.get("context")).get("cwd"))
        elif kind == "session.shutdown":
            models = as_dict(data.get("modelMetrics")).values()
            self._tokens = total(*(tokens_of(as_dict(m).get("usage")) for m in models))
        elif kind == "tool.user_requested":
            self._users_calls.add(call_id)
        elif kind == "permission.completed":
            decision = as_text(as_dict(data.get("result")).get("kind"))
            if decision.startswith(("denied", "cancelled")):
                self._denied.add(call_id)

    def _result(self, data: Json, call_id: str) -> list[ChatMessage]:
        self._running.pop(call_id, None)
        self._session.describe(model=data.get("model"))
        given, error = data.get("result"), as_dict(data.get("error"))
        output = first(as_dict(given), "content", "detailedContent", "contents")
        output = output if output is not None else given
        output = output or error.get("message") or data.get("error") or output
        if call_id in self._users_calls or data.get("isUserRequested"):
            return make.pasted(output, "user_command")
        failed = data.get("success") is False
        refused = failed and (
            call_id in self._denied or error.get("code") in ("denied", "rejected")
        )
        exited = re.search(_EXIT, as_text(output)[-200:])
        code = int(exited[1]) if exited else as_dict(data.get("shellExecution")).get("exitCode")
        found = [make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)]
        call = self._session.calls.get(call_id)
        if call and call.tool == "ask_user" and as_text(output).startswith(_USER_ANSWERS):
            found += make.typed(as_text(output).partition(": ")[2])
        return found


def _user_message(data: Json) -> list[ChatMessage]:
    text, source = data.get("content"), as_text(data.get("source")) or "user"
    if data.get("isAutopilotContinuation") or source.startswith(("skill", "autopilot")):
        return make.instructions(text)
    found = make.typed(text) if source == "user" else make.from_agent(text)
    for attachment in objects(data.get("attachments")):  # the model gets only a file's path
        fields = (attachment.get(key) for key in ("title", "text", "message", "description"))
        payload = result_of(attachment.get("payload"))[0].text
        found += make.pasted("\n".join(filter(None, [*map(as_text, fields), payload])))
    return found


def _reply(data: Json) -> list[ChatMessage]:
    calls = [
        make.tool_call(each.get("toolCallId"), each.get("name"), each.get("arguments"))
        for each in objects(data.get("toolRequests"))
    ]
    text, tokens = as_text(data.get("content")), tokens_of(data)
    found = make.reply(text, calls, model=data.get("model"), tokens=tokens)
    if data.get("serverTools"):  # calls that the provider ran, in its own shape
        found.unread = ("serverTools",)
    return [found]


def is_side_file(file: Path) -> bool:
    return lies_beside(file, _OTHER_FILES, "workspace.yaml", "../../session-state/*/events.jsonl")


CONTAINER = FileContainer("Copilot CLI session", matches, read, is_side_file)
