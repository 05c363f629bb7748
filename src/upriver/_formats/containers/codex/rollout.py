"""Turns the records of one Codex rollout into messages."""

import re
from collections.abc import Iterable
from typing import Any

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.codex.folder import find_rollout, with_start
from upriver._formats.containers.codex.results import output_result, reported_call, whole_call
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_message
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects
from upriver._text.lenient_json import structured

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
_SUBAGENT_KEYS = ("agent_id", "new_thread_id", "agent_thread_id")


class Rollout:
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
        records = [(each.value, each.line) for each in documents if type(each.value) is dict]
        if not self._is_subagent:  # a subagent's start has been read with its parent
            records = with_start(records, self._session, self._files)
        records = _with_unfinished_items(records)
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

    def _read_subagents(self) -> None:
        for thread, call_id in self._spawned.items():
            files, name = find_rollout(self._files, thread)
            if name and (child := self._session.subagent(call_id, name, background=True)):
                rollout = Rollout(child, self._files, is_subagent=True)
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
        self._session.start_in(meta.get("cwd"))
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
            return whole_call(item.get("id"), "image_generation", arguments, "[image]")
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
        result = output_result(call_id, output)
        if self._tool_of(call_id) == "spawn_agent":
            self._note_subagent(as_dict(structured(result.content.text)), call_id)
        if reported := self._reported.pop(call_id, None):
            result.failed |= reported.failed
            result.refused |= reported.refused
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
            found = reported_call(item | as_dict(item.get("invocation")), call_id)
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
            return whole_call(call_id, "web_search", arguments, item.get("results"))
        if not (found := reported_call(item, call_id)) and kind not in _IGNORED_ITEMS:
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
