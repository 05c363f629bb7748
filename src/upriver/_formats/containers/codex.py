"""Codex CLI's rollouts, `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`, and `codex exec --json`.

A line is `{timestamp, type, payload}`. A `response_item` is what the model saw or said, and an
`event_msg` repeats it for the screen. Early versions wrote the items bare, after a header.
Only events show the calls that a script makes. A subagent has a rollout of its own, and the
rollout of a forked or reverted thread may name another one for its start.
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
from upriver._messages.message import ChatMessage, joined
from upriver._messages.reading import read_message
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import result_of
from upriver._model import ABSENT, Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects
from upriver._text.lenient_json import structured

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_BOOKKEEPING = (
    *("world_state", "inter_agent_communication_metadata", "token_usage_record"),
    *("retained_context", "security_risk_score", "realtime_item", "turn.started", "turn.failed"),
    *("item.started", "item.updated", "error"),
)
# An encrypted compaction is made from items that are still in the file.
_IGNORED_ITEMS = (
    *("reasoning", "ghost_snapshot", "compaction", "compaction_summary", "context_compaction"),
    *("compaction_trigger", "configuration_update", "todo_list", "error"),
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_CALL_EVENTS = ("exec_command_end", "mcp_tool_call_end", "patch_apply_end", "item_completed")
_BLOCK = r"(?s)<([a-z]\w{2,60})[ >].*</\1>"
_INSTRUCTION_TAGS = (
    *("environment_context", "skill", "turn_aborted", "recommended_plugins", "permissions"),
    *("goal_context", "codex_internal_context", "collaboration_mode"),
)
_INSTRUCTION_STARTS = (
    *("# AGENTS.md instructions", "Warning: apply_patch was requested via"),
    *("Warning: The maximum number of unified exec", "Warning: Your account was flagged"),
)
_IDE_REQUEST = "## My request for Codex:"
_HEADER = (
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines): [^\n]{1,40}\n"
    r"|(?:Exit code:|Process exited with code) (-?\d{1,9})\n"
    r"|(Process running with session ID \d{1,12}\n)){1,6}Output:\n?"
)
_REFUSED = (
    r"(?s)(?:exec command |patch )?rejected by user$|patch rejected: |approval required by policy"
    r"|(?:Command|Tool call) blocked by PreToolUse hook|This action was rejected due to"
    r"|`.{1,4000}?` rejected: |exec_command failed.{0,4000}?Rejected\("
)
_MCP_REFUSED = (
    *("user rejected MCP tool call", "user cancelled MCP tool call"),
    "MCP tool call blocked by app configuration",
)
_FAILED = (
    *("apply_patch verification failed", "failed to parse function arg", "unsupported call"),
    *("exec_command failed", "write_stdin failed", "execution error: ", "Script failed\n"),
    "aborted by user",
)
_SUBAGENT_KEYS = ("agent_id", "new_thread_id", "agent_thread_id")
_MAX_FORKS = 32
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
        self._spawned: dict[str, str] = {}  # the call that started each subagent, by its thread
        self._tasks: dict[str, str] = {}  # the same, by the name that its messages bear
        self._reported: dict[str, ChatMessage] = {}  # results as events give them, by call
        self._model = ""
        self._reply: ChatMessage | None = None
        self._tokens = 0  # counted so far
        self._line = 1

    def read(self, documents: Iterable[JsonDocument]) -> None:
        records = _with_unfinished_items(self._with_start(documents))
        self._typed = {text for record, _ in records for text in _typed_in(record)}
        for record, self._line in records:
            found = self._record(record)
            self._session.add(found, self._line, time=record.get("timestamp"), reply_id="reply")
            if found and found[0].role == "assistant":
                found[0].model = self._model
                self._reply = self._session.messages[-len(found)]
        if self._typed and not any(each.role == "user" for each in self._session.messages):
            self._session.gap("the rollout has events, and not the items that they stand for")
        self._read_subagents()

    def _with_start(self, documents: Iterable[JsonDocument]) -> list[tuple[Json, int]]:
        """The records and their lines, with those that the thread took over from other rollouts."""
        own = part = [(each.value, each.line) for each in documents if type(each.value) is dict]
        start: list[tuple[Json, int]] = []
        for _ in range(_MAX_FORKS):
            base = as_dict(as_dict(part[0][0].get("payload")).get("history_base")) if part else {}
            if not base or self._is_subagent:  # a subagent's start has been read with its parent
                return own[:1] + start + own[1:]
            files, name = self._find(as_id(base.get("thread_id")))
            if not name or type(end := base.get("end_ordinal_exclusive")) is not int:
                break
            found = (as_dict(each.value) for each in self._session.side_records(files, name))
            part = [(r, 1) for r in found if type(r.get("ordinal")) is int and r["ordinal"] < end]
            start = part + start
        self._session.gap("the thread starts in another rollout, which is missing")
        return own

    def _find(self, thread: str) -> tuple[SideFiles, str]:
        """The rollout of `thread`, beside this one or in another day's folder; else no name."""
        places = [(self._files, "rollout-*")]
        if self._files.folders[-4:-3] == ("sessions",):
            places.append((self._files.above(3), "*/*/*/rollout-*"))
        for files, pattern in places:
            for name in files.glob(pattern):
                is_other = Path(name).name != self._files.own_name
                if is_other and name.removesuffix(".zst").endswith(
                    (f"-{thread}.jsonl", f"_{thread}.jsonl")
                ):
                    return files, name
        return self._files, ""

    def _read_subagents(self) -> None:
        for thread, call_id in self._spawned.items():
            files, name = self._find(thread)
            if name and (child := self._session.subagent(call_id, name, background=True)):
                rollout = _Rollout(child, self._files, is_subagent=True)
                rollout.read(child.side_records(files, name))

    def _record(self, record: Json) -> list[ChatMessage]:
        kind, payload = as_text(record.get("type")), as_dict(record.get("payload"))
        if kind == "response_item":
            return self._item(payload)
        if kind == "event_msg":
            return self._event(payload)
        if kind == "compacted":
            return make.recap(payload.get("message"))
        if kind == "inter_agent_communication":
            return self._from_agent(payload)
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
        source = as_dict(meta.get("source"))
        self._is_subagent |= first(source, "subagent", "internal") not in (None, "review")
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
            found = read_message(item, "user")
            if found and found[0].content.text.startswith('{"author":"/'):
                return self._from_agent(as_dict(structured(found[0].content.text))) or found
            return found
        if kind == "agent_message":
            return self._from_agent(item)
        if kind in _CALLS:
            return [self._call(item, call_id or as_id(item.get("id")))]
        if kind in _OUTPUTS:
            result = self._output(call_id, item.get("output"))
            is_answer = self._tool_of(call_id) == "request_user_input"
            return [result, *make.answers(item.get("output") if is_answer else None)]
        if kind == "additional_tools":
            self._offer(item.get("tools"))
            return []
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
        arguments = first(item, "arguments", "input", "action")
        return make.reply("", [make.tool_call(call_id, name, arguments)])

    def _tool_of(self, call_id: str) -> str:
        return call.tool if (call := self._session.calls.get(call_id)) else ""

    def _output(self, call_id: str, output: Any) -> ChatMessage:
        parts = as_list(output)
        readable = [part for part in parts if "encrypted_content" not in as_dict(part)]
        if parts:
            output = result_of(readable or "")[0].text
        text, code = as_text(output), None
        is_spawn = self._tool_of(call_id) == "spawn_agent"
        fields = as_dict(structured(text)) if is_spawn or text.startswith('{"output"') else {}
        if fields.keys() == {"output", "metadata"}:
            output, code = fields["output"], as_dict(fields["metadata"]).get("exit_code")
        elif header := re.match(_HEADER, text):
            output = (header[2] or "") + text[header.end() :]
            code = int(header[1]) if header[1] else None
        if code == 0 and type(output) is str:  # the model saw that, whatever the command printed
            output = f"Exit code 0\n{output}"
        self._note_subagent(fields, call_id)
        result = make.tool_result(call_id, output, exit_code=code)
        reported = self._reported.pop(call_id, result)
        result.failed |= reported.failed or text.startswith(_FAILED)
        result.failed |= type(code) is int and code < 0
        result.refused = reported.refused or result.content.text in _MCP_REFUSED
        result.refused |= re.match(_REFUSED, text) is not None
        if len(readable) < len(parts):
            result.content = joined([result.content, ABSENT])
        return result

    def _note_subagent(self, fields: Json, call_id: str) -> None:
        if call_id in self._inherited or fields.get("kind", "started") != "started":
            return
        if thread := as_id(first(fields, *_SUBAGENT_KEYS)):
            self._spawned.setdefault(thread, call_id)
        if task := as_text(first(fields, "task_name", "agent_path")):
            self._tasks[task] = call_id

    def _from_agent(self, message: Json) -> list[ChatMessage]:
        content = message.get("content")
        parts = (as_text(part.get("text")) or "[encrypted]" for part in objects(content))
        text = as_text(content) or "\n".join(parts)
        return make.from_agent(text, self._tasks.get(as_text(message.get("author")), ""))

    def _user_message(self, item: Json) -> list[ChatMessage]:
        found: list[ChatMessage] = []
        own: list[str] = []
        parts = as_list(item.get("content")) or [item.get("content")]
        notes = as_dict(item.get("internal_chat_message_metadata_passthrough"))
        kinds = as_list(notes.get("content_item_kinds"))
        for at, part in enumerate(parts):
            text = as_text(as_dict(part).get("text", part)).strip()
            kind = as_text(kinds[at]) if len(kinds) == len(parts) else ""
            if not text and as_dict(part).get("type") not in ("input_image", "input_audio"):
                self._session.unknown(as_dict(part).get("type"), self._line, part, what="part")
            elif added := self._added_by_codex(text, kind):
                found += added
            elif text.startswith("# ") and _IDE_REQUEST in text:
                context, _, request = text.rpartition(_IDE_REQUEST)
                found += make.pasted(context, "ide_context")
                own.append(request)
            elif not re.fullmatch(r"</?image\b[^<>]{0,999}>", text):
                own.append(text)
        return found + (make.from_agent if self._is_subagent else make.typed)("\n".join(own))

    def _added_by_codex(self, text: str, kind: str) -> list[ChatMessage]:
        """`text` as a message, if Codex put it in the user's role.

        Newer versions say so in the part's `kind`. In older ones, most such text is in a tag.
        """
        if text in self._typed or kind.startswith("user."):
            return []
        block = re.fullmatch(_BLOCK, text)
        tag = block[1] if block else ""
        is_instruction = tag in _INSTRUCTION_TAGS or tag.endswith("_instructions")
        if is_instruction or text.startswith(_INSTRUCTION_STARTS):
            return make.instructions(text)
        if tag == "subagent_notification":
            calls = (call for thread, call in self._spawned.items() if thread in text[:400])
            return make.from_agent(text, next(calls, ""))
        if "_" in tag or kind not in ("", "unknown"):
            return make.pasted(text, tag or "context")
        return []

    def _event(self, event: Json) -> list[ChatMessage]:
        kind = event.get("type")
        item = as_dict(event.get("item")) or event
        call_id = as_id(first(item, "call_id", "event_id", "id"))
        self._note_subagent(item, call_id)
        if item.get("tool") == "spawn_agent":
            for thread in as_list(item.get("receiver_thread_ids")):
                self._note_subagent({"agent_id": thread}, call_id)
        if kind == "token_count":
            info = as_dict(event.get("info"))
            # The total is repeated, and in a resumed session it starts above 0.
            if (total := tokens_of(info.get("total_token_usage")) or 0) != self._tokens:
                self._count(tokens_of(info.get("last_token_usage")) or total - self._tokens)
                self._tokens = total
        elif kind in _CALL_EVENTS and item.get("source") != "user_shell":
            found = _reported_call(item | as_dict(item.get("invocation")), call_id)
            if call_id not in self._session.calls:
                return found
            if found:  # the output that follows does not say that an MCP call failed
                self._reported[call_id] = found[1]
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
            arguments = {"query": item.get("query")} | as_dict(item.get("action"))
            return _whole_call(call_id, "web_search", arguments, item.get("results"))
        if not (found := _reported_call(item, call_id)) and kind not in _IGNORED_ITEMS:
            self._session.unknown(kind, self._line, item, what="item")
        return found


