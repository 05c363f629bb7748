"""Codex CLI's rollouts, `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, and `codex exec --json`.

A line is `{timestamp, type, payload}`. A `response_item` is what the model saw or said, and an
`event_msg` repeats it for the screen. Early versions wrote the items bare, after a header.
A subagent has a rollout of its own, which is read with its parent's if both are in one folder.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside, search
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_message
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import result_of
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects
from upriver._text.lenient_json import structured

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_BOOKKEEPING = (
    *("world_state", "inter_agent_communication_metadata", "token_usage_record"),
    *("retained_context", "security_risk_score", "turn.started", "item.started", "item.updated"),
    *("turn.failed", "error"),
)
# An encrypted compaction is made from items that are still in the file.
_IGNORED_ITEMS = (
    *("reasoning", "ghost_snapshot", "compaction", "compaction_summary", "context_compaction"),
    *("compaction_trigger", "todo_list", "error"),
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_CALL_EVENTS = ("exec_command_end", "mcp_tool_call_end", "item_completed")
_BLOCK = r"(?s)<([a-z]\w{2,60})[ >].*</\1>"
_INSTRUCTION_TAGS = (
    *("environment_context", "skill", "turn_aborted", "recommended_plugins", "permissions"),
    *("goal_context", "codex_internal_context", "collaboration_mode"),
)
_INSTRUCTION_STARTS = (
    *("# AGENTS.md instructions", "Warning: apply_patch was requested via"),
    "Warning: The maximum number of unified exec",
)
_IDE_REQUEST = "## My request for Codex:"
_HEADER = (
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines): [^\n]{1,40}\n"
    r"|(?:Exit code:|Process exited with code) (-?\d{1,9})\n"
    r"|(Process running with session ID \d{1,12}\n)){1,6}Output:\n?"
)
_REFUSED = (
    r"(?:exec command |patch |command )?rejected by user|user (?:rejected|cancelled) MCP tool call"
    r"|(?:exec_command|shell) failed[^\n]{0,4000}Rejected\([^\n]{0,400}"
    r"|(?:Command|Tool call) blocked by PreToolUse hook[^\n]{0,4000}|patch rejected: [^\n]{0,200}"
)
_FAILED = ("apply_patch verification failed", "failed to parse function arg", "unsupported call")
_SUBAGENT_KEYS = ("agent_id", "new_thread_id", "agent_thread_id")
_OTHER_FILES = (
    *("history.jsonl", "session_index.jsonl", "auth.json", "version.json", "models_cache.json"),
    *("config.json", "installation_id", "log", "tmp", "cache", "skills", "plugins", "memories"),
    *("shell_snapshots", "vendor_imports", "internal_storage.json"),
)


def matches(record: Json) -> bool:
    if "payload" in record:
        return record.get("type") in _TYPES and type(record["payload"]) is dict
    if "thread_id" in record:
        return record.get("type") == "thread.started"
    is_header = "instructions" in record and has_all(record, "id", "timestamp") and len(record) < 6
    return is_header or record.get("record_type") == "state"


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    session = Session("session", "Codex CLI")
    _Rollout(session, files).read(documents)
    session.run.id = session.run.attributes.get("session", session.run.id)
    yield session.finish(subagent_tools=("spawn_agent",))


class _Rollout:
    """Gives the records of one rollout to `session`."""

    def __init__(self, session: Session, files: SideFiles, *, is_subagent: bool = False) -> None:
        self._session, self._files = session, files
        self._is_subagent = is_subagent
        self._inherited = set(session.calls)  # a forked subagent repeats its parent's calls
        self._typed: set[str] = set()  # the messages that events show a person to have sent
        self._spawned: dict[str, str] = {}  # the call that started each subagent
        self._script = ""  # the running call of `exec`, whose own calls only events show
        self._model = ""
        self._reply: ChatMessage | None = None
        self._tokens = 0  # counted so far
        self._line = 1

    def read(self, documents: Iterable[JsonDocument]) -> None:
        records = [(each.value, each.line) for each in documents if type(each.value) is dict]
        events = (as_dict(record.get("payload")) for record, _ in records)
        self._typed = {
            as_text(event.get("message")).strip()
            for event in events
            if event.get("type") == "user_message"
        }
        for record, self._line in records:
            found = self._record(record)
            self._session.add(found, self._line, time=record.get("timestamp"), reply_id="reply")
            if found and found[0].role == "assistant":
                found[0].model = self._model
                self._reply = self._session.messages[-len(found)]
        if self._typed and not any(each.role == "user" for each in self._session.messages):
            self._session.gap("the rollout has events, and not the items that they stand for")
        self._read_subagents()

    def _read_subagents(self) -> None:
        names = self._files.glob("rollout-*.jsonl") if self._spawned else []
        for thread, call_id in self._spawned.items():
            name = next((name for name in names if name.endswith(f"-{thread}.jsonl")), "")
            if not name or name == self._files.own_name:
                continue
            if child := self._session.subagent(call_id, name, background=True):
                rollout = _Rollout(child, self._files, is_subagent=True)
                rollout.read(child.side_records(self._files, name))

    def _record(self, record: Json) -> list[ChatMessage]:
        kind, payload = as_text(record.get("type")), as_dict(record.get("payload"))
        if kind == "response_item":
            return self._item(payload)
        if kind == "event_msg":
            return self._event(payload)
        if kind == "compacted":
            return make.recap(payload.get("message"))
        if kind == "inter_agent_communication":
            return make.from_agent(payload.get("content"))
        if kind == "item.completed":
            return self._finished_item(as_dict(record.get("item")))
        if kind in ("session_meta", "thread.started") or (not kind and "instructions" in record):
            return self._header(payload or record)
        if kind == "turn_context":
            self._model = as_text(payload.get("model")) or self._model
        elif kind == "dynamic_tools_updated":
            self._offer(first(payload, "dynamic_tools", "tools"))
        elif kind == "turn.completed":
            self._count(tokens_of(record.get("usage")))
        elif "payload" not in record and kind not in _BOOKKEEPING:
            return self._item(record)
        elif kind not in _BOOKKEEPING:
            self._session.unknown(kind, self._line, record)
        return []

    def _header(self, meta: Json) -> list[ChatMessage]:
        self._session.describe(session=first(meta, "id", "thread_id"))
        self._session.describe(version=meta.get("cli_version"))
        # The user asks for a review. Every other subagent gets its prompt from an agent.
        self._is_subagent |= as_dict(meta.get("source")).get("subagent", "review") != "review"
        self._offer(meta.get("dynamic_tools"))
        base = first(meta, "base_instructions", "instructions")
        return make.system_prompt(as_dict(base).get("text", base))

    def _offer(self, tools: Any) -> None:
        for tool in objects(tools):  # a namespace has tools of its own
            self._session.offer(tools_of(objects(tool.get("tools")) or [tool]))

    def _item(self, item: Json) -> list[ChatMessage]:
        kind, call_id = as_text(item.get("type")), as_id(item.get("call_id"))
        if kind in _IGNORED_ITEMS or (call_id and call_id in self._inherited):
            return []
        if kind in ("message", "") and item.get("role") == "user":
            return self._user_message(item)
        if kind in ("message", "") and item.get("role") in ("assistant", "developer", "system"):
            return read_message(item, "user")
        if kind == "agent_message":
            return make.from_agent(result_of(item.get("content"))[0].text)
        if kind in _CALLS:
            return [self._call(item, call_id or as_id(item.get("id")))]
        if kind in _OUTPUTS:
            result = self._output(call_id, item.get("output"))
            call = self._session.calls.get(call_id)
            is_answer = call is not None and call.tool == "request_user_input"
            return [result, *make.answers(item.get("output") if is_answer else None)]
        if kind == "tool_search_output":
            self._offer(item.get("tools"))
            return [make.tool_result(call_id, item.get("tools"))]
        if kind == "web_search_call":
            return read_message(item, "assistant")
        if kind == "image_generation_call":
            arguments = {"prompt": item.get("revised_prompt")}
            return _whole_call(item.get("id"), "image_generation", arguments, "[image]")
        self._session.unknown(kind, self._line, item)
        return []

    def _call(self, item: Json, call_id: str) -> ChatMessage:
        name = as_text(item.get("name")) or item["type"].removesuffix("_call")
        if (space := as_text(item.get("namespace"))).startswith("mcp__"):
            name = f"{space.removesuffix('__')}__{name.removeprefix('_')}"
        if name == "exec":
            self._script = call_id
        arguments = first(item, "arguments", "input", "action")
        return make.reply("", [make.tool_call(call_id, name, arguments)])

    def _output(self, call_id: str, output: Any) -> ChatMessage:
        if call_id == self._script:
            self._script = ""
        failed = as_dict(output).get("success") is False
        if as_dict(output).keys() == {"content", "success"}:
            output = output["content"]
        text, code = as_text(output), None
        fields = as_dict(structured(text)) if text.startswith(('{"output"', '{"agent_id"')) else {}
        if fields.keys() == {"output", "metadata"}:
            output, code = fields["output"], as_dict(fields["metadata"]).get("exit_code")
        elif header := re.match(_HEADER, text):
            output = (header[2] or "") + text[header.end() :]
            code = int(header[1]) if header[1] else None
        if (
            code == 0 and type(output) is str
        ):  # the model saw that it succeeded, whatever it printed
            output = f"Exit code 0\n{output}"
        self._note_subagent(fields, call_id)
        failed |= text.startswith(_FAILED) or (type(code) is int and code < 0)
        refused = re.fullmatch(_REFUSED, text) is not None
        return make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)

    def _note_subagent(self, fields: Json, call_id: str) -> None:
        if thread := as_id(first(fields, *_SUBAGENT_KEYS)):
            self._spawned.setdefault(thread, call_id)

    def _user_message(self, item: Json) -> list[ChatMessage]:
        found: list[ChatMessage] = []
        own: list[str] = []
        for part in as_list(item.get("content")) or [item.get("content")]:
            text = as_text(as_dict(part).get("text", part)).strip()
            if not text and as_dict(part).get("type") not in ("input_image", "input_audio"):
                self._session.unknown(as_dict(part).get("type"), self._line, part, what="part")
            elif added := self._added_by_codex(text):
                found += added
            elif text.startswith("# ") and _IDE_REQUEST in text:
                context, _, request = text.rpartition(_IDE_REQUEST)
                found += make.pasted(context, "ide_context")
                own.append(request)
            elif not re.fullmatch(r"</?image\b[^<>]{0,999}>", text):
                own.append(text)
        return found + (make.from_agent if self._is_subagent else make.typed)("\n".join(own))

    def _added_by_codex(self, text: str) -> list[ChatMessage]:
        """`text` as a message, if Codex put it in the user's role. Most such text is in a tag."""
        if text in self._typed:
            return []
        block = re.fullmatch(_BLOCK, text)
        tag = block[1] if block else ""
        is_instruction = tag in _INSTRUCTION_TAGS or tag.endswith("_instructions")
        if is_instruction or text.startswith(_INSTRUCTION_STARTS):
            return make.instructions(text)
        if tag == "subagent_notification":
            calls = (call for thread, call in self._spawned.items() if thread in text[:400])
            return make.from_agent(text, next(calls, ""))
        return make.pasted(text, tag) if "_" in tag else []

    def _event(self, event: Json) -> list[ChatMessage]:
        kind = event.get("type")
        item = as_dict(event.get("item")) or event
        call_id = as_id(first(item, "call_id", "event_id", "id"))
        self._note_subagent(item, call_id)
        if kind == "token_count":
            info = as_dict(event.get("info"))
            # The total is repeated, and in a resumed session it starts above 0.
            if (total := tokens_of(info.get("total_token_usage")) or 0) != self._tokens:
                self._count(tokens_of(info.get("last_token_usage")) or total - self._tokens)
                self._tokens = total
        elif self._script and kind in _CALL_EVENTS and call_id not in self._session.calls:
            return _reported_call(item | as_dict(item.get("invocation")), call_id)
        return []

    def _count(self, tokens: int | None) -> None:
        if self._reply and tokens and tokens > 0:
            self._reply.tokens = (self._reply.tokens or 0) + tokens

    def _finished_item(self, item: Json) -> list[ChatMessage]:
        """Reads an item of `codex exec --json`, which holds a call together with its result."""
        kind, call_id = first(item, "type", "item_type"), as_id(item.get("id"))
        if kind in ("agent_message", "assistant_message"):
            return [make.reply(as_text(item.get("text")))]
        if kind == "web_search":
            return _whole_call(call_id, "web_search", {"query": item.get("query")}, None)
        if kind == "file_change":  # the stream names the files, and leaves out the patch
            status = as_text(item.get("status"))
            found = _whole_call(call_id, "apply_patch", {"changes": item.get("changes")}, status)
            found[1].failed = status == "failed"
            return found
        if not (found := _reported_call(item, call_id)) and kind not in _IGNORED_ITEMS:
            self._session.unknown(kind, self._line, item, what="item")
        return found


def _whole_call(call_id: Any, name: str, arguments: Any, output: Any) -> list[ChatMessage]:
    call = make.tool_call(call_id, name, arguments)
    return [make.reply("", [call]), make.tool_result(call_id, output)]


def _reported_call(item: Json, call_id: str) -> list[ChatMessage]:
    """The command or the MCP call that an event reports, with its result; else nothing."""
    status, outcome = item.get("status"), as_dict(item.get("result"))
    error = outcome.get("Err") or as_dict(item.get("error")).get("message")
    if "command" in item:
        call = make.tool_call(call_id, "shell", {"command": item["command"]})
        output = item.get("aggregated_output")
    elif has_all(item, "server", "tool"):
        name = f"mcp__{item['server']}__{item['tool']}"
        call = make.tool_call(call_id, name, item.get("arguments"))
        output = error or outcome.get("Ok", item.get("result"))
    else:
        return []
    failed, refused = bool(error) or status == "failed", status == "declined"
    code = item.get("exit_code")
    result = make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)
    return [make.reply("", [call]), result]


def is_side_file(file: Path) -> bool:
    """Whether `file` is a subagent's rollout beside its parent's, or holds Codex's own state."""
    if not (file.name.startswith("rollout-") and file.suffix == ".jsonl"):
        return lies_beside(file, _OTHER_FILES, "sessions/*/*/*/rollout-*")
    spawn = rb'\A[^\n]*?"thread_spawn": ?\{[^{}]{0,999}?"parent_thread_id": ?"([\w-]{1,80})"'
    parent = search(file, spawn)
    own = parent and search(file, rb'\A[^\n]*?"id": ?"([\w-]{1,80})"')
    if not (parent and own) or parent == own or not file.stem.endswith(f"-{own.decode()}"):
        return False
    mention = rb'"(?:%s)\\?": ?\\?"(%s)\\?"' % ("|".join(_SUBAGENT_KEYS).encode(), own)
    parents = file.parent.glob(f"rollout-*-{parent.decode()}.jsonl")
    return any(search(each, mention) for each in parents)


CONTAINER = FileContainer("Codex CLI session", matches, read, is_side_file)