def _with_unfinished_items(records: list[tuple[Json, int]]) -> list[tuple[Json, int]]:
    """`records`, where an item of `codex exec --json` that never completed is read as it began."""
    started: dict[str, int] = {}
    for at, (record, _) in enumerate(records):
        if record.get("type") == "item.started":
            started[as_id(as_dict(record.get("item")).get("id"))] = at
        elif record.get("type") == "item.completed":
            started.pop(as_id(as_dict(record.get("item")).get("id")), None)
    for at in started.values():
        records[at] = (records[at][0] | {"type": "item.completed"}, records[at][1])
    return records


def _typed_in(record: Json) -> list[str]:
    """The texts that a person sent, if `record` is the event that reports them."""
    event = as_dict(record.get("payload"))
    if event.get("type") == "user_message":
        return [as_text(event.get("message")).strip()]
    item = as_dict(event.get("item"))
    parts = objects(item.get("content")) if item.get("type") == "UserMessage" else []
    return [as_text(part.get("text")).strip() for part in parts]


def _whole_call(call_id: Any, name: str, arguments: Any, output: Any) -> list[ChatMessage]:
    call = make.tool_call(call_id, name, arguments)
    return [make.reply("", [call]), make.tool_result(call_id, output)]


def _reported_call(item: Json, call_id: str) -> list[ChatMessage]:
    """The call that an event reports, and its result; nothing if it reports no call."""
    status, outcome = item.get("status"), as_dict(item.get("result"))
    error = outcome.get("Err") or as_dict(item.get("error")).get("message") or item.get("error")
    if "command" in item:
        name, arguments = "shell", {"command": item["command"]}
        output = item.get("aggregated_output", "")
    elif "changes" in item:
        name, arguments = "apply_patch", {"input": _patch(item["changes"])}
        output = item.get("stderr") or item.get("stdout") or status
    elif "agents_states" in item:
        name, arguments = as_text(item.get("tool")), {"message": item.get("prompt")}
        output = item["agents_states"]
    elif "tool" in item:  # of an MCP server, or of the program that runs Codex
        name = f"mcp__{item['server']}__{item['tool']}" if "server" in item else item["tool"]
        arguments = item.get("arguments", {})
        output = error or outcome.get("Ok", first(item, "result", "content_items"))
    else:
        return []
    failed, refused = bool(error) or status == "failed", status == "declined"
    code = item.get("exit_code")
    result = make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)
    return [make.reply("", [make.tool_call(call_id, name, arguments)]), result]


def _patch(changes: Any) -> str:
    """A patch for `apply_patch`, from an event's changes. `codex exec --json` has only paths."""
    lines = ["*** Begin Patch"]
    by_path = [as_dict(change) | {"path": path} for path, change in as_dict(changes).items()]
    for change in by_path or objects(changes):
        kind = as_text(first(change, "type", "kind"))
        lines.append(f"*** {kind.title()} File: {as_text(change.get('path'))}")
        if target := as_text(change.get("move_path")):
            lines.append(f"*** Move to: {target}")
        if kind == "add":
            lines += (f"+{line}" for line in as_text(change.get("content")).splitlines())
        lines += as_text(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch"])


def is_side_file(file: Path) -> bool:
    """Whether `file` is a subagent's rollout beside its parent's, or holds Codex's own state."""
    if not (file.name.startswith("rollout-") and file.suffix == ".jsonl"):
        return lies_beside(file, _OTHER_FILES, "sessions/*/*/*/rollout-*")
    spawn = rb'\A[^\n]*?"thread_spawn": ?\{[^{}]{0,999}?"parent_thread_id": ?"([\w-]{1,80})"'
    parent = search(file, spawn)
    own = parent and search(file, rb'\A[^\n]*?"id": ?"([\w-]{1,80})"')
    if not (parent and own) or parent == own or not file.stem.endswith(f"-{own.decode()}"):
        return False
    # Only where `_Rollout` looks: in an event, or at the start of a call's output.
    keys = rb'"output": ?"\{\\"agent_id\\|"(?:new|agent)_thread_id|"receiver_thread_ids'
    mention = rb'(?:%s)": ?[\\\[]?"(%s)\\?"' % (keys, own)
    parents = file.parent.glob(f"rollout-*-{parent.decode()}.jsonl")
    return any(search(each, mention) for each in parents)


CONTAINER = FileContainer("Codex CLI session", matches, read, is_side_file)
